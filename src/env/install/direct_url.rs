//! `direct_url.json`, by which `pip freeze` tells where a package came from (PEP 610).

use std::path::Path;

use serde_json::json;
use url::Url;

use crate::{
    discover::installed,
    model::{
        error::Result,
        inputs::Inputs,
        pip_requirement::PipRequirement,
        pypi_package::{Location, PypiPackage},
    },
    prefix::wheel_installer,
    sources::cache::wheel_record,
    util::{files, paths},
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

/// uv was given a file in the cache, and has recorded that as the origin.
pub fn correct(site_packages: &Path, package: &PypiPackage, inputs: &Inputs) -> Result<()> {
    for distribution in installed::distributions_in(site_packages)? {
        if distribution.name != package.name || distribution.direct_url()?.is_none() {
            continue;
        }
        let path = paths::normalize(&distribution.path.join("direct_url.json"));
        let mut recorded = distribution.recorded_files()?;
        recorded.retain(|file| file.path != path);
        files::remove(&path)?;
        if let Some(origin) = of(package, inputs) {
            files::replace(&path, &origin, false)?;
            recorded.push(wheel_installer::recorded_with(path, origin.as_bytes()));
        }
        files::replace(&distribution.path.join("RECORD"), wheel_record::render(&recorded, site_packages)?, false)?;
    }
    Ok(())
}
