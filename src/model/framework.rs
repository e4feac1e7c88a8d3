//! The frameworks, and the packages that make them up.

use std::fmt;

use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};

use crate::{
    model::{cuda::CudaVersion, version::Version},
    regex,
};

pub const TORCH: &str = "torch";
pub const JAX: &str = "jax";
pub const TENSORFLOW: &str = "tensorflow";
/// Where several are present, the first of these is the main one.
pub const ALL: [&str; 3] = [TORCH, JAX, TENSORFLOW];

/// These wheels hold the same files as `tensorflow`, and so meet a requirement for it.
pub const OTHER_TENSORFLOWS: [&str; 2] = ["tensorflow-cpu", "tensorflow-gpu"];
pub const COMPANIONS: [&str; 2] = ["torchvision", "torchaudio"];
/// Asking for one of these is asking for torch.
pub const TORCH_FAMILY: [&str; 4] = ["torch", "torchvision", "torchaudio", "torchtext"];
/// The PyTorch wheel index has these for each CUDA, and PyPI's build does not load beside another major version.
pub const BOUND_TO_CUDA: [&str; 7] =
    ["torchvision", "torchaudio", "xformers", "fbgemm-gpu", "fbgemm-gpu-genai", "torch-tensorrt", "torchcsprng"];
/// That index has these too, but PyPI's build mostly just lacks their GPU code.
pub const BETTER_WITH_CUDA: [&str; 4] = ["torchcodec", "torchao", "torchrec", "mslk"];
/// The distributions whose versions pip may not change.
pub const PINNED: [&str; 8] =
    ["torch", "torchvision", "torchaudio", "tensorflow", "tensorflow-gpu", "tensorflow-cpu", "jax", "jaxlib"];
/// The conda packages by which others say which CUDA they are built for.
pub const CUDA_SELECTORS: [&str; 3] = ["pytorch-cuda", "cudatoolkit", "cuda-version"];
/// conda packages whose version is CUDA's, the most telling first.
pub const CUDA_RUNTIMES: [&str; 7] =
    ["pytorch-cuda", "cudatoolkit", "cuda-version", "cuda-runtime", "cuda-toolkit", "cuda", "cuda-cudart"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framework {
    pub name: String,
    pub version: Version,
}

impl Framework {
    pub fn new(name: &str, version: Version) -> Self {
        Self { name: name.into(), version }
    }

    pub fn is_torch(&self) -> bool {
        self.name == TORCH
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// A framework's names in conda and on PyPI, the most telling first.
pub fn packages_of(framework: &str) -> &'static [&'static str] {
    match framework {
        TORCH => &["torch", "pytorch", "pytorch-gpu", "pytorch-cpu"],
        JAX => &["jax"],
        TENSORFLOW => &["tensorflow-gpu", "tensorflow", "tensorflow-cpu"],
        _ => &[],
    }
}

/// Whether this is a part of any framework, in conda or on PyPI.
pub fn is_part(name: &str) -> bool {
    matches!(name, "jaxlib" | "tensorflow-base") || ALL.iter().any(|framework| packages_of(framework).contains(&name))
}

/// Whether this package is that framework, or is checked with it.
pub fn is_part_of(name: &str, framework: &str) -> bool {
    packages_of(framework).contains(&name)
        || (framework == TORCH && COMPANIONS.contains(&name))
        || (framework == JAX && (name == "jaxlib" || name.starts_with("jax-cuda")))
}

pub fn is_cuda_extra(extra: &str) -> bool {
    regex!(r"(?i)gpu|cuda|^cu[0-9]").is_match(extra)
        && !regex!(r"(?i)(^|[-_.])(no|non|without)[-_.]?(gpu|cuda)").is_match(extra)
}

/// Whether several releases of a companion may go with this torch. Earlier ones were each compiled for a single torch.
pub fn has_stable_companions(torch: &Version) -> bool {
    !torch.is_before(&[2, 11])
}

/// Whether PyPI's wheel of an extension is built for the CUDA of this torch's wheel there.
pub fn follows_torch_on_pypi(name: &str, torch: &Version) -> bool {
    match name {
        "torchcodec" | "xformers" => torch.is_before(&[2, 10]),
        "mslk" => false,
        _ => true,
    }
}

/// Of those that do not follow torch: the CUDA whose libraries PyPI's wheel links to.
pub fn own_cuda_on_pypi(name: &str, version: &Version) -> Option<CudaVersion> {
    match (name, version.numbers()) {
        ("xformers", [0, 0, 35, ..]) => Some(CudaVersion::any_minor(12)),
        ("torchcodec", [0, 11, 0, ..] | [0, 14..=99, ..] | [1, 0, ..]) => Some(CudaVersion::any_minor(13)),
        _ => None,
    }
}

pub fn is_on_torch_index(name: &str) -> bool {
    [&TORCH_FAMILY[..], &BOUND_TO_CUDA, &BETTER_WITH_CUDA].iter().any(|names| names.contains(&name))
}

/// Whether a conda package is, or steers the solver to, a framework build without CUDA.
pub fn is_cpu_build(name: &str, build: &str) -> bool {
    const HAVE_VARIANTS: [&str; 8] = [
        "pytorch",
        "libtorch",
        "torchvision",
        "torchaudio",
        "pytorch-mutex",
        "tensorflow",
        "tensorflow-base",
        "jaxlib",
    ];
    let is_cpu_variant = build.contains("cpu")
        || (name.starts_with(TENSORFLOW) && (build.starts_with("mkl_") || build.starts_with("eigen_")));
    matches!(name, "cpuonly" | "pytorch-cpu" | "torchvision-cpu" | "tensorflow-cpu")
        || (HAVE_VARIANTS.contains(&name) && is_cpu_variant)
}

/// Whether PyPI's torch of this release is a CUDA build there.
pub fn has_cuda_on_pypi(torch: &Version, platform: Subdir) -> bool {
    platform == Subdir::Linux64 || (platform == Subdir::LinuxAarch64 && !torch.is_before(&[2, 11]))
}
