//! Why the framework was built without CUDA, and how to get the build that has it.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            all::Facts,
            from_disk::{InstalledConda, InstalledFramework},
        },
        rules::remedies,
    },
    model::{
        channel,
        code::Code,
        cuda::CudaVersion,
        finding::{CheckId::Build, Finding},
        fix::{Action, Installer, Owner},
        framework,
        template::Template,
    },
    util::text,
};

struct Cause {
    code: Code,
    /// Follows "was built without CUDA".
    why: String,
    steps: Vec<Action>,
}

impl Cause {
    fn new(code: Code, why: impl Into<String>, step: Action) -> Self {
        Self { code, why: why.into(), steps: vec![step] }
    }
}

pub fn finding(facts: &Facts, installed: &InstalledFramework, catalog: &Catalog) -> Option<Finding> {
    if facts.subject.is_without_cuda() || (installed.has_cuda != Some(false) && !facts.imports_without_cuda()) {
        return None;
    }
    let what = format!("{} {} was built without CUDA", installed.name, installed.version);
    if facts.subject.managed.as_ref().is_some_and(|managed| managed.cpu_on_purpose) {
        let finding = Finding::warning(Build, Code::CpuBuild, format!("{what}, as the dependencies ask"));
        return Some(finding.advice("to use a GPU, remove the CPU package from the dependencies"));
    }

    let builds = catalog.builds_of(&installed.release());
    let usual = builds.iter().find(|template| template.is_default_build()).or(builds.last());
    let cause = cause(facts, installed, &builds, usual.and_then(|template| template.cuda));
    let finding = Finding::error(Build, cause.code, format!("{what}{}", cause.why));
    Some(match usual {
        // JAX's plugin is a package of its own, which the lock may lack.
        _ if facts.is_managed() && finding.code != Code::JaxCpuOnly => finding.fix(Action::Repair),
        Some(template) if !facts.is_managed() => {
            finding.fix_steps(cause.steps).advice("or start afresh:").fix(Action::UseTemplate(template.name.clone()))
        }
        _ => finding.fix_steps(cause.steps),
    })
}

fn cause(
    facts: &Facts,
    installed: &InstalledFramework,
    builds: &[&Template],
    usual_cuda: Option<CudaVersion>,
) -> Cause {
    let release = installed.version.release();
    let reinstall =
        |name| Action::Reinstall { package: Owner::new(Installer::Pip, name, &release), with_dependencies: true };
    match (installed.name.as_str(), facts.inventory.conda_package("pytorch")) {
        (framework::JAX, _) => Cause::new(
            Code::JaxCpuOnly,
            ": it has no CUDA plugin",
            remedies::install(facts, "jax[cuda12]", &format!("=={release}")),
        ),
        (framework::TORCH, Some(package)) => in_conda(facts, package, builds, usual_cuda),
        (framework::TORCH, None) if facts.host.is_windows() => {
            let folder = usual_cuda.map(|cuda| format!("the cu{} folder of ", cuda.compact())).unwrap_or_default();
            let advice =
                format!("reinstall torch and its companions with --index-url set to {folder}the PyTorch wheel index");
            Cause::new(Code::WindowsDefaultWheel, ": PyPI has only CPU builds for Windows", Action::Advice(advice))
        }
        (framework::TORCH, None) => Cause::new(Code::CpuBuild, "", reinstall("torch")),
        _ => Cause::new(Code::CpuBuild, "", reinstall("tensorflow[and-cuda]")),
    }
}

fn in_conda(facts: &Facts, torch: &InstalledConda, builds: &[&Template], usual_cuda: Option<CudaVersion>) -> Cause {
    let inventory = &facts.inventory;
    let runtime = inventory.conda_package("pytorch-cuda").or(inventory.conda_package("cudatoolkit"));
    let pinned_cuda = runtime.map(|runtime| CudaVersion::of_package(&runtime.version));
    let matched_cuda = pinned_cuda.filter(|cuda| builds.iter().any(|template| template.cuda == Some(*cuda)));

    let cuda_build = format!("pytorch={}=*cuda*", torch.version);
    let runtime_name = if torch.version.is_before(&[1, 13]) { "cudatoolkit" } else { "pytorch-cuda" };
    let wanted_runtime =
        matched_cuda.or(usual_cuda).map_or(runtime_name.into(), |cuda| format!("{runtime_name}={cuda}"));
    let install = Action::InstallFrom {
        channels: vec!["pytorch", "nvidia"],
        requirements: vec![cuda_build.clone(), wanted_runtime],
        cuda: None,
    };

    if inventory.conda_package("cpuonly").is_some() {
        let steps = vec![Action::Uninstall { installer: Installer::Conda, name: "cpuonly".into() }, install];
        return Cause {
            code: Code::CpuonlyLeftover,
            why: ": the `cpuonly` package steers every solve to CPU builds".into(),
            steps,
        };
    }
    if torch.is_from_conda_forge {
        let cuda = usual_cuda.or(Some(CudaVersion::new(12, 9)));
        let install =
            Action::InstallFrom { channels: vec![channel::CONDA_FORGE], requirements: vec![cuda_build], cuda };
        return Cause::new(
            Code::CudaVirtualPackage,
            ": conda-forge gives its CPU build where the solve sees no driver",
            install,
        );
    }
    match runtime.zip(pinned_cuda) {
        Some((runtime, cuda)) if matched_cuda.is_none() && !builds.is_empty() => {
            let built_for = text::join(builds.iter().filter_map(|template| template.cuda), ", ");
            let why = format!(
                ": {} {cuda} was asked for, and this release was built only for CUDA {built_for}",
                runtime.name
            );
            Cause::new(Code::CudaPinUnmatched, why, install)
        }
        _ => Cause::new(Code::CpuFallback, ": nothing made the solver take the CUDA build", install),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{facts::subject::Managed, rules::sample},
        model::finding::Severity,
    };

    fn without_cuda(change: impl FnOnce(&mut Facts)) -> Finding {
        let facts = sample::changed(|facts| {
            sample::framework(facts).has_cuda = Some(false);
            change(facts);
        });
        finding(&facts, facts.inventory.framework.as_ref().unwrap(), &Catalog::built_in()).unwrap()
    }

    #[test]
    fn each_way_to_a_cpu_build_has_its_code() {
        let torch = sample::conda("pytorch", "1.12.1");
        let in_conda = |packages: &[InstalledConda]| without_cuda(|facts| facts.inventory.conda = packages.into()).code;
        assert_eq!(in_conda(&[]), Code::CpuBuild);
        assert_eq!(in_conda(&[torch.clone(), sample::conda("cpuonly", "2.0")]), Code::CpuonlyLeftover);
        assert_eq!(
            in_conda(&[InstalledConda { is_from_conda_forge: true, ..torch.clone() }]),
            Code::CudaVirtualPackage
        );
        assert_eq!(in_conda(&[torch.clone(), sample::conda("cudatoolkit", "11.1.1")]), Code::CudaPinUnmatched);
        assert_eq!(in_conda(&[torch, sample::conda("cudatoolkit", "11.3.1")]), Code::CpuFallback);
        assert_eq!(without_cuda(|facts| facts.host.windows = Some(Default::default())).code, Code::WindowsDefaultWheel);
        assert_eq!(without_cuda(|facts| sample::framework(facts).name = "jax".into()).code, Code::JaxCpuOnly);
    }

    #[test]
    fn one_that_was_asked_for_is_only_a_warning() {
        let finding =
            without_cuda(|facts| facts.subject.managed = Some(Managed { cpu_on_purpose: true, ..Managed::default() }));
        assert_eq!(finding.severity, Severity::Warning);
    }
}
