//! Environment markers, judged for a machine that need not be this one.

use pep508_rs::MarkerTree;
use rattler_conda_types::Subdir;

use crate::model::version::Version;

/// `python` may be a minor version, a release, or unknown.
pub fn can_hold(marker: &MarkerTree, platform: Subdir, python: Option<&Version>) -> bool {
    marker.is_true() || !marker.is_disjoint(&what_python_says(platform, python))
}

/// The same for a marker in a project file. One that cannot be read is left for the resolver to report.
pub fn can_hold_as_written(text: &str, platform: Subdir) -> bool {
    !text.is_ascii() || text.parse().ok().is_none_or(|marker| can_hold(&marker, platform, None))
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
