//! Files inside a prefix that protect it even when it is used without cuenv.

use std::path::{Path, PathBuf};

use crate::{
    discover::installed,
    model::{error::Result, framework, pip_requirement::PipRequirement},
    prefix::layout::Destination,
    util::{files, os},
};

/// `site` has added the user's folder, and what its `.pth` files name, just before this prefix's own.
const NO_USER_SITE: &str = r#"import os, site, sys
own = os.path.dirname(os.path.abspath(__file__))
if os.environ.get("CUENV_ISOLATE") != "0" and site.USER_SITE in sys.path and own in sys.path:
    asked_for = [os.path.abspath(p) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p]
    if site.USER_SITE not in asked_for:
        del sys.path[sys.path.index(site.USER_SITE):sys.path.index(own)]
if os.environ.get("CUENV_ISOLATE") != "0":
    site.ENABLE_USER_SITE = False
sys.executable = os.environ.pop("CUENV_LAUNCHER", sys.executable)
"#;
/// What the module above makes `sys.executable` say, in that one process.
pub const LAUNCHER_VARIABLE: &str = "CUENV_LAUNCHER";

const MODULE: &str = "_cuenv_no_user_site.py";
/// `.pth` files run in alphabetical order, and this one must come first.
const STARTER: &str = "00-cuenv.pth";

/// Every file that `write` makes.
pub fn paths(prefix: &Path, site_packages: Option<&Path>) -> Vec<PathBuf> {
    let in_site = site_packages.into_iter().flat_map(|site| [MODULE, STARTER].map(|name| site.join(name)));
    in_site.chain([constraints_file(prefix), prefix.join(os::PIP_SETTINGS)]).collect()
}

pub fn constraints_file(prefix: &Path) -> PathBuf {
    prefix.join("etc/cuenv/constraints.txt")
}

/// The constraints file as pip and uv need it named: both split their setting at spaces.
pub fn constraints_url(prefix: &Path) -> String {
    url::Url::from_file_path(constraints_file(prefix)).map(String::from).unwrap_or_default()
}

/// The prefix that `write` was told of, which differs once the folder has moved.
pub fn prefix_named_in(folder: &Path) -> Option<PathBuf> {
    let settings = std::fs::read_to_string(folder.join(os::PIP_SETTINGS)).ok()?;
    let url: url::Url = settings.lines().find_map(|line| line.strip_prefix("constraint = "))?.parse().ok()?;
    let file = url.to_file_path().ok()?;
    let in_prefix = constraints_file("".as_ref());
    if !file.ends_with(&in_prefix) {
        return None;
    }
    file.ancestors().nth(in_prefix.components().count()).map(Path::to_path_buf)
}

/// `site_packages` is relative to the prefix. pip is held to the installed framework, and to `bounds`.
pub fn write(destination: Destination, site_packages: &Path, bounds: &[PipRequirement]) -> Result<()> {
    let site = destination.folder.join(site_packages);
    files::replace(&site.join(MODULE), NO_USER_SITE, false)?;
    files::replace(&site.join(STARTER), "import _cuenv_no_user_site\n", false)?;

    let mut lines =
        vec!["# Written by cuenv: pip may not change these. uv warns of an empty file, hence the last line.".into()];
    for found in installed::distributions_in(&site)? {
        if framework::PINNED.contains(&found.name.as_str())
            && let Some(version) = found.metadata("Version")?.first()
        {
            lines.push(format!("{}=={version}", found.name));
        }
    }
    lines.extend(bounds.iter().map(ToString::to_string));
    files::replace(&constraints_file(destination.folder), lines.join("\n") + "\npip\n", false)?;
    let settings = format!("[install]\nconstraint = {}\n", constraints_url(destination.final_path));
    Ok(files::replace(&destination.folder.join(os::PIP_SETTINGS), settings, false)?)
}
