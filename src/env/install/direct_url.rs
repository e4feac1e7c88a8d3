//! `direct_url.json`, by which `pip freeze` tells where a package came from (PEP 610).

use serde_json::json;
use url::Url;

use crate::{
    model::{
        inputs::Inputs,
        pip_requirement::PipRequirement,
        pypi_package::{Location, PypiPackage},
    },
    util::paths,
};

/// `None` for a package that was looked up on an index.
pub fn of(package: &PypiPackage, inputs: &Inputs) -> Option<String> {
    let asks_directly = |asked: &PipRequirement| asked.is_direct() && package.answers(asked, inputs.base());
    let archive = |url: &str| {
        let hash = package.sha256.as_ref()?;
        Some(json!({"url": url, "archive_info": {"hash": format!("sha256={hash}"), "hashes": {"sha256": hash}}}))
    };
    let origin = match &package.location {
        Location::Git(_) => {
            let git = package.location.git_commit()?;
            let mut origin = json!({"url": git.repository, "vcs_info": {"vcs": "git", "commit_id": git.commit}});
            if let Some(inside) = git.subdirectory {
                origin["subdirectory"] = inside.into();
            }
            origin
        }
        _ if !inputs.pip.requirements.iter().any(asks_directly) => return None,
        Location::Archive(url) => archive(url.as_str())?,
        Location::Path(path) => {
            let url = Url::from_file_path(paths::normalize(&inputs.base().join(path))).ok()?;
            archive(url.as_str()).unwrap_or_else(|| json!({"url": url, "dir_info": {}}))
        }
    };
    Some(origin.to_string())
}
