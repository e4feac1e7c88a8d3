//! What is on disk: the framework's build, its libraries and who installed them.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    catalog::libraries,
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::Result,
        fix::{Installer, Owner},
        framework::{self, Framework},
        version::Version,
    },
    util::{
        binary::{
            fatbin::Fatbins,
            image::{Binary, Damage},
        },
        paths,
    },
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub framework: Option<InstalledFramework>,
    pub conda: Vec<InstalledConda>,
    pub distributions: Vec<InstalledDistribution>,
    /// Every shared library that a package says it installed.
    pub recorded: Vec<OwnedFile>,
    /// The CUDA libraries that belong to the framework, each after those that it needs.
    pub cuda_libraries: Vec<LibraryFile>,
    pub framework_libraries: Vec<LibraryFile>,
    /// The framework's and CUDA's recorded libraries that are gone.
    pub missing: Vec<OwnedFile>,
    /// Wheels that have lost all their files, and not just one.
    pub emptied_wheels: Vec<String>,
    pub code: Fatbins,
    pub code_errors: Vec<(PathBuf, Damage)>,
    pub extensions: Vec<Extension>,
    /// The length of the longest path that a package installed. Measured only on Windows, where it matters.
    pub longest_path: usize,
    /// The error for each file that could not be read. The rest is as if it were absent.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InstalledFramework {
    pub name: String,
    pub version: Version,
    pub cuda: Option<CudaVersion>,
    /// `None` where only an import can tell.
    pub has_cuda: Option<bool>,
    pub folder: PathBuf,
}

impl InstalledFramework {
    /// As the catalogue has it.
    pub fn release(&self) -> Framework {
        Framework::new(&self.name, self.version.release())
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InstalledConda {
    pub name: String,
    pub version: Version,
    pub build: String,
    pub is_from_conda_forge: bool,
}

impl InstalledConda {
    pub fn owner(&self) -> Owner {
        Owner::new(Installer::Conda, &self.name, &self.version)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InstalledDistribution {
    pub name: String,
    pub version: Version,
    /// Its metadata folder.
    pub path: PathBuf,
    pub is_from_conda: bool,
}

impl InstalledDistribution {
    pub fn is_in(&self, site_packages: &Path) -> bool {
        self.path.parent() == Some(site_packages)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OwnedFile {
    pub path: PathBuf,
    pub owner: Owner,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LibraryFile {
    pub path: PathBuf,
    pub binary: Result<Binary, Damage>,
}

impl LibraryFile {
    pub fn soname(&self) -> String {
        self.binary
            .as_ref()
            .ok()
            .and_then(|binary| binary.soname.clone())
            .unwrap_or_else(|| paths::file_name(&self.path))
    }

    pub fn needed(&self) -> &[String] {
        self.binary.as_ref().map_or(&[], |binary| &binary.needed)
    }

    pub fn needs_driver(&self) -> bool {
        self.needed().iter().any(|name| libraries::is_driver_library(name))
    }

    /// Where its GPU code lies in the file.
    pub fn fatbin(&self) -> Option<Range<u64>> {
        self.binary.as_ref().ok()?.fatbin.clone()
    }

    pub fn gpu_code_bytes(&self) -> Option<u64> {
        self.fatbin().map(|section| section.end.saturating_sub(section.start))
    }
}

/// A library of another package that links to torch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Extension {
    pub path: PathBuf,
    pub owner: Owner,
    /// A torch symbol that it needs and this torch lacks.
    pub unbound: Option<String>,
    pub code: Fatbins,
}

impl Inventory {
    pub fn framework_named(&self, name: &str) -> Option<&InstalledFramework> {
        self.framework.as_ref().filter(|framework| framework.name == name)
    }

    pub fn torch(&self) -> Option<&InstalledFramework> {
        self.framework_named(framework::TORCH)
    }

    pub fn distribution(&self, name: &str) -> Option<&InstalledDistribution> {
        self.distributions.iter().find(|found| found.name == name)
    }

    /// NVIDIA's wheels end in their CUDA, as `nvidia-nvjitlink-cu12` does.
    pub fn distribution_starting_with(&self, start: &str) -> Option<&InstalledDistribution> {
        self.distributions.iter().find(|found| found.name.starts_with(start))
    }

    /// Of NVIDIA's runtime wheels, which may be there for two major versions: the one that goes with `wanted`.
    pub fn cuda_of_wheels(&self, wanted: Option<CudaVersion>) -> Option<CudaVersion> {
        let wheels = self.distributions.iter().filter(|found| found.name.starts_with("nvidia-cuda-runtime"));
        let mut versions = wheels.map(|wheel| CudaVersion::of_package(&wheel.version));
        versions.find(|version| wanted.is_none_or(|wanted| wanted.major() == version.major()))
    }

    pub fn version_of(&self, name: &str) -> Option<Version> {
        Some(self.distribution(name)?.version.clone())
    }

    pub fn is_conda_prefix(&self) -> bool {
        !self.conda.is_empty()
    }

    pub fn conda_package(&self, name: &str) -> Option<&InstalledConda> {
        self.conda.iter().find(|package| package.name == name)
    }

    /// Whether a conda package of that name and version is installed.
    pub fn has_conda(&self, wanted: &CondaRequirement) -> bool {
        self.conda_package(wanted.name()).is_some_and(|package| wanted.allows(package.version.as_str()))
    }

    pub fn owner(&self, path: &Path) -> Option<&Owner> {
        self.recorded.iter().find(|file| file.path == path).map(|file| &file.owner)
    }

    /// The framework's own, then CUDA's.
    pub fn libraries(&self) -> impl Iterator<Item = &LibraryFile> {
        self.framework_libraries.iter().chain(&self.cuda_libraries)
    }
}
