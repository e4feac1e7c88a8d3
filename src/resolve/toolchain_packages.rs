//! The conda packages that make up a toolchain, in the order in which to try them.

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    model::{channel, code::Code, conda_requirement::CondaRequirement, cuda::CudaVersion, lock::Note, target::Target},
};

/// torch's own headers include those of cuBLAS, cuSPARSE and cuSOLVER; its CMake files also want NVRTC.
const PARTS: [&str; 8] = [
    "cuda-nvcc",
    "cuda-cudart-dev",
    "cuda-driver-dev",
    "cuda-nvrtc-dev",
    "cuda-cccl",
    "libcublas-dev",
    "libcusparse-dev",
    "libcusolver-dev",
];
/// The nvidia channel has no nvcc before this, and conda-forge none before 12.0.
const OLDEST_NVCC: CudaVersion = CudaVersion::new(11, 3);

pub struct ToolchainChoice {
    /// Goes ahead of the other channels.
    pub channel: Option<String>,
    pub requirements: Vec<CondaRequirement>,
    pub note: Option<Note>,
}

/// The framework's own CUDA, then the other minor versions, which torch accepts; last, the system's nvcc.
pub fn choices(catalog: &Catalog, wanted: CudaVersion, target: &Target) -> Vec<ToolchainChoice> {
    let mut versions: Vec<_> = catalog
        .cuda
        .versions()
        .filter(|version| version.major() == wanted.major() && *version >= OLDEST_NVCC)
        .collect();
    // An older nvcc first: its code asks nothing of the runtime that the framework's lacks.
    versions.sort_by_key(|version| (*version > wanted, version.distance(wanted)));
    let mut choices: Vec<_> = versions.into_iter().map(|version| packaged(catalog, version, wanted, target)).collect();

    let message = format!(
        "no nvcc for CUDA {wanted} is available from the channels, \
        so the system's toolkit is used; it is outside the lock"
    );
    choices.push(ToolchainChoice {
        channel: None,
        requirements: host_tools(catalog, wanted, target),
        note: Some(Note::new(Code::ToolchainSystem, message)),
    });
    choices
}

fn packaged(catalog: &Catalog, version: CudaVersion, wanted: CudaVersion, target: &Target) -> ToolchainChoice {
    let channel = (version.major() < 12).then(|| format!("nvidia/label/cuda-{version}.0"));
    let source = channel.as_deref().unwrap_or(channel::CONDA_FORGE);
    let parts = PARTS.into_iter().filter(|name| !(target.platform.is_windows() && *name == "cuda-driver-dev"));
    let mut requirements: Vec<_> = parts.map(|name| CondaRequirement::built_in(format!("{source}::{name}"))).collect();
    if channel.is_none() {
        requirements.push(CondaRequirement::built_in(format!("cuda-version {version}.*")));
    }
    requirements.extend(host_tools(catalog, version, target));

    let message = format!(
        "nvcc {wanted} is not available, so the toolchain is CUDA {version}, which torch accepts with a warning"
    );
    let note = (version != wanted).then(|| Note::new(Code::ToolchainOtherMinor, message));
    ToolchainChoice { channel, requirements, note }
}

fn host_tools(catalog: &Catalog, cuda: CudaVersion, target: &Target) -> Vec<CondaRequirement> {
    let mut tools = Vec::new();
    if !target.platform.is_windows() {
        let newest_gcc = catalog.cuda.get(cuda).map_or(13, |release| release.max_gcc);
        tools.push(format!("gxx_{} <{}", target.platform, newest_gcc + 1));
        tools.push(format!("sysroot_{} <={}", target.platform, target.glibc));
    }
    tools.extend(["ninja".into(), "cmake".into()]);
    tools.into_iter().map(CondaRequirement::built_in).collect()
}

/// Of all that any choice asks for.
pub fn names(platform: Subdir) -> Vec<String> {
    let others = PARTS.into_iter().chain(["ninja", "cmake"]).map(String::from);
    others.chain([format!("gxx_{platform}"), format!("sysroot_{platform}")]).collect()
}
