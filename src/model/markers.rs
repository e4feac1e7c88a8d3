//! Environment markers, judged for a machine that need not be this one.

use pep508_rs::MarkerTree;
use rattler_conda_types::Subdir;

use crate::{model::version::Version, regex, util::text};

/// pep508_rs recurses into brackets, and into each comparison that it has joined.
const DEPTH_LIMIT: usize = 32;
const COMPARISON_LIMIT: usize = 200;

/// Why the marker in `text` is not to be parsed, if it is past the limits.
pub fn excess(text: &str) -> Option<String> {
    let is_excessive =
        text::bracket_depth(text) > DEPTH_LIMIT || regex!("and|or").find_iter(text).count() >= COMPARISON_LIMIT;
    is_excessive
        .then(|| format!("its marker is past the limit of {DEPTH_LIMIT} levels or {COMPARISON_LIMIT} comparisons"))
}

/// `None` for one that cannot be read.
pub fn parse(text: &str) -> Option<MarkerTree> {
    if text.is_ascii() && excess(text).is_none() { text.parse().ok() } else { None }
}

/// `python` may be a minor version, a release, or unknown.
pub fn can_hold(marker: &MarkerTree, platform: Subdir, python: Option<&Version>) -> bool {
    marker.is_true() || !marker.is_disjoint(&what_python_says(platform, python))
}

/// The same for a marker in a project file. One that cannot be read is left for the resolver to report.
pub fn can_hold_as_written(text: &str, platform: Subdir) -> bool {
    parse(text).is_none_or(|marker| can_hold(&marker, platform, None))
}

fn what_python_says(platform: Subdir, python: Option<&Version>) -> MarkerTree {
    let (os_name, sys_platform, system, machine) = match platform {
        Subdir::Win64 => ("nt", "win32", "Windows", "AMD64"),
        Subdir::Osx64 => ("posix", "darwin", "Darwin", "x86_64"),
        Subdir::OsxArm64 => ("posix", "darwin", "Darwin", "arm64"),
        Subdir::LinuxAarch64 => ("posix", "linux", "Linux", "aarch64"),
        _ => ("posix", "linux", "Linux", "x86_64"),
    };
    let mut facts = vec![
        format!("os_name == '{os_name}' and sys_platform == '{sys_platform}'"),
        format!("platform_system == '{system}' and platform_machine == '{machine}'"),
        "implementation_name == 'cpython' and platform_python_implementation == 'CPython'".into(),
    ];
    if let Some(python) = python.filter(|python| python.numbers().len() > 1) {
        let any_patch = if python.numbers().len() == 2 { ".*" } else { "" };
        facts.push(format!("python_full_version == '{}{any_patch}'", python.release()));
    }
    facts.join(" and ").parse().expect("a literal marker is valid")
}
