//! The frameworks, and the packages that make them up.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::version::Version;

pub const TORCH: &str = "torch";
pub const JAX: &str = "jax";
pub const TENSORFLOW: &str = "tensorflow";
/// Where several are present, the first of these is the main one.
pub const ALL: [&str; 3] = [TORCH, JAX, TENSORFLOW];

pub const COMPANIONS: [&str; 2] = ["torchvision", "torchaudio"];
/// Published on the PyTorch wheel index, once for each CUDA version.
pub const TORCH_FAMILY: [&str; 4] = ["torch", "torchvision", "torchaudio", "torchtext"];
/// The distributions whose versions pip may not change.
pub const PINNED: [&str; 7] = ["torch", "torchvision", "torchaudio", "tensorflow", "tensorflow-gpu", "jax", "jaxlib"];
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
