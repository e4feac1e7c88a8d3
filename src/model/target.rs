//! The kind of machine that packages are chosen for. Below `ops` it is always passed in, never read from the host.

use rattler_conda_types::Subdir;

use crate::model::{cuda::CudaVersion, processor, version::Version};

pub const PLATFORMS: [Subdir; 4] = [Subdir::Linux64, Subdir::Win64, Subdir::LinuxAarch64, Subdir::OsxArm64];
/// What torch's wheels need from 2.12 on.
pub const OLDEST_MACOS: u32 = 14;

#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub platform: Subdir,
    pub accelerator: Accelerator,
    /// The oldest glibc to run on. Only Linux has one.
    pub glibc: Version,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Accelerator {
    Cuda(CudaVersion),
    /// Nothing names a version, so the solver may take any; but never a CPU build.
    AnyCuda,
    /// No CUDA package may be taken. On a Mac, torch still uses the GPU through MPS.
    NoCuda,
    /// CPU builds were asked for, though another requirement may still name a CUDA.
    Cpu {
        beside_cuda: Option<CudaVersion>,
    },
}

impl Target {
    /// For what needs no GPU, such as cuenv's own tools.
    pub fn without_gpu(platform: Subdir, glibc: Option<Version>) -> Self {
        Self {
            platform,
            accelerator: Accelerator::Cpu { beside_cuda: None },
            glibc: glibc.unwrap_or_else(oldest_glibc),
        }
    }

    /// What conda is told that the machine offers. `newest_cuda` stands in where the target names no CUDA.
    pub fn virtual_packages(&self, newest_cuda: CudaVersion, processor_level: u64) -> Vec<String> {
        let mut packages = if self.platform.is_windows() {
            vec!["__win=10".into()]
        } else if self.platform.is_osx() {
            vec!["__unix=0".into(), format!("__osx={OLDEST_MACOS}.0")]
        } else {
            vec!["__unix=0".into(), "__linux=4.18".into(), format!("__glibc={}", self.glibc)]
        };
        let cuda = match self.accelerator {
            Accelerator::NoCuda => None,
            Accelerator::Cuda(cuda) | Accelerator::Cpu { beside_cuda: Some(cuda) } => Some(cuda),
            Accelerator::AnyCuda | Accelerator::Cpu { beside_cuda: None } => Some(newest_cuda),
        };
        packages.extend(cuda.map(|cuda| format!("__cuda={cuda}")));
        packages.push(format!("__archspec=1={}", processor::name(self.platform, processor_level)));
        packages
    }
}

/// What most current packages need, and so the default where no template says otherwise.
pub fn usual_glibc() -> Version {
    Version::from_numbers(&[2, 28])
}

/// CentOS 7's, which old builds and cuenv's own tools run on.
pub fn oldest_glibc() -> Version {
    Version::from_numbers(&[2, 17])
}
