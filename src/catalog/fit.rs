//! Whether a build runs on some GPUs and a driver. `plan` asks before any download, and the checks ask afterwards.

use rattler_conda_types::Subdir;
use serde::Serialize;

use crate::{
    catalog::{
        cuda_releases::{self, Support},
        gpu_faults::Parts,
        lookup::Catalog,
    },
    model::{
        code::Code,
        cuda::CudaVersion,
        error::{Error, Result},
        errors::misfit::Misfit,
        finding::{CheckId, Finding, Severity},
        fix::Action,
        framework::Framework,
        gpu::{Arch, Gpu, Machine},
        gpu_code::GpuCode,
        lock::Locked,
        template::{Recipe, Template},
        template_name::TemplateName,
    },
    util::text,
};

/// How a build's code meets one GPU.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    Native,
    Ptx,
    TooNew,
    TooOld,
}

pub fn coverage(catalog: &Catalog, code: &impl GpuCode, cuda: Option<CudaVersion>, gpu: Arch) -> Coverage {
    // cuDNN 7, which goes with CUDA 10 and older, cannot be compiled forward for a GPU that it does not know.
    let can_use_ptx = cuda.is_none_or(|cuda| {
        cuda.major() >= 11 || catalog.cuda.get(cuda).is_some_and(|release| release.compiles_for(gpu))
    });
    if code.runs_natively_on(gpu) {
        Coverage::Native
    } else if can_use_ptx && code.has_ptx_for(gpu) {
        Coverage::Ptx
    } else if code.architectures().iter().all(|native| *native > gpu) {
        Coverage::TooOld
    } else {
        Coverage::TooNew
    }
}

#[derive(Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// A few templates that do fit, nearest first; only where there are findings.
    pub alternatives: Vec<TemplateName>,
}

impl Judgement {
    pub fn new(findings: Vec<Finding>, alternatives: &[&Template]) -> Self {
        Self { findings, alternatives: alternatives.iter().take(5).map(|template| template.name.clone()).collect() }
    }

    /// `way_around` says how to go ahead all the same.
    pub fn require_fit(self, template: &Template, way_around: &'static str) -> Result<()> {
        let Some(cause) = self.findings.iter().find(|finding| finding.is_error()).cloned() else { return Ok(()) };
        let Self { findings, alternatives } = self;
        Err(Error::Misfit(Box::new(Misfit {
            template: template.name.clone(),
            cause,
            findings,
            alternatives,
            way_around,
            is_in_project: false,
        })))
    }
}

/// Judges builds for one machine.
pub struct Fit<'a> {
    pub catalog: &'a Catalog,
    pub machine: &'a Machine,
    pub platform: Subdir,
}

impl<'a> Fit<'a> {
    fn support(&self, runtime: CudaVersion) -> Option<Support> {
        Some(self.catalog.cuda.support(self.machine.driver.as_ref()?, runtime, self.machine.has_windows_driver))
    }

    pub fn driver_finding(&self, runtime: CudaVersion) -> Option<Finding> {
        let driver = self.machine.driver.as_ref()?;
        match self.support(runtime)? {
            Support::Full => None,
            Support::NativeCodeOnly => {
                let message = format!("{driver} runs CUDA {runtime}'s native code, but cannot compile its PTX");
                Some(Finding::note(CheckId::Driver, Code::MinorVersionCompatibility, message))
            }
            Support::None => {
                let minimum = self
                    .catalog
                    .cuda
                    .get(runtime)
                    .and_then(|release| release.minimum_driver(self.machine.has_windows_driver));
                let needs =
                    minimum.map(|minimum| format!(", which needs driver {minimum} or later")).unwrap_or_default();
                let message = format!("{driver} is too old for CUDA {runtime}{needs}");
                Some(Finding::error(CheckId::Driver, Code::DriverTooOld, message))
            }
        }
    }

    /// `is_unknown_to_nvrtc` says that the build's run-time compiler refuses this GPU.
    pub fn gpu_findings(
        &self,
        code: &impl GpuCode,
        cuda: Option<CudaVersion>,
        gpu: &Gpu,
        is_unknown_to_nvrtc: bool,
    ) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.coverage_finding(code, cuda, gpu));
        if is_unknown_to_nvrtc && !findings.iter().any(Finding::is_error) {
            let compiler = cuda.map_or("NVRTC".into(), |cuda| format!("CUDA {cuda}'s run-time compiler"));
            let message = format!(
                "{compiler} does not know {gpu}: prebuilt kernels run, but JIT-compiled operations \
     (integer prod, special functions, fused TorchScript) can fail"
            );
            findings.push(Finding::warning(CheckId::Arch, Code::NvrtcArchUnknown, message));
        }
        findings
    }

    fn coverage_finding(&self, code: &impl GpuCode, cuda: Option<CudaVersion>, gpu: &Gpu) -> Option<Finding> {
        let error = |finding_code, message: String| Some(Finding::error(CheckId::Arch, finding_code, message));
        let has = || format!("it has code for {}", text::join(code.architectures(), " "));
        match (coverage(self.catalog, code, cuda, gpu.arch), cuda) {
            (Coverage::Native, _) => None,
            (Coverage::TooOld, _) => error(Code::GpuTooOld, format!("{gpu} is too old for this build: {}", has())),
            (Coverage::TooNew, _) => {
                error(Code::GpuTooNew, format!("this build has no code that runs on {gpu}: {}", has()))
            }
            (Coverage::Ptx, Some(cuda)) if self.support(cuda) == Some(Support::NativeCodeOnly) => error(
                Code::PtxNewerThanDriver,
                format!("{gpu} needs this build's PTX compiled, and the driver is older than its CUDA {cuda}"),
            ),
            (Coverage::Ptx, _) => {
                let message = format!(
                    "{gpu} has no native code in this build, so the driver must compile it: \
     the first use can take many minutes, and cuDNN runs slowly or refuses some convolutions"
                );
                let larger_cache =
                    Action::set_variable("CUDA_CACHE_MAXSIZE", 1u64 << 32).why("so that the compiled code is kept");
                Some(Finding::warning(CheckId::Arch, Code::PtxJit, message).fix(larger_cache))
            }
        }
    }

    /// For a GPU that this driver no longer serves.
    pub fn dropped_gpu_finding(&self, gpu: &Gpu) -> Option<Finding> {
        let release = self.machine.driver.as_ref()?.release.as_ref()?;
        // A branch spans ten numbers on Windows, whose 470 branch goes up to 475.
        let last = cuda_releases::last_driver_for(gpu.arch).filter(|last| release.major() >= last + 10)?;
        let message = format!("driver {release} has dropped {gpu}: the {last} branch is its last");
        Some(Finding::error(CheckId::Driver, Code::DriverTooNew, message).advice(format!("install the {last} driver")))
    }

    fn is_too_new_for(&self, cuda: CudaVersion, gpu: &Gpu) -> bool {
        self.catalog.cuda.get(cuda).is_some_and(|release| release.predates(gpu.arch))
    }

    /// The findings for a build in the catalogue, without other templates to take.
    fn assess(&self, cuda: CudaVersion, recipe: &Recipe, parts: &Parts) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.driver_finding(cuda));
        for gpu in &self.machine.gpus {
            findings.extend(self.dropped_gpu_finding(gpu));
            let Some(code) = &recipe.code else { continue };
            let mut of_gpu = self.gpu_findings(code, Some(cuda), gpu, self.is_too_new_for(cuda, gpu));
            for finding in of_gpu.iter_mut().filter(|finding| code.assumed && finding.code != Code::NvrtcArchUnknown) {
                finding.evidence.push("the list of architectures is inferred, not measured".into());
            }
            if !of_gpu.iter().any(Finding::is_error) {
                of_gpu.extend(self.catalog.gpu_faults.findings(parts, gpu));
            }
            findings.extend(of_gpu);
        }
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    /// `locked` tells which libraries were taken, once there has been a solve.
    pub fn judge(&self, template: &Template, recipe: &Recipe, locked: Option<&Locked>) -> Judgement {
        let Some(cuda) = template.cuda else { return Judgement::default() };
        let mut parts = self.catalog.gpu_faults.expected_parts(template, cuda, recipe.route);
        if let Some(locked) = locked {
            parts = parts.as_locked(locked);
        }
        let findings = self.assess(cuda, recipe, &parts);
        if findings.is_empty() {
            return Judgement::default();
        }
        let alternatives = self.alternatives(template.framework.as_ref(), cuda);
        Judgement::new(findings.into_iter().map(|finding| self.offer(finding, &alternatives)).collect(), &alternatives)
    }

    /// Of these, the first that the machine's settings allow; else the first.
    pub fn likely_recipe<'r>(&self, mut recipes: impl Iterator<Item = &'r Recipe> + Clone) -> Option<&'r Recipe> {
        let closed = &self.machine.closed;
        let is_closed = |recipe: &Recipe| {
            recipe.channels.iter().any(|name| closed.channels.contains(name))
                || (recipe.needs_torch_index() && closed.torch_index)
        };
        recipes.clone().find(|recipe| !is_closed(recipe)).or(recipes.next())
    }

    /// By the route that would be taken. `None` where it has no CUDA build for the platform.
    fn expected_findings(&self, template: &Template) -> Option<Vec<Finding>> {
        let recipe = self.likely_recipe(template.recipes(self.platform))?;
        let cuda = template.cuda?;
        Some(self.assess(cuda, recipe, &self.catalog.gpu_faults.expected_parts(template, cuda, recipe.route)))
    }

    /// Whether the template fits by the route that would be taken. PTX alone does not count.
    pub fn accepts(&self, template: &Template) -> bool {
        let is_harmless = |finding: &Finding| !finding.is_error() && finding.code != Code::PtxJit;
        self.expected_findings(template).is_some_and(|findings| findings.iter().all(is_harmless))
    }

    /// The same, where PTX will do.
    pub fn tolerates(&self, template: &Template) -> bool {
        self.expected_findings(template).is_some_and(|findings| !findings.iter().any(Finding::is_error))
    }

    fn warns_of(&self, template: &Template) -> bool {
        self.expected_findings(template).iter().flatten().any(|finding| finding.severity == Severity::Warning)
    }

    /// The other official templates that fit, nearest first.
    pub fn alternatives(&self, framework: Option<&Framework>, cuda: CudaVersion) -> Vec<&'a Template> {
        let mut nearest = match framework {
            Some(framework) => self.catalog.nearest_to(framework, Some(cuda)),
            None => {
                let mut bare: Vec<_> =
                    self.catalog.official().iter().filter(|template| template.framework.is_none()).collect();
                bare.sort_by_key(|template| template.cuda.map(|own| own.distance(cuda)));
                bare
            }
        };
        nearest.retain(|template| {
            (template.framework.as_ref() != framework || template.cuda != Some(cuda)) && self.accepts(template)
        });
        nearest.sort_by_cached_key(|template| self.warns_of(template));
        nearest
    }

    /// Adds the nearest template that does not have this misfit to its fix. Any other finding is left as it is.
    pub fn offer(&self, mut finding: Finding, alternatives: &[&Template]) -> Finding {
        let is_drivers_fault = matches!(finding.code, Code::DriverTooOld | Code::PtxNewerThanDriver);
        let nearest = match finding.code {
            Code::NvrtcArchUnknown | Code::LibraryGpuFault => {
                alternatives.first().filter(|template| !self.warns_of(template))
            }
            Code::GpuTooOld | Code::GpuTooNew | Code::PtxJit => alternatives.first(),
            _ if is_drivers_fault => alternatives.first(),
            _ => return finding,
        };
        if let Some(template) = nearest {
            let why = format!("{}, the nearest that fits", template.summary());
            finding = finding.fix(Action::UseTemplate(template.name.clone()).why(why));
        } else if finding.fixes.is_empty() {
            finding = finding.advice("no template fits these GPUs and this driver together");
        }
        if is_drivers_fault { self.with_driver_advice(finding) } else { finding }
    }

    fn with_driver_advice(&self, finding: Finding) -> Finding {
        let Machine { gpus, has_windows_driver, .. } = self.machine;
        let place = if *has_windows_driver { " in Windows" } else { "" };
        let last = gpus.iter().filter_map(|gpu| cuda_releases::last_driver_for(gpu.arch)).min();
        let limit = last.map(|last| format!(", but not past {last}, the last branch for this GPU")).unwrap_or_default();
        let finding = finding.advice(format!("or upgrade the NVIDIA driver{place}{limit}"));
        if *has_windows_driver || gpus.is_empty() || !gpus.iter().all(Gpu::is_for_datacentres) {
            return finding;
        }
        finding.advice(
            "or, on this datacentre card, put NVIDIA's cuda-compat for the build's CUDA first on LD_LIBRARY_PATH",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::gpu_code::{ListedCode, MeasuredCode},
        util::binary::fatbin::{Container, Fatbins},
    };

    #[test]
    fn listed_and_measured_code_are_judged_alike() {
        let listed = ListedCode { native: vec![Arch(50), Arch(70), Arch(86)], ptx: Some(Arch(86)), assumed: false };
        let container = Container { native: [50, 70, 86].into(), ptx: [86].into(), ..Container::default() };
        let fatbins = Fatbins::from(vec![(container, 5)]);
        let catalog = Catalog::built_in();
        for (cuda, gpu, expected) in [
            (11, 75, Coverage::Native),
            (11, 89, Coverage::Native),
            (11, 90, Coverage::Ptx),
            (10, 90, Coverage::TooNew),
            (11, 80, Coverage::TooNew),
            (11, 37, Coverage::TooOld),
        ] {
            let cuda = Some(CudaVersion::new(cuda, 0));
            assert_eq!(coverage(&catalog, &listed, cuda, Arch(gpu)), expected);
            assert_eq!(coverage(&catalog, &MeasuredCode::of_framework(&fatbins, &[]), cuda, Arch(gpu)), expected);
        }
    }
}
