//! The conda packages that make up a toolchain, in the order in which to try them.

use rattler_conda_types::Subdir;

use crate::{catalog::cuda, lock::Note, support::version::dotted};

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
const OLDEST_NVCC: &str = "11.3";

pub struct Choice {
    /// Goes ahead of the other channels.
    pub channel: Option<String>,
    pub specs: Vec<String>,
    pub note: Option<Note>,
}

fn host_tools(cuda: &str, platform: Subdir, glibc: &str) -> Vec<String> {
    let newest_gcc = cuda::release(cuda).map_or(13, |release| release.max_gcc);
    let compiler = [format!("gxx_{platform} <{}", newest_gcc + 1), format!("sysroot_{platform} <={glibc}")];
    compiler.into_iter().filter(|_| !platform.is_windows()).chain(["ninja".into(), "cmake".into()]).collect()
}

/// The framework's own CUDA, then the other minor versions, which torch accepts; last, the system's nvcc.
pub fn choices(wanted: &str, platform: Subdir, glibc: &str) -> Vec<Choice> {
    let has_nvcc =
        |version: &&str| dotted(version).major() == dotted(wanted).major() && dotted(version) >= dotted(OLDEST_NVCC);
    let mut versions: Vec<_> =
        cuda::releases().iter().map(|release| release.version.as_str()).filter(has_nvcc).collect();
    // An older nvcc first: its code asks nothing of the runtime that the framework's lacks.
    versions.sort_by_key(|version| {
        (dotted(version) > dotted(wanted), dotted(version).part(1).abs_diff(dotted(wanted).part(1)))
    });
    let packaged = versions.into_iter().map(|version| {
        let channel = (dotted(version).major() < 12).then(|| format!("nvidia/label/cuda-{version}.0"));
        let parts = PARTS.iter().filter(|name| !(platform.is_windows() && **name == "cuda-driver-dev"));
        let parts = parts.map(|name| format!("{}::{name}", channel.as_deref().unwrap_or("conda-forge"))).chain(channel.is_none().then(|| format!("cuda-version {version}.*")));
        let note = (dotted(version) != dotted(wanted)).then(|| Note::new("toolchain-other-minor", format!("no nvcc {wanted} can be had, so the toolchain is CUDA {version}, which torch accepts with a warning")));
        Choice { specs: parts.chain(host_tools(version, platform, glibc)).collect(), channel, note }
    });
    let note = Note::new(
        "toolchain-system",
        format!(
            "no nvcc for CUDA {wanted} can be had from the channels, so the system's toolkit is used; it is outside the lock"
        ),
    );
    packaged.chain([Choice { channel: None, specs: host_tools(wanted, platform, glibc), note: Some(note) }]).collect()
}
