//! GPUs, their architectures, and the driver that serves them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    model::{cuda::CudaVersion, version::Version},
    regex,
    util::text,
};

/// A GPU architecture by its SM number: 86 for sm_86, which has compute capability 8.6.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arch(pub u32);

impl Arch {
    /// From `sm_86`, `compute_86`, `sm_90a` or `8.6`.
    pub fn parse(text: &str) -> Option<Self> {
        let pattern = regex!(r"(?i)^(?:(?:sm|compute)_?([0-9]{2,3})[af]?|([0-9]{1,2}\.[0-9]))$");
        let (_, [number]) = pattern.captures(text.trim())?.extract();
        number.replace('.', "").parse().ok().map(Self)
    }

    pub fn number(self) -> u32 {
        self.0
    }

    pub fn capability(self) -> String {
        format!("{}.{}", self.0 / 10, self.0 % 10)
    }

    /// Machine code runs on its own major version, from its minor up.
    pub fn code_runs_on(self, gpu: Self) -> bool {
        self.0 / 10 == gpu.0 / 10 && self <= gpu
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    #[serde(rename = "sm")]
    pub arch: Arch,
}

/// An entry of `gpus:`.
#[derive(Debug, Clone)]
pub struct ListedGpu {
    pub written: String,
    pub gpu: Gpu,
}

impl From<Arch> for Gpu {
    fn from(arch: Arch) -> Self {
        Self { name: arch.to_string(), arch }
    }
}

impl Gpu {
    /// Only these may run a newer CUDA on an older driver, through NVIDIA's forward compatibility.
    pub fn is_for_datacentres(&self) -> bool {
        regex!(r"^(NVIDIA |HGX )?(Tesla |(G?[BH]|A|L|V)[0-9]{1,3}[A-Z]?\b|T4\b)").is_match(&self.name)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name == self.arch.to_string() {
            f.write_str(&self.name)
        } else {
            write!(f, "{} ({})", self.name, self.arch)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Driver {
    /// The newest CUDA that it supports.
    pub cuda: CudaVersion,
    /// Such as 550.54.14.
    pub release: Option<Version>,
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.release {
            Some(release) => write!(f, "driver {release} (up to CUDA {})", self.cuda),
            None => write!(f, "a driver for CUDA {}", self.cuda),
        }
    }
}

/// What a build has to run on: found here, or named by the user.
#[derive(Debug, Clone, Default)]
pub struct Machine {
    pub gpus: Vec<Gpu>,
    pub driver: Option<Driver>,
    /// True under WSL too, where the driver is Windows's.
    pub has_windows_driver: bool,
    /// What its settings forbid, which decides the route that it would take.
    pub closed: ClosedSources,
}

#[derive(Debug, Clone, Default)]
pub struct ClosedSources {
    pub channels: Vec<String>,
    pub torch_index: bool,
}

impl Machine {
    pub fn with_gpus(gpus: Vec<Gpu>) -> Self {
        Self { gpus, ..Self::default() }
    }

    pub fn is_unknown(&self) -> bool {
        self.gpus.is_empty() && self.driver.is_none()
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpus = self.gpus.iter().map(ToString::to_string);
        f.write_str(&text::join(gpus.chain(self.driver.iter().map(ToString::to_string)), ", "))
    }
}
