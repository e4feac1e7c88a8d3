//! The CUDA libraries that frameworks use, by file name.

use crate::binary::loader;

const CUDA: [&str; 17] = [
    "cudart",
    "cublas",
    "cublasLt",
    "cudnn",
    "nccl",
    "nvrtc",
    "nvrtc-builtins",
    "nvJitLink",
    "cufft",
    "curand",
    "cusolver",
    "cusparse",
    "cusparseLt",
    "cupti",
    "cufile",
    "nvshmem_host",
    "nvToolsExt",
];

/// `cudart` for `libcudart-1b201d85.so.10.1`; cuDNN's parts keep their own names.
pub fn cuda_name(file_name: &str) -> Option<&str> {
    let name = loader::stem(file_name).strip_prefix("lib").filter(|_| loader::is_shared_library(file_name))?;
    (CUDA.contains(&name) || name.starts_with("cudnn_")).then_some(name)
}

/// The order in which reports list them.
pub fn rank(name: &str) -> usize {
    CUDA.iter().position(|known| *known == name).unwrap_or(CUDA.len())
}

pub fn is_torch_library(file_name: &str) -> bool {
    let name = loader::stem(file_name);
    loader::is_shared_library(file_name)
        && (["libtorch", "libc10", "libshm"].contains(&name)
            || ["libtorch_", "libc10_", "libcaffe2"].iter().any(|start| name.starts_with(start)))
}

/// These come with the driver, never with an environment.
pub fn is_driver_library(file_name: &str) -> bool {
    matches!(loader::stem(file_name), "libcuda" | "libnvidia-ml")
}

/// `libcudnn.so.8` for `libcudnn.so.8.2.1`: what two files share when one can stand in for the other.
pub fn family(file_name: &str) -> &str {
    let major_ends = file_name.find(".so.").and_then(|at| Some(at + 4 + file_name[at + 4..].find('.')?));
    &file_name[..major_ends.unwrap_or(file_name.len())]
}
