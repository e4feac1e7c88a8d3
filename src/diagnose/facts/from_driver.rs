//! What the driver and NVML say of themselves and of each GPU.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::probe_run::Failure,
    model::{
        cuda::CudaVersion,
        gpu::{Driver, Gpu},
        version::Version,
    },
    util::paths,
};

/// The results of driver calls that rules tell apart, by their names in `cuda.h`.
pub mod status {
    pub const OUT_OF_MEMORY: i32 = 2;
    pub const STUB_LIBRARY: i32 = 34;
    pub const INSUFFICIENT_DRIVER: i32 = 35;
    pub const DEVICE_UNAVAILABLE: i32 = 46;
    pub const NO_DEVICE: i32 = 100;
    pub const JIT_COMPILER_NOT_FOUND: i32 = 221;
    pub const UNSUPPORTED_PTX_VERSION: i32 = 222;
    pub const JIT_COMPILATION_DISABLED: i32 = 223;
    pub const NOT_FOUND: i32 = 500;
    pub const SYSTEM_NOT_READY: i32 = 802;
    pub const SYSTEM_DRIVER_MISMATCH: i32 = 803;
    pub const COMPAT_NOT_SUPPORTED_ON_DEVICE: i32 = 804;
    pub const UNKNOWN: i32 = 999;
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DriverFacts {
    pub load_error: Option<String>,
    pub library: Option<PathBuf>,
    pub cuda: Option<CudaVersion>,
    pub nvml: Option<NvmlFacts>,
    /// The first call that failed before any GPU was used.
    pub refusal: Option<Refusal>,
    pub gpus: Vec<Device>,
    pub kernels: Vec<KernelRun>,
    /// The pairs of GPUs that cannot reach each other's memory.
    pub without_peer_access: Vec<(usize, usize)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct NvmlFacts {
    pub status: i32,
    pub release: Option<Version>,
    pub count: u32,
    /// In nvidia-smi's order, which need not be CUDA's.
    #[serde(default)]
    pub health: Vec<Health>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Health {
    /// The driver still counts it, and it no longer answers.
    pub is_lost: bool,
    /// Counted, and not this user's to open.
    pub is_closed: bool,
    pub is_mig: bool,
    /// Memory errors that ECC could not correct, since the driver was loaded.
    pub uncorrected_errors: u64,
}

impl NvmlFacts {
    pub const VERSION_MISMATCH: i32 = 18;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Device {
    #[serde(flatten)]
    pub gpu: Gpu,
    pub memory_bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub call: String,
    pub status: i32,
    pub name: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} returned {} {}", self.call, self.status, self.name)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KernelRun {
    pub index: usize,
    pub refusal: Option<Refusal>,
    pub wrong_values: usize,
    /// Where the driver crashed or hung.
    pub failure: Option<Failure>,
}

impl KernelRun {
    pub fn is_right(&self) -> bool {
        self.refusal.is_none() && self.failure.is_none() && self.wrong_values == 0
    }
}

impl DriverFacts {
    pub fn driver(&self) -> Option<Driver> {
        Some(Driver {
            cuda: self.cuda?,
            release: self.library_release().or_else(|| self.nvml.as_ref()?.release.clone()),
        })
    }

    /// The release in the library's real name, `libcuda.so.550.54.14`.
    pub fn library_release(&self) -> Option<Version> {
        let release = Version::of(paths::file_name(self.library.as_ref()?).strip_prefix("libcuda.so.")?);
        (release.major() >= 100).then_some(release)
    }

    pub fn health(&self) -> &[Health] {
        self.nvml.as_ref().map_or(&[], |nvml| &nvml.health)
    }

    pub fn has_mig(&self) -> bool {
        self.health().iter().any(|health| health.is_mig)
    }

    pub fn nvml_status(&self) -> Option<i32> {
        self.nvml.as_ref().map(|nvml| nvml.status)
    }
}
