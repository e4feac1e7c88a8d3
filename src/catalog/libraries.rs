//! The CUDA libraries that frameworks use, by file name.

use crate::util::binary::library_name;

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
    let name = library_name::stem(file_name);
    let is_cuda = CUDA.contains(&name) || name.starts_with("cudnn_");
    (is_cuda && library_name::is_shared_library(file_name)).then_some(name)
}

/// The order in which reports list them.
pub fn rank(name: &str) -> usize {
    CUDA.iter().position(|known| *known == name).unwrap_or(CUDA.len())
}

pub fn is_torch_library(file_name: &str) -> bool {
    let name = library_name::stem(file_name);
    library_name::is_shared_library(file_name)
        && (["torch", "c10", "shm"].contains(&name)
            || ["torch_", "c10_", "caffe2"].iter().any(|start| name.starts_with(start)))
}

/// Whether nothing from outside the environment may stand in for it.
pub fn is_guarded(file_name: &str) -> bool {
    cuda_name(file_name).is_some() || is_torch_library(file_name)
}

pub fn is_vc_runtime(file_name: &str) -> bool {
    ["vcruntime140", "msvcp140", "concrt140", "vcomp140"]
        .iter()
        .any(|start| file_name.to_lowercase().starts_with(start))
}

/// DLLs that people and installers put into Windows's own folder, in any version.
pub fn may_be_foreign(file_name: &str) -> bool {
    is_guarded(file_name)
        || is_vc_runtime(file_name)
        || ["zlibwapi", "libiomp", "mkl_"].iter().any(|start| file_name.starts_with(start))
}

/// These come with the driver, never with an environment.
pub fn is_driver_library(file_name: &str) -> bool {
    matches!(library_name::stem(file_name), "cuda" | "nvidia-ml" | "nvcuda" | "nvml")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_systems_spellings_give_one_name() {
        for (file, name) in [
            ("libcudart-1b201d85.so.10.1", Some("cudart")),
            ("cudart64_101.dll", Some("cudart")),
            ("cudnn_cnn_train64_8.dll", Some("cudnn_cnn_train")),
            ("nvrtc-builtins64_124.dll", Some("nvrtc-builtins")),
            ("nvJitLink_120_0.dll", Some("nvJitLink")),
            ("cupti64_2024.1.0.DLL", Some("cupti")),
            ("cudart.so", None),
            ("cublas.lib", None),
        ] {
            assert_eq!(cuda_name(file), name, "{file}");
        }
        assert!(is_torch_library("c10_cuda.dll") && is_torch_library("libc10.so") && !is_torch_library("_C.pyd"));
    }
}
