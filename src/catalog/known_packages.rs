//! What a plain import does not show of a package: whether it is usable, and which CUDA libraries it needs.

use std::fmt;

use serde::Deserialize;

use crate::{
    catalog::embedded,
    model::{conda_requirement::CondaRequirement, pip_requirement::PipRequirement, version::Version},
    util::text,
};

/// `data/packages.yaml` explains the keys.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct KnownPackage {
    names: Vec<String>,
    #[serde(rename = "use")]
    pub first_use: Option<String>,
    pub on_gpu: Option<String>,
    pub cpu_twin: Option<String>,
    #[serde(default)]
    pub gpu: GpuUse,
    #[serde(default)]
    pub compiler: Vec<CondaRequirement>,
    /// The oldest first.
    #[serde(default)]
    builds: Vec<WheelBuild>,
}

/// When a package is expected to work on the GPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GpuUse {
    Always,
    /// Where the environment has CUDA.
    #[default]
    BesideCuda,
    /// Where it is listed, and the environment has CUDA and no framework.
    Alone,
    /// As `BesideCuda`, but it is often there for other work, so a failure on the GPU is only a warning.
    Optional,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct WheelBuild {
    pub wheel: PipRequirement,
    pub cuda: u32,
    pub cudnn: Option<u32>,
    pub libraries: Vec<String>,
    #[serde(default)]
    pub finds_wheels: bool,
}

impl fmt::Display for WheelBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cudnn = self.cudnn.map(|major| format!(" and cuDNN {major}")).unwrap_or_default();
        write!(f, "CUDA {}{cudnn}", self.cuda)
    }
}

impl KnownPackage {
    /// `is_alone`: the user lists it, and there is no framework.
    pub fn uses_gpu(&self, has_cuda: bool, is_alone: bool) -> bool {
        self.on_gpu.is_some()
            && match self.gpu {
                GpuUse::Always => true,
                GpuUse::BesideCuda | GpuUse::Optional => has_cuda,
                GpuUse::Alone => has_cuda && is_alone,
            }
    }

    pub fn build_of(&self, name: &str, version: &Version) -> Option<&WheelBuild> {
        self.builds.iter().find(|build| build.wheel.matches(name, version))
    }

    /// The releases for this major version of CUDA, and of cuDNN if that is known.
    pub fn releases_for(&self, cuda: u32, cudnn: Option<u32>) -> Option<PipRequirement> {
        let suits_cudnn = |build: &WheelBuild| build.cudnn.zip(cudnn).is_none_or(|(needed, present)| needed == present);
        let mut suiting =
            self.builds.iter().filter(|build| build.cuda == cuda && suits_cudnn(build)).map(|build| &build.wheel);
        let last = suiting.next_back()?;
        let first = suiting.find(|wheel| wheel.name() == last.name()).unwrap_or(last);
        let from = first.range().split(',').filter(|clause| clause.starts_with('>'));
        let until = last.range().split(',').filter(|clause| clause.starts_with('<'));
        last.with_versions(&text::join(from.chain(until), ",")).ok()
    }
}

pub struct KnownPackages(Vec<KnownPackage>);

impl KnownPackages {
    pub fn built_in() -> Self {
        Self(embedded::yaml(include_str!("../../data/packages.yaml")))
    }

    pub fn named(&self, name: &str) -> Option<&KnownPackage> {
        self.0.iter().find(|known| known.names.iter().any(|own| own == name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::cuda_suppliers::Supplier;

    #[test]
    fn the_releases_for_one_cuda_are_one_range() {
        let table = KnownPackages::built_in();
        let releases = |name, cuda, cudnn| table.named(name).unwrap().releases_for(cuda, cudnn).map(String::from);
        assert_eq!(releases("onnxruntime-gpu", 12, None).unwrap(), "onnxruntime-gpu>=1.19,<1.27");
        assert_eq!(releases("ctranslate2", 12, Some(9)).unwrap(), "ctranslate2>=4.5");
        assert_eq!(releases("cupy-cuda11x", 12, None).unwrap(), "cupy-cuda12x");
        assert_eq!(releases("ctranslate2", 13, None), None);
    }

    #[test]
    fn every_library_that_a_build_needs_has_a_supplier() {
        for known in KnownPackages::built_in().0 {
            for build in &known.builds {
                assert!(known.on_gpu.is_some() && known.names.iter().any(|name| build.wheel.is_named(name)));
                assert!(build.libraries.iter().all(|name| Supplier::of(name, build.cuda).is_some()), "{build:?}");
            }
        }
    }
}
