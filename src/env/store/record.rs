//! What lets `run` use a generation without reading its lock.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};

use crate::{
    env::store::stamp::Stamp,
    model::{
        cuda::CudaVersion, framework::Framework, groups::Installed, route::Route, template_name::TemplateName,
        version::Version,
    },
    prefix::compilers::toolchain::Toolchain,
};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub created: Timestamp,
    pub command: String,
    /// Where it was built.
    pub prefix: Option<PathBuf>,
    /// A digest of each patch and each local source tree, as it was when it was used.
    #[serde(default)]
    pub local_sources: BTreeMap<String, String>,
    /// Files of those trees that were installed though they do not look like source: one of each kind.
    #[serde(default)]
    pub packed_files: Vec<PathBuf>,
    /// Files of those trees that changed while they were built.
    #[serde(default)]
    pub written_by_builds: Vec<PathBuf>,
    /// The generation that this one replaced.
    pub parent: Option<u32>,
    /// The one that it replaced when a sync took it up again. A rollback goes there, and not to `parent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_after: Option<u32>,
    #[serde(default)]
    pub platform: Option<Subdir>,
    pub template: Option<TemplateName>,
    pub route: Option<Route>,
    pub next_route: Option<Route>,
    pub framework: Option<Framework>,
    /// The runtime, then what the framework was compiled with where that differs.
    pub cuda: Vec<CudaVersion>,
    pub cpu_on_purpose: bool,
    /// From a CPU template, or for a Mac.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_without_cuda: bool,
    pub python: Option<Version>,
    pub variables: BTreeMap<String, String>,
    /// The manifest's `paths:`, as they are written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: Installed,
    /// Libraries that nothing on the library path may stand in for, as `libcudnn.so.8`.
    pub protected: Vec<String>,
    /// The folders of those libraries, relative to the prefix. On Windows they go first on `PATH`.
    #[serde(default)]
    pub library_folders: Vec<PathBuf>,
    /// Whether the framework or another package needs the CUDA libraries on the library path.
    pub opens_by_name: bool,
    pub toolchain: Option<Toolchain>,
    /// Stands for the torch, CUDA, ABI and architectures that extensions are compiled for here.
    pub build_key: String,
    /// The editable source trees that hold compiled files.
    pub compiled_editables: Vec<PathBuf>,
    /// The packages that were compiled here from sources with CUDA code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_with_cuda_sources: Vec<String>,
    /// Relative to the prefix.
    pub site_packages: Option<PathBuf>,
    /// The metadata folders that the lock gave; any other was installed by hand.
    pub distributions: Vec<String>,
    pub top_level: Vec<String>,
    /// A few of its files, by which to notice a purge without looking at them all.
    #[serde(default, rename = "witnesses")]
    pub sample_files: Vec<String>,
    /// Made from a `cuenv.yaml` that the user had not allowed, as `run` does.
    #[serde(default)]
    pub is_unapproved: bool,
    /// A project's files as they were when this was last found up to date.
    pub stamp: Stamp,
}

impl Record {
    pub fn cuda_runtime(&self) -> Option<CudaVersion> {
        self.cuda.first().copied()
    }

    /// Only where that is not the runtime.
    pub fn built_with_cuda(&self) -> Option<CudaVersion> {
        self.cuda.get(1).copied()
    }
}
