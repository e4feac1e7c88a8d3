//! Everything that the rules may look at.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::{
        from_deep::Deep,
        from_disk::Inventory,
        from_driver::DriverFacts,
        from_packages::PackageRun,
        from_project::ProjectRun,
        from_python::{Compute, Import, Layout, Loading},
        from_system::Host,
        probe_run::{self, Failure, ProbeRun},
        subject::Subject,
    },
    model::{
        cuda::CudaVersion,
        gpu::{Arch, Gpu, Machine},
        gpu_code::MeasuredCode,
        version::Version,
    },
    prefix::compilers::nvcc::Nvcc,
    util::binary::loader::{Lookup, Reason},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub subject: Subject,
    pub host: Host,
    pub layout: ProbeRun<Layout>,
    pub inventory: Inventory,
    /// Where the loader would find each library that the framework asks for.
    pub lookups: BTreeMap<String, Lookup>,
    /// The native code in each CUDA library; read only where nothing is launched, for `which`.
    pub library_code: BTreeMap<PathBuf, Vec<Arch>>,
    /// `None`, here and below, for a probe that was not run.
    pub libraries: Option<ProbeRun<Loading>>,
    pub import: Option<ProbeRun<Import>>,
    pub packages: Option<Vec<PackageRun>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<ProjectRun>,
    /// The bounds that would mend a package and need an older Python, each with the last that it has wheels for.
    pub last_pythons: BTreeMap<String, Version>,
    pub compute: Option<ProbeRun<Compute>>,
    pub deep: Option<Deep>,
    pub extensions: Option<ProbeRun<Loading>>,
    pub compiled: Option<Compiled>,
    pub built_extension: Option<ProbeRun<Compute>>,
    pub nvcc: Option<Nvcc>,
    pub driver: ProbeRun<DriverFacts>,
    pub driver_copies: Vec<(PathBuf, Reason)>,
    /// How many GPUs appear once `CUDA_VISIBLE_DEVICES` is unset, when it leaves none.
    pub hidden_gpus: usize,
    /// Where the paths above really lead, so that rules need not ask the disk.
    pub real_paths: BTreeMap<PathBuf, PathBuf>,
}

/// What became of a small CUDA program.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compiled {
    Failed {
        error: String,
    },
    /// There is no GPU that it was compiled for.
    NotRun {
        architectures: Vec<Arch>,
    },
    Ran {
        architectures: Vec<Arch>,
        error: Option<String>,
    },
}

impl Facts {
    pub fn gpus(&self) -> Vec<Gpu> {
        self.driver.facts.gpus.iter().map(|device| device.gpu.clone()).collect()
    }

    pub fn machine(&self) -> Machine {
        Machine {
            gpus: self.gpus(),
            driver: self.driver.facts.driver(),
            has_windows_driver: self.host.has_windows_driver(),
            ..Machine::default()
        }
    }

    /// Whose builds could take this one's place.
    pub fn platform(&self) -> Subdir {
        if self.host.is_windows() {
            Subdir::Win64
        } else if self.host.system.starts_with("linux aarch64") {
            Subdir::LinuxAarch64
        } else {
            Subdir::Linux64
        }
    }

    /// The CUDA runtime: what was asked for, else what the framework was built with, else the prefix's.
    pub fn runtime(&self) -> Option<CudaVersion> {
        let inventory = &self.inventory;
        // TensorFlow and JAX take any of NVIDIA's wheels for their major version.
        let takes_any_wheel = inventory.framework.is_some() && inventory.torch().is_none();
        let of_wheels = inventory.cuda_of_wheels(inventory.framework.as_ref().and_then(|framework| framework.cuda));
        if takes_any_wheel && of_wheels.is_some() {
            return of_wheels;
        }
        if let Some(asked) = self.subject.managed.as_ref().and_then(|managed| managed.cuda.first()) {
            return Some(*asked);
        }
        match &inventory.framework {
            Some(framework) => framework.cuda,
            None => ["cuda-version", "cudatoolkit"]
                .iter()
                .find_map(|name| inventory.conda_package(name))
                .map(|package| CudaVersion::of_package(&package.version))
                .or(of_wheels),
        }
    }

    /// The framework's GPU code, with what it says of itself if it imports.
    pub fn gpu_code(&self) -> MeasuredCode<'_> {
        MeasuredCode::of_framework(&self.inventory.code, self.imported().map_or(&[], |import| &import.architectures))
    }

    pub fn real(&self, path: &Path) -> PathBuf {
        self.real_paths.get(path).cloned().unwrap_or_else(|| path.into())
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.subject.variables.text(name)
    }

    /// Whether the framework's operations all went well on the GPU of this number.
    pub fn has_computed_on(&self, gpu: usize) -> bool {
        let mut computed = self.compute.iter().flat_map(|run| &run.facts.computed);
        computed.any(|one| one.gpu() == Some(gpu)) && !self.has_failed_on(gpu)
    }

    pub fn has_failed_on(&self, gpu: usize) -> bool {
        probe_run::failures_of(&self.compute).iter().any(|failure| failure.gpu() == Some(gpu))
    }

    pub fn package_runs(&self) -> &[PackageRun] {
        self.packages.as_deref().unwrap_or_default()
    }

    pub fn is_managed(&self) -> bool {
        self.subject.managed.is_some()
    }

    pub fn imported(&self) -> Option<&Import> {
        self.import.as_ref().map(|run| &run.facts).filter(|import| import.version.is_some())
    }

    pub fn imports_without_cuda(&self) -> bool {
        self.imported().is_some_and(|import| import.without_cuda)
    }

    /// Of importing the framework, and of loading its libraries one by one.
    pub fn loading_failures(&self) -> impl Iterator<Item = &Failure> {
        probe_run::failures_of(&self.import).iter().chain(probe_run::failures_of(&self.libraries))
    }
}
