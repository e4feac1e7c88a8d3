//! Confirmed ways in which packages break each other, or miss a library of the system's.

use serde::Deserialize;

use crate::{
    catalog::embedded,
    model::{conda_requirement::CondaRequirement, pip_requirement::PipRequirement, version::Version},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Breakage {
    /// The releases that break. Without it, only `sign` tells.
    pub package: Option<PipRequirement>,
    /// What prevents it.
    pub bound: Option<PipRequirement>,
    /// A part of the error's text.
    pub sign: Option<String>,
    /// The packages that hold a missing system library.
    #[serde(default)]
    pub conda: Vec<CondaRequirement>,
    pub apt: Option<String>,
    pub why: String,
}

/// The installed or locked version of a Python distribution.
pub type VersionOf<'a> = &'a dyn Fn(&str) -> Option<Version>;

impl Breakage {
    /// Whether the package that breaks is there.
    pub fn threatens(&self, version_of: VersionOf) -> bool {
        let is_there = |package: &PipRequirement| {
            version_of(package.identity()).is_some_and(|version| package.allows(&version.release()))
        };
        self.package.as_ref().is_some_and(is_there)
    }

    /// Whether the bounded package is there, and on the wrong side of the bound.
    pub fn is_out_of_bounds(&self, version_of: VersionOf) -> bool {
        let is_outside = |bound: &PipRequirement| {
            version_of(bound.identity()).is_some_and(|version| !bound.allows(&version.release()))
        };
        self.bound.as_ref().is_some_and(is_outside)
    }
}

pub struct Breakages(pub Vec<Breakage>);

impl Breakages {
    pub fn built_in() -> Self {
        Self(embedded::yaml(include_str!("../../data/breakages.yaml")))
    }

    /// Those that these versions are known to run into.
    pub fn among(&self, version_of: VersionOf) -> Vec<&Breakage> {
        self.0.iter().filter(|row| row.threatens(version_of) && row.is_out_of_bounds(version_of)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::framework;

    #[test]
    fn every_row_has_a_trigger_and_one_remedy() {
        for row in Breakages::built_in().0 {
            assert!(row.package.is_some() || row.sign.is_some(), "{row:?}");
            assert_eq!(row.bound.is_some(), row.conda.is_empty(), "{row:?}");
            assert_eq!(row.apt.is_some(), !row.conda.is_empty(), "{row:?}");
            // The template chooses these, and a solve must not move them.
            let bounded = row.package.as_ref().and(row.bound.as_ref()).map_or("", PipRequirement::identity);
            assert!(bounded != "python" && !framework::PINNED.contains(&bounded), "{row:?}");
        }
    }
}
