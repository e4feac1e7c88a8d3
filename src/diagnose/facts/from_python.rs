//! What the probes that run in the environment's Python report.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::probe_run,
    model::{gpu::Arch, version::Version},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub version: Option<Version>,
    pub prefix: PathBuf,
    /// For a venv, the Python that it was made from.
    pub base_prefix: PathBuf,
    pub sites: Vec<PathBuf>,
    pub user_site: Option<PathBuf>,
    /// The folder that each module would be imported from.
    pub modules: BTreeMap<String, PathBuf>,
}

impl Layout {
    /// From Python 3.8 on, Windows no longer looks for an extension's DLLs on `PATH`.
    pub fn is_before_3_8(&self) -> bool {
        self.version.as_ref().is_none_or(|version| version.is_before(&[3, 8]))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub path: PathBuf,
    pub version: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Loading {
    pub loaded: Vec<Loaded>,
    pub nvrtc_refuses: Vec<Arch>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    /// Absent when the import failed.
    pub version: Option<Version>,
    pub without_cuda: bool,
    /// On the GPU of a Mac.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub computes_on_mps: bool,
    pub architectures: Vec<Arch>,
    pub cudnn: Option<String>,
    pub nccl: Option<String>,
    pub numpy: Option<Version>,
    pub companions: Vec<Companion>,
    pub loaded: Vec<Loaded>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Companion {
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compute {
    pub computed: Vec<Computed>,
    /// How many GPUs the framework was given, and how many of them it saw.
    pub gpus_given: usize,
    pub gpus_seen: Option<usize>,
}

/// An operation whose result matched the CPU's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Computed {
    pub device: String,
    pub operation: String,
}

impl Computed {
    pub fn gpu(&self) -> Option<usize> {
        probe_run::gpu_in(&self.device)
    }
}
