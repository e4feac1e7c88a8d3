//! Corrections to what old conda packages say that they need.

use std::sync::Arc;

use rattler_conda_types::RepoDataRecord;
use serde::Deserialize;

use crate::{
    catalog::embedded,
    model::{package_names, version::Version},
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
    fn is_for(&self, record: &RepoDataRecord, channel: &str) -> bool {
        let package = &record.package_record;
        package.name.as_normalized() == self.package
            && self.version.as_ref().is_none_or(|version| Version::of(&package.version).starts_with(version))
            && channel == self.channel
    }
}

impl RecordPatches {
    pub fn built_in() -> Self {
        Self(embedded::yaml(include_str!("../../data/record-patches.yaml")))
    }

    /// `channel` is the label of the record's channel.
    pub fn apply(&self, mut record: Arc<RepoDataRecord>, channel: &str) -> Arc<RepoDataRecord> {
        let patches: Vec<_> = self.0.iter().filter(|patch| patch.is_for(&record, channel)).collect();
        for patch in patches {
            for needed in &mut Arc::make_mut(&mut record).package_record.depends {
                if package_names::leading_name(needed) == patch.needs {
                    *needed = patch.instead.as_str().into();
                }
            }
        }
        record
    }
}
