//! The wheel and the conda package that hold a CUDA library.

use crate::{
    catalog::libraries,
    model::{
        conda_requirement::CondaRequirement, cuda::CudaVersion, lock::Locked, pip_requirement::PipRequirement,
        version::Version,
    },
};

/// A library, then its wheel after `nvidia-`, then its conda package from CUDA 12 on.
const SUPPLIERS: [(&str, &str, &str); 10] = [
    ("cudart", "cuda-runtime", "cuda-cudart"),
    ("nvrtc", "cuda-nvrtc", "cuda-nvrtc"),
    ("cublas", "cublas", "libcublas"),
    ("cublasLt", "cublas", "libcublas"),
    ("cufft", "cufft", "libcufft"),
    ("curand", "curand", "libcurand"),
    ("cusolver", "cusolver", "libcusolver"),
    ("cusparse", "cusparse", "libcusparse"),
    ("nvJitLink", "nvjitlink", "libnvjitlink"),
    ("cudnn", "cudnn", "cudnn"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Supplier {
    wheel: &'static str,
    conda: &'static str,
    /// The library's own, which its packages share.
    major: u32,
    cuda: u32,
}

impl Supplier {
    /// For a name such as `libcudnn_ops.so.9`, as a package built for that major version of CUDA needs it.
    pub fn of(soname: &str, cuda: u32) -> Option<Self> {
        let library = libraries::cuda_name(soname)?.split('_').next()?;
        let (_, wheel, conda) = SUPPLIERS.into_iter().find(|(known, ..)| *known == library)?;
        Some(Self { wheel, conda, major: Version::of(soname.split_once(".so.")?.1).major(), cuda })
    }

    /// The major version of CUDA, for the libraries that are numbered after it.
    pub fn cuda_told_by(soname: &str) -> Option<u32> {
        let is_numbered = matches!(libraries::cuda_name(soname)?, "cudart" | "nvrtc" | "cublas" | "cublasLt");
        if !is_numbered {
            return None;
        }
        Self::of(soname, 0).map(|supplier| supplier.major)
    }

    pub fn is_cudnn(self) -> bool {
        self.conda == "cudnn"
    }

    pub fn is_in(self, locked: &Locked) -> bool {
        let plain = format!("nvidia-{}", self.wheel);
        let mut wheels = locked
            .pypi
            .iter()
            .filter(|package| package.name == plain || package.name.starts_with(&format!("{plain}-cu1")));
        let conda_major = |name| locked.conda_version(name).map(|version| version.major());
        wheels.any(|wheel| wheel.version.as_ref().is_some_and(|version| Version::of(version).major() == self.major))
            || conda_major(self.conda) == Some(self.major)
            || (!self.is_cudnn() && conda_major("cudatoolkit") == Some(self.cuda))
    }

    /// The runtime and its compiler are held to `stated`, since the driver is judged by that.
    pub fn wheel(self, stated: Option<CudaVersion>) -> PipRequirement {
        let ending = if self.cuda >= 13 && !self.is_cudnn() { String::new() } else { format!("-cu{}", self.cuda) };
        let limit = match stated.filter(|stated| stated.major() == self.cuda && stated.has_minor()) {
            Some(stated) if self.cuda >= 12 && self.wheel.starts_with("cuda-") => {
                format!("{}.{}", self.cuda, stated.minor() + 1)
            }
            _ => self.limit(),
        };
        PipRequirement::built_in(&format!("nvidia-{}{ending}>={},<{limit}", self.wheel, self.major))
    }

    pub fn conda(self) -> CondaRequirement {
        if self.cuda < 12 && !self.is_cudnn() {
            return CondaRequirement::built_in(format!("cudatoolkit {}.*", self.cuda));
        }
        CondaRequirement::built_in(format!("{} >={},<{}", self.conda, self.major, self.limit()))
    }

    fn limit(self) -> String {
        // Later releases have dropped V100 and Pascal, which CUDA 12 still serves.
        if self.is_cudnn() && self.major == 9 && self.cuda < 13 { "9.11".into() } else { (self.major + 1).to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_asked_for_by_its_own_major_version() {
        for (soname, cuda, wheel, conda) in [
            ("libcudnn_ops_infer.so.8", 12, "nvidia-cudnn-cu12>=8,<9", "cudnn >=8,<9"),
            ("libcudnn.so.9", 12, "nvidia-cudnn-cu12>=9,<9.11", "cudnn >=9,<9.11"),
            ("libcudnn.so.9", 13, "nvidia-cudnn-cu13>=9,<10", "cudnn >=9,<10"),
            ("libcufft.so.12", 13, "nvidia-cufft>=12,<13", "libcufft >=12,<13"),
            ("libcudart.so.11.0", 11, "nvidia-cuda-runtime-cu11>=11,<12", "cudatoolkit 11.*"),
            ("libnvrtc.so.12", 12, "nvidia-cuda-nvrtc-cu12>=12,<12.5", "cuda-nvrtc >=12,<13"),
        ] {
            let supplier = Supplier::of(soname, cuda).unwrap();
            assert_eq!(supplier.wheel(Some(CudaVersion::new(12, 4))).as_str(), wheel);
            assert_eq!(supplier.conda().as_str(), conda);
        }
    }
}
