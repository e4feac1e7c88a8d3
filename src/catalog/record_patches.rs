//! Corrections to what old conda packages say that they need.

use rattler_conda_types::RepoDataRecord;
use serde::Deserialize;

use crate::{
    catalog::embedded,
    model::{channel, package_names, version::Version},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Patch {
    channel: String,
    package: String,
    version: Option<Version>,
    /// The name of the dependency to replace.
    needs: String,
    instead: String,
}

pub struct RecordPatches(Vec<Patch>);

impl Patch {
    fn is_for(&self, record: &RepoDataRecord) -> bool {
        let package = &record.package_record;
        package.name.as_normalized() == self.package
            && self.version.as_ref().is_none_or(|version| Version::of(&package.version).starts_with(version))
            && channel::label(&record.url) == self.channel
    }
}

impl RecordPatches {
    pub fn built_in() -> Self {
        Self(embedded::yaml(include_str!("../../data/record-patches.yaml")))
    }

    /// The record must have its canonical URL.
    pub fn apply(&self, mut record: RepoDataRecord) -> RepoDataRecord {
        let patches: Vec<_> = self.0.iter().filter(|patch| patch.is_for(&record)).collect();
        for patch in patches {
            for needed in &mut record.package_record.depends {
                if package_names::leading_name(needed) == patch.needs {
                    *needed = patch.instead.as_str().into();
                }
            }
        }
        record
    }
}
