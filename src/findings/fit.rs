//! Whether a build suits some GPUs and a driver, judged from the catalogue before any download.

use rattler_conda_types::Subdir;

use super::{Finding, Rung};
use crate::{
    catalog::{
        self, Framework, GpuCode, Recipe, Template,
        cuda::{self, Support},
        gpus::Gpu,
    },
    error::{Error, Result},
    support::{
        text,
        version::{dotted, is_dotted},
    },
};

#[derive(Debug, Clone, Default)]
pub struct Machine {
    pub gpus: Vec<Gpu>,
    pub driver: Option<Driver>,
    /// True under WSL too, where the driver is Windows's.
    pub windows_driver: bool,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Driver {
    /// The newest CUDA that it supports.
    pub cuda: String,
    /// Such as 550.54.14.
    pub release: Option<String>,
}

impl Driver {
    /// From a release such as `461.33`, or a CUDA version such as `11.2`.
    pub fn named(text: &str, windows: bool) -> Result<Self> {
        if !is_dotted(text, 3) {
            return Err(Error::usage("invalid-argument", format!("`{text}` is not a driver version"))
                .hint("write it as nvidia-smi shows it, like 535.104.05"));
        }
        if dotted(text).major() < 100 {
            return Ok(Self { cuda: dotted(text).series().to_string(), release: None });
        }
        // Windows drivers from CUDA 13 on are listed by branch only, and the branches match Linux's.
        let serves = |release: &&cuda::Release| {
            release.driver(windows).or(release.driver(false)).is_some_and(|driver| dotted(driver) <= dotted(text))
        };
        Ok(Self {
            cuda: cuda::releases().iter().rfind(serves).map_or("7.5".into(), |release| release.version.clone()),
            release: Some(text.into()),
        })
    }

    pub fn support(&self, runtime: &str, windows: bool) -> Support {
        let minimum = cuda::release(runtime).and_then(|release| release.minimum_driver(windows));
        match cuda::support(&self.cuda, runtime) {
            Support::NativeCodeOnly
                if self
                    .release
                    .as_deref()
                    .zip(minimum)
                    .is_some_and(|(release, minimum)| dotted(release) < dotted(minimum)) =>
            {
                Support::None
            }
            support => support,
        }
    }
}

impl std::fmt::Display for Driver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.release {
            Some(release) => write!(f, "driver {release} (up to CUDA {})", self.cuda),
            None => write!(f, "a driver for CUDA {}", self.cuda),
        }
    }
}

/// How a build's code meets one GPU.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    Native,
    Ptx,
    TooNew,
    TooOld,
}

pub fn coverage(code: &GpuCode, cuda: &str, sm: u32) -> Coverage {
    if code.runs_natively(sm) {
        Coverage::Native
    } else if code.native.iter().all(|native| *native > sm) {
        Coverage::TooOld
    // cuDNN 7, which goes with CUDA 10 and older, cannot be compiled forward for a newer GPU.
    } else if code.ptx.is_some_and(|ptx| ptx <= sm) && dotted(cuda).major() >= 11 {
        Coverage::Ptx
    } else {
        Coverage::TooNew
    }
}

pub fn driver_finding(machine: &Machine, runtime: &str) -> Option<Finding> {
    let driver = machine.driver.as_ref()?;
    let needed = cuda::release(runtime)
        .and_then(|release| release.minimum_driver(machine.windows_driver))
        .map(|minimum| format!(", which needs driver {minimum} or later"));
    match driver.support(runtime, machine.windows_driver) {
        Support::Full => None,
        Support::NativeCodeOnly => Some(Finding::note(
            Rung::Driver,
            "minor-version-compatibility",
            format!("{driver} runs CUDA {runtime}'s native code, but cannot compile its PTX"),
        )),
        Support::None => Some(Finding::error(
            Rung::Driver,
            "driver-too-old",
            format!("{driver} is too old for CUDA {runtime}{}", needed.unwrap_or_default()),
        )),
    }
}

/// `native` lists the build's architectures, for the message.
pub fn gpu_finding(machine: &Machine, gpu: &Gpu, coverage: Coverage, native: &[u32], runtime: &str) -> Option<Finding> {
    let has = format!("it has code for {}", text::join(native.iter().map(|sm| format!("sm_{sm}")), " "));
    let can_compile = machine
        .driver
        .as_ref()
        .is_none_or(|driver| driver.support(runtime, machine.windows_driver) != Support::NativeCodeOnly);
    Some(match coverage {
        Coverage::Native => return None,
        Coverage::TooOld => Finding::error(Rung::Arch, "gpu-too-old", format!("{gpu} is too old for this build: {has}")),
        Coverage::TooNew => Finding::error(Rung::Arch, "gpu-too-new", format!("this build has no code that runs on {gpu}: {has}")),
        Coverage::Ptx if !can_compile => Finding::error(Rung::Arch, "ptx-newer-than-driver", format!("{gpu} needs this build's PTX compiled, and the driver is older than its CUDA {runtime}")),
        Coverage::Ptx => Finding::warning(Rung::Arch, "ptx-jit", format!("{gpu} has no native code in this build, so the driver must compile it: the first use can take many minutes, and cuDNN runs slowly or refuses some convolutions"))
            .fix("export CUDA_CACHE_MAXSIZE=4294967296  # so that the compiled code is kept"),
    })
}

pub fn nvrtc_finding(gpu: &Gpu, runtime: &str) -> Finding {
    Finding::warning(
        Rung::Arch,
        "nvrtc-arch-unknown",
        format!(
            "CUDA {runtime}'s run-time compiler does not know {gpu}: prebuilt kernels run, but JIT-compiled operations (integer prod, special functions, fused TorchScript) can fail"
        ),
    )
}

/// The findings of a build against a machine, without fixes.
pub fn assess(cuda: &str, recipe: &Recipe, machine: &Machine) -> Vec<Finding> {
    let mut findings: Vec<_> = driver_finding(machine, cuda).into_iter().collect();
    let Some(code) = &recipe.code else { return findings };
    for gpu in &machine.gpus {
        let finding = gpu_finding(machine, gpu, coverage(code, cuda, gpu.sm), &code.native, cuda);
        let runs = !finding.as_ref().is_some_and(Finding::is_error);
        findings.extend(finding.map(|finding| {
            if code.assumed { finding.evidence("the list of architectures is inferred, not measured") } else { finding }
        }));
        findings.extend(
            (runs && cuda::release(cuda).is_some_and(|release| gpu.sm > release.max_sm))
                .then(|| nvrtc_finding(gpu, cuda)),
        );
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// Whether the template fits by every route, since which one works is not known yet. PTX alone does not count.
pub fn fits(template: &Template, platform: Subdir, machine: &Machine) -> bool {
    let suits = |recipe| {
        assess(&template.cuda, recipe, machine).iter().all(|finding| !finding.is_error() && finding.code != "ptx-jit")
    };
    template.recipes(platform).next().is_some() && template.recipes(platform).all(suits)
}

/// The built-in templates that fit, nearest first.
pub fn alternatives(
    framework: Option<&Framework>,
    cuda: &str,
    platform: Subdir,
    machine: &Machine,
) -> Vec<&'static Template> {
    let mut nearest = match framework {
        Some(framework) => catalog::nearest_to(framework, cuda),
        None => catalog::built_in().iter().filter(|template| template.framework.is_none()).collect(),
    };
    if framework.is_none() {
        let number = |cuda: &str| dotted(cuda).major() * 10 + dotted(cuda).part(1);
        nearest.sort_by_key(|template| number(&template.cuda).abs_diff(number(cuda)));
    }
    let is_other = |template: &&Template| template.framework.as_ref() != framework || template.cuda != cuda;
    nearest.into_iter().filter(is_other).filter(|template| fits(template, platform, machine)).collect()
}

/// Gives each misfit the nearest template that does not have it.
pub fn with_fix(finding: Finding, alternatives: &[&Template], machine: &Machine) -> Finding {
    let knows_every_gpu = |template: &&&Template| {
        cuda::release(&template.cuda).is_some_and(|release| machine.gpus.iter().all(|gpu| gpu.sm <= release.max_sm))
    };
    let nearest = match finding.code.as_str() {
        "nvrtc-arch-unknown" => alternatives.iter().find(knows_every_gpu),
        "driver-too-old" | "gpu-too-old" | "gpu-too-new" | "ptx-newer-than-driver" | "ptx-jit" => alternatives.first(),
        _ => return finding,
    };
    let upgrade = matches!(finding.code.as_str(), "driver-too-old" | "ptx-newer-than-driver");
    let finding = match nearest {
        Some(template) => {
            finding.fix(format!("cuenv create {}  # {}, the nearest that fits", template.name, template.summary()))
        }
        None => finding.fix("# no template fits these GPUs and this driver together"),
    };
    if upgrade {
        finding
            .fix(format!("# or upgrade the NVIDIA driver{}", if machine.windows_driver { " in Windows" } else { "" }))
    } else {
        finding
    }
}
