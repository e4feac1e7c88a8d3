//! The status of each check. One passes only on facts that show it; the lack of an error is not enough.

use serde::Serialize;

use crate::{
    catalog::fit::{self, Coverage},
    diagnose::{
        facts::{
            all::{Compiled, Facts},
            from_disk::InstalledFramework,
        },
        origins::{self, Origin},
    },
    model::{
        error::Result,
        finding::{CheckId, Finding},
        gpu::Gpu,
    },
    util::text,
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Pass,
    Fail,
    NotChecked,
}

#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub id: CheckId,
    pub status: Status,
    pub detail: String,
}

/// What the facts prove, or why they prove nothing.
type Proof = std::result::Result<String, String>;

pub fn of(facts: &Facts, findings: &[Finding]) -> Vec<Check> {
    let findings: Vec<_> = findings.iter().chain(findings.iter().flat_map(|finding| &finding.consequences)).collect();
    let compiles = facts.built_extension.is_some() || facts.subject.toolchain().is_some();
    let mut checks = Vec::new();
    for id in CheckId::ALWAYS.into_iter().chain(compiles.then_some(CheckId::Toolchain)) {
        let (status, detail) = match findings.iter().find(|finding| finding.check == id && finding.is_error()) {
            Some(error) => (Status::Fail, error.message.clone()),
            None => match proof(facts, id, &findings, &checks) {
                Ok(proof) => (Status::Pass, proof),
                Err(reason) => (Status::NotChecked, reason),
            },
        };
        checks.push(Check { id, status, detail });
    }
    checks
}

/// The ids of those with this status.
pub fn with_status(checks: &[Check], status: Status) -> Vec<CheckId> {
    checks.iter().filter(|check| check.status == status).map(|check| check.id).collect()
}

fn proof(facts: &Facts, id: CheckId, findings: &[&Finding], earlier: &[Check]) -> Proof {
    if facts.subject.is_purged() {
        return Err(if facts.subject.moved_from().is_some() {
            "the environment has moved"
        } else {
            "the environment has lost its files"
        }
        .into());
    }
    if id.needs_gpu() && facts.gpus().is_empty() {
        return Err(match findings.iter().find(|finding| finding.check == CheckId::Driver) {
            Some(reason) if id == CheckId::Driver => reason.message.clone(),
            _ => "no GPU can be used here".into(),
        });
    }
    match id {
        CheckId::Build => build(facts),
        CheckId::Libraries => libraries(facts),
        CheckId::Import => import(facts),
        CheckId::Driver => {
            Ok(facts.driver.facts.driver().map_or("the driver starts".into(), |driver| driver.to_string()))
        }
        CheckId::Arch => arch(facts),
        CheckId::Kernel => kernel(facts),
        CheckId::Compute => compute(facts, earlier),
        CheckId::Toolchain => toolchain(facts),
    }
}

fn framework(facts: &Facts) -> Result<&InstalledFramework, &'static str> {
    let reason = if facts.layout.failures.is_empty() {
        "no torch, TensorFlow or JAX is installed"
    } else {
        "Python does not start"
    };
    facts.inventory.framework.as_ref().ok_or(reason)
}

fn build(facts: &Facts) -> Proof {
    let framework = framework(facts)?;
    let has_cuda = framework.has_cuda.unwrap_or(facts.imported().is_some());
    let built_for = framework.cuda.filter(|_| has_cuda).ok_or("not known to be a CUDA build")?;
    let runs_on =
        facts.runtime().filter(|runtime| *runtime != built_for).map(|runtime| format!(", running on {runtime}"));
    Ok(format!("{} {}, built for CUDA {built_for}{}", framework.name, framework.version, runs_on.unwrap_or_default()))
}

fn libraries(facts: &Facts) -> Proof {
    let run = facts.libraries.as_ref().ok_or("there is no working Python to load them with")?;
    if !run.malformed.is_empty() && run.facts.loaded.is_empty() {
        return Err("the probe's answer could not be read".into());
    }
    let loaded = run.facts.loaded.len();
    let skipped = facts.inventory.cuda_libraries.len().saturating_sub(loaded);
    let inside =
        origins::libraries(facts).into_iter().filter(|library| library.origin == Origin::Static && library.live);
    let inside = text::join(inside.map(|library| library.name), ", ");

    let mut parts = Vec::new();
    if loaded > 0 {
        parts.push(format!("{} loaded from the environment", text::count(loaded, "CUDA library")));
    }
    if !inside.is_empty() {
        parts.push(format!("{inside} linked statically"));
    }
    if loaded > 0 && skipped > 0 {
        parts.push(format!("{skipped} more need the driver, and were not checked"));
    }
    if parts.is_empty() { Err("the environment holds no CUDA libraries".into()) } else { Ok(parts.join("; ")) }
}

fn import(facts: &Facts) -> Proof {
    let mut modules = vec![framework(facts)?.name.clone()];
    let import = facts.imported().ok_or("the import was not tried")?;
    modules.extend(
        import.companions.iter().map(|companion| format!("{} {}", companion.name, companion.version).trim_end().into()),
    );
    let numpy =
        import.numpy.as_ref().map_or("NumPy is not installed".into(), |numpy| format!("NumPy {numpy} round-trips"));
    let extensions =
        facts.extensions.as_ref().map(|run| format!("; {} loaded", text::count(run.facts.loaded.len(), "extension")));
    Ok(format!("{}; computes on the CPU; {numpy}{}", modules.join(", "), extensions.unwrap_or_default()))
}

fn arch(facts: &Facts) -> Proof {
    if facts.inventory.code.is_empty() {
        return Err("no GPU code was found to read".into());
    }
    let gpus = facts.gpus();
    let names = text::join(text::unique(gpus.iter().map(Gpu::to_string)), ", ");
    if gpus.iter().all(|gpu| fit::coverage(&facts.gpu_code(), facts.runtime(), gpu.arch) == Coverage::Native) {
        Ok(format!("native code for {names}"))
    } else {
        Ok(format!("code that the driver can compile for {names}"))
    }
}

fn kernel(facts: &Facts) -> Proof {
    let driver = &facts.driver.facts;
    if driver.kernels.len() != driver.gpus.len() {
        return Err("no kernel was launched".into());
    }
    Ok(format!("a PTX kernel gave the right result on {}", text::count(driver.kernels.len(), "GPU")))
}

fn compute(facts: &Facts, earlier: &[Check]) -> Proof {
    framework(facts)?;
    let Some(run) = &facts.compute else {
        return Err(with_status(earlier, Status::Fail)
            .first()
            .map_or("it was not run".into(), |failed| format!("`{failed}` failed")));
    };
    let computed = &run.facts.computed;
    if computed.is_empty() {
        return Err("the probe's answer could not be read".into());
    }
    let operations = text::join(text::unique(computed.iter().map(|one| &one.operation)), ", ");
    let devices = text::join(text::unique(computed.iter().map(|one| &one.device)), ", ");
    Ok(format!("{operations} match the CPU on {devices}"))
}

fn toolchain(facts: &Facts) -> Proof {
    let program = match &facts.compiled {
        Some(Compiled::Ran { architectures, .. }) => Some((architectures, "it ran on the GPU")),
        Some(Compiled::NotRun { architectures }) => Some((architectures, "it was not run, with no such GPU here")),
        Some(Compiled::Failed { .. }) | None => None,
    };
    let mut parts = Vec::new();
    if let (Some((architectures, outcome)), Some(nvcc)) = (program, &facts.nvcc) {
        parts.push(format!(
            "nvcc {} compiled a kernel for {}; {outcome}",
            nvcc.version,
            text::join(architectures, " ")
        ));
    }
    if let Some(run) = &facts.built_extension
        && !run.facts.computed.is_empty()
    {
        let devices = text::join(run.facts.computed.iter().map(|one| &one.device), " and ");
        parts.push(format!("a torch extension built, imported and ran on {devices}"));
    }
    if parts.is_empty() { Err("nothing was compiled".into()) } else { Ok(parts.join("; ")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::rules::sample;

    fn unchecked(change: impl FnOnce(&mut Facts)) -> Vec<CheckId> {
        with_status(&of(&sample::changed(change), &[]), Status::NotChecked)
    }

    #[test]
    fn a_check_needs_facts_to_pass_and_not_just_no_error() {
        use CheckId::*;
        assert_eq!(unchecked(|_| {}), []);
        assert_eq!(unchecked(|facts| facts.driver.facts.gpus.clear()), [Driver, Arch, Kernel, Compute]);
        assert_eq!(unchecked(|facts| facts.driver.facts.kernels.clear()), [Kernel]);
        assert_eq!(unchecked(|facts| facts.inventory.code = Default::default()), [Arch]);
        assert_eq!(unchecked(|facts| facts.import = None), [Import]);
        assert_eq!(unchecked(|facts| facts.libraries = None), [Libraries]);
        assert_eq!(unchecked(|facts| facts.compute = Some(Default::default())), [Compute]);
    }
}
