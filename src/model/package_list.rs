//! conda and PyPI packages in one list, as reports show them.

use std::collections::BTreeSet;

use rattler_conda_types::RepoDataRecord;
use serde::Serialize;

use crate::model::{
    channel,
    pypi_package::{Location, PypiPackage},
};

/// The `source` of a package that is not conda's.
pub const PYPI: &str = "pypi";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PackageSummary {
    pub name: String,
    pub version: String,
    pub build: String,
    /// A channel's name, or `pypi`.
    pub source: String,
    pub size: Option<u64>,
    pub sha256: Option<String>,
}

impl From<&RepoDataRecord> for PackageSummary {
    fn from(record: &RepoDataRecord) -> Self {
        let package = &record.package_record;
        Self {
            name: package.name.as_normalized().into(),
            version: package.version.to_string(),
            build: package.build.to_string(),
            source: channel::label(&record.url),
            size: package.size,
            sha256: package.sha256.map(hex::encode),
        }
    }
}

impl From<&PypiPackage> for PackageSummary {
    fn from(package: &PypiPackage) -> Self {
        let build = match &package.location {
            Location::Archive(_) if package.is_wheel() => {
                package.file_name().trim_end_matches(".whl").splitn(3, '-').last().unwrap_or_default().into()
            }
            Location::Archive(_) => "sdist".into(),
            other => other.as_str().into(),
        };
        Self {
            name: package.name.clone(),
            version: package.version.clone().unwrap_or_default(),
            build,
            source: PYPI.into(),
            size: package.size,
            sha256: package.sha256.clone(),
        }
    }
}

/// How two lists of packages differ, a line for each package.
pub fn differences(old: &[PackageSummary], new: &[PackageSummary]) -> Vec<String> {
    // The unchanged are left out before names are paired, since conda and PyPI may each have a package of one name.
    let removed: Vec<_> = old.iter().filter(|package| !new.contains(package)).collect();
    let added: Vec<_> = new.iter().filter(|package| !old.contains(package)).collect();
    let names: BTreeSet<_> = removed.iter().chain(&added).map(|package| &package.name).collect();
    let line = |name: &String| {
        let old = removed.iter().find(|package| package.name == *name);
        let new = added.iter().find(|package| package.name == *name);
        Some(match (old, new) {
            (Some(old), None) => format!("- {name} {}", old.version),
            (None, new) => format!("+ {name} {}", new?.version),
            (Some(old), Some(new)) if old.version != new.version => {
                format!("~ {name} {} -> {}", old.version, new.version)
            }
            (Some(old), Some(new)) => {
                format!("~ {name} {}: {} ({}) -> {} ({})", old.version, old.build, old.source, new.build, new.source)
            }
        })
    };
    names.into_iter().filter_map(line).collect()
}
