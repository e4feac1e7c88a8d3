//! Builds that have code for a GPU, and are known to fail on it all the same.

use serde::Deserialize;

use crate::{
    catalog::embedded,
    model::{
        code::Code,
        cuda::CudaVersion,
        finding::{CheckId, Finding, Severity},
        fix::Action,
        framework::Framework,
        gpu::{Arch, Gpu},
        lock::Locked,
        pip_requirement::PipRequirement,
        route::Route,
        template::Template,
        version::Version,
    },
};

const CUDNN: &str = "cudnn";
const CUBLAS: &str = "cublas";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct GpuFaults {
    newest_cudnn: NewestCudnn,
    faults: Vec<Fault>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct NewestCudnn {
    version: Version,
    taken_by: Vec<PipRequirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Fault {
    when: Vec<PipRequirement>,
    route: Option<Route>,
    sm: (Arch, Arch),
    model: Option<String>,
    code: Code,
    #[serde(default)]
    is_partial: bool,
    bound: Option<PipRequirement>,
    says: String,
}

/// What a build is made of: its framework, its CUDA and its libraries, each with a version.
#[derive(Debug, Clone)]
pub struct Parts {
    versions: Vec<(String, Version)>,
    route: Option<Route>,
}

impl Parts {
    pub fn new(framework: Option<&Framework>, cuda: CudaVersion, route: Option<Route>) -> Self {
        let mut versions = vec![("cuda".into(), Version::of(cuda))];
        versions.extend(framework.map(|framework| (framework.name.clone(), framework.version.clone())));
        Self { versions, route }
    }

    /// Replaces what was known of the library, if there is any copy of it.
    pub fn with_library(mut self, name: &str, copies: impl IntoIterator<Item = Version>) -> Self {
        let copies: Vec<_> = copies.into_iter().map(|version| (name.to_string(), version)).collect();
        if !copies.is_empty() {
            self.versions.retain(|(known, _)| known != name);
        }
        self.versions.extend(copies);
        self
    }

    /// With the libraries that a solve really took.
    pub fn as_locked(self, locked: &Locked) -> Self {
        let copies = |wheel: &str, conda: &str| {
            let wheels = locked.pypi.iter().filter(|package| package.name.starts_with(wheel));
            let wheels = wheels.filter(|package| !package.name.ends_with("frontend"));
            Vec::from_iter(
                wheels
                    .filter_map(|package| package.version.as_ref().map(Version::of))
                    .chain(locked.conda_version(conda)),
            )
        };
        self.with_library(CUDNN, copies("nvidia-cudnn", "cudnn"))
            .with_library(CUBLAS, copies("nvidia-cublas", "libcublas"))
    }

    fn has(&self, wanted: &PipRequirement) -> bool {
        self.versions.iter().any(|(name, version)| wanted.matches(name, version))
    }
}

impl Fault {
    fn hits(&self, parts: &Parts, gpu: &Gpu) -> bool {
        let mut words = gpu.name.split([' ', '-']);
        (self.sm.0..=self.sm.1).contains(&gpu.arch)
            && self.model.as_ref().is_none_or(|model| words.any(|word| word == model))
            && self.route.is_none_or(|route| parts.route == Some(route))
            && self.when.iter().all(|wanted| parts.has(wanted))
    }

    fn finding(&self, gpu: &Gpu) -> Finding {
        let severity = if self.is_partial { Severity::Warning } else { Severity::Error };
        Finding::new(severity, CheckId::Arch, self.code.clone(), format!("on {gpu}: {}", self.says))
            .fix_steps(self.bound.as_ref().map(|bound| Action::from_pypi(bound.identity(), bound.range())))
    }
}

impl GpuFaults {
    pub fn built_in() -> Self {
        embedded::yaml(include_str!("../../data/gpu-faults.yaml"))
    }

    /// What a solve of this template is expected to take.
    pub fn expected_parts(&self, template: &Template, cuda: CudaVersion, route: Route) -> Parts {
        let parts = Parts::new(template.framework.as_ref(), cuda, Some(route));
        let takes_newest = self.newest_cudnn.taken_by.iter().any(|framework| parts.has(framework));
        let cudnn = if takes_newest { Some(&self.newest_cudnn.version) } else { template.cudnn.as_ref() };
        parts.with_library(CUDNN, cudnn.cloned()).with_library(CUBLAS, [Version::of(cuda)])
    }

    pub fn findings(&self, parts: &Parts, gpu: &Gpu) -> Vec<Finding> {
        self.faults.iter().filter(|fault| fault.hits(parts, gpu)).map(|fault| fault.finding(gpu)).collect()
    }
}
