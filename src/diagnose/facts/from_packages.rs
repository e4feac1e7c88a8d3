//! What became of importing and using each package.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::probe_run::ProbeRun,
    model::{fix::Owner, version::Version},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PackageRun {
    pub package: Owner,
    /// Whether it is expected to work on the GPU.
    pub uses_gpu: bool,
    pub run: ProbeRun<PackageUse>,
    pub on_gpu: Option<ProbeRun<PackageUse>>,
    pub blame: Option<Blame>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PackageUse {
    pub is_usable: bool,
    pub libraries: Vec<OpenedLibrary>,
}

/// A CUDA library that the package opens by name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OpenedLibrary {
    pub name: String,
    pub path: Option<PathBuf>,
    pub error: Option<String>,
    pub needs_torch_first: bool,
}

/// The two packages between which a failure lies.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blame {
    /// Its code asked for something.
    pub user: Owner,
    /// It did not have that.
    pub dependency: Owner,
    /// The dependency's newest release on the day of the user's.
    pub dependency_then: Option<Version>,
    /// The user's newest release while the dependency's was current.
    pub user_then: Option<Version>,
}

impl PackageRun {
    /// Where it was not tried again: the generation in which it was.
    pub fn earlier_generation(&self) -> Option<u32> {
        self.run.from_generation.or(self.on_gpu.as_ref().and_then(|run| run.from_generation))
    }

    pub fn works_on_gpu(&self) -> bool {
        self.on_gpu.as_ref().is_some_and(|run| run.facts.is_usable)
    }
}
