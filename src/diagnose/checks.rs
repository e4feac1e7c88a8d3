//! The status of each check. One passes only on facts that show it; the lack of an error is not enough.

use serde::Serialize;

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            all::{Compiled, Facts},
            from_deep::Reduced,
            from_disk::InstalledFramework,
            from_packages::PackageRun,
            from_project::Fault,
        },
        origins::{self, Origin},
        rules::gpu_rules,
    },
    discover::python::reach::Need,
    model::{
        error::Result,
        finding::{CheckId, Finding},
        gpu::Gpu,
        gpu_code::GpuCode,
    },
    util::text,
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Pass,
    Fail,
    NotChecked,
    /// Of the checks for CUDA, in an environment that is to have none.
    NotApplicable,
}

#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub id: CheckId,
    pub status: Status,
    pub detail: String,
    /// Where it was not run again, since nothing that it uses has changed: the generation in which it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_generation: Option<u32>,
}

impl Check {
    pub fn new(id: CheckId, status: Status, detail: impl Into<String>) -> Self {
        Self { id, status, detail: detail.into(), from_generation: None }
    }
}

/// What the facts prove, or why they prove nothing.
type Proof = std::result::Result<String, String>;

pub fn of(facts: &Facts, findings: &[Finding]) -> Vec<Check> {
    let findings: Vec<_> = findings.iter().chain(findings.iter().flat_map(|finding| &finding.consequences)).collect();
    let compiles = facts.built_extension.is_some() || facts.subject.toolchain().is_some();
    let mut ids = CheckId::ALWAYS.to_vec();
    // Facts that an earlier release saved know nothing of packages.
    if facts.packages.is_none() {
        ids.retain(|id| *id != CheckId::Packages);
    }
    if facts.project.is_some() {
        ids.push(CheckId::Project);
    }
    ids.sort();
    if facts.deep.is_some() {
        ids.extend([CheckId::Compile, CheckId::Collectives]);
    }
    if compiles {
        ids.push(CheckId::Toolchain);
    }
    let mut checks = Vec::new();
    for id in ids {
        let (status, detail) = match findings.iter().find(|finding| finding.check == id && finding.is_error()) {
            Some(error) => (Status::Fail, error.message.clone()),
            None if facts.subject.is_without_cuda() && id.is_about_cuda() => {
                (Status::NotApplicable, "this environment is without CUDA, as asked".into())
            }
            None => match proof(facts, id, &findings, &checks) {
                Ok(proof) => (Status::Pass, proof),
                Err(reason) => (Status::NotChecked, reason),
            },
        };
        let from_generation = if status == Status::Pass { earlier_generation(facts, id) } else { None };
        checks.push(Check { id, status, detail, from_generation });
    }
    checks
}

/// `packages` has one only if no package was tried again; its detail tells of each.
fn earlier_generation(facts: &Facts, id: CheckId) -> Option<u32> {
    match id {
        CheckId::Libraries => facts.libraries.as_ref()?.from_generation,
        CheckId::Import => facts.import.as_ref()?.from_generation,
        CheckId::Packages => facts.package_runs().iter().map(PackageRun::earlier_generation).min()?,
        CheckId::Compute => facts.compute.as_ref()?.from_generation,
        _ => None,
    }
}

/// One GPU's own result, by its number.
pub fn of_gpu(facts: &Facts, catalog: &Catalog, gpu: usize) -> Status {
    let kernel = facts.driver.facts.kernels.iter().find(|run| run.index == gpu);
    if kernel.is_some_and(|run| !run.is_right())
        || facts.has_failed_on(gpu)
        || gpu_rules::lacks_code_for(facts, catalog, gpu)
    {
        Status::Fail
    } else if kernel.is_some() && (facts.inventory.framework.is_none() || facts.has_computed_on(gpu)) {
        Status::Pass
    } else {
        Status::NotChecked
    }
}

/// The ids of those with this status.
pub fn with_status(checks: &[Check], status: Status) -> Vec<CheckId> {
    checks.iter().filter(|check| check.status == status).map(|check| check.id).collect()
}

fn proof(facts: &Facts, id: CheckId, findings: &[&Finding], earlier: &[Check]) -> Proof {
    if facts.subject.is_purged() {
        let has_moved = facts.subject.moved_from().is_some();
        let reason = if has_moved { "the environment has moved" } else { "the environment has lost its files" };
        return Err(reason.into());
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
        CheckId::Packages => packages(facts),
        CheckId::Project => project(facts),
        CheckId::Driver => {
            Ok(facts.driver.facts.driver().map_or("the driver starts".into(), |driver| driver.to_string()))
        }
        CheckId::Arch => arch(facts),
        CheckId::Kernel => kernel(facts),
        CheckId::Compute => compute(facts, earlier),
        CheckId::Compile => compile(facts),
        CheckId::Collectives => collectives(facts),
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
    if facts.subject.is_without_cuda() {
        return Ok(format!("{} {}, for the CPU", framework.name, framework.version));
    }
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
    if parts.is_empty() { Err("no CUDA library was found to load".into()) } else { Ok(parts.join("; ")) }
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
    let devices = if import.computes_on_mps { "the CPU and on MPS" } else { "the CPU" };
    Ok(format!("{}; computes on {devices}; {numpy}{}", modules.join(", "), extensions.unwrap_or_default()))
}

fn packages(facts: &Facts) -> Proof {
    if facts.subject.python.is_some() && !facts.layout.failures.is_empty() {
        return Err("Python does not start".into());
    }
    if facts.inventory.framework.is_some() && facts.imported().is_none() {
        return Err("`import` failed".into());
    }
    let names = |has: fn(&PackageRun) -> bool| {
        text::some_of(facts.package_runs().iter().filter(|one| has(one)).map(|one| &one.package.name))
    };
    let groups = [
        ("imported", names(|one| one.run.facts.is_usable && one.run.from_generation.is_none())),
        ("imported earlier", names(|one| one.run.facts.is_usable && one.run.from_generation.is_some())),
        ("ran on the GPU", names(|one| one.works_on_gpu() && one.earlier_generation().is_none())),
        ("ran on the GPU earlier", names(|one| one.works_on_gpu() && one.earlier_generation().is_some())),
        ("not run on a GPU", names(|one| one.uses_gpu && one.run.facts.is_usable && !one.works_on_gpu())),
        ("not imported", names(|one| !one.run.facts.is_usable)),
    ];
    let parts = groups.iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {names}"));
    match text::join(parts, "; ") {
        detail if detail.is_empty() => Ok("no other Python package is listed".into()),
        detail if facts.package_runs().iter().all(|one| one.run.facts.is_usable) => Ok(detail),
        detail => Err(detail),
    }
}

fn project(facts: &Facts) -> Proof {
    let run = facts.project.as_ref().ok_or("there are no entry points")?;
    let found = run.found.ok_or("Python or the framework does not start")?;
    let is_needed = |fault: &Fault| fault.reference.as_ref().is_none_or(|reference| reference.need == Need::Required);
    let start =
        if run.entries.len() <= 2 { run.entries.join(" and ") } else { text::count(run.entries.len(), "entry point") };
    let reached = format!("{} reached from {start}", text::count(run.wanted, "name"));
    if run.faults.iter().any(is_needed) {
        return Err(format!("only {found} of the {reached} could be looked for here"));
    }
    let names =
        if found == run.wanted { format!("found the {reached}") } else { format!("found {found} of the {reached}") };
    let parts = (!run.entries.is_empty()).then_some(names).into_iter();
    Ok(text::join(parts.chain(run.command.iter().map(|command| format!("`{command}` succeeded"))), "; "))
}

fn arch(facts: &Facts) -> Proof {
    if facts.inventory.code.is_empty() {
        return Err("no GPU code was found to read".into());
    }
    let gpus = facts.gpus();
    let names = text::join(text::unique(gpus.iter().map(Gpu::to_string)), ", ");
    if gpus.iter().all(|gpu| facts.gpu_code().runs_natively_on(gpu.arch)) {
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
    let matched = format!("{operations} match the CPU on {devices}");
    match (0..facts.gpus().len()).find(|gpu| !facts.has_computed_on(*gpu)) {
        Some(gpu) => Err(format!("{matched}; nothing ran on GPU {gpu}")),
        None => Ok(matched),
    }
}

const NEEDS_TORCH: &str = "it takes a working torch, on Linux";

fn compile(facts: &Facts) -> Proof {
    let found = &facts.deep.as_ref().and_then(|deep| deep.compiler.as_ref()).ok_or(NEEDS_TORCH)?.facts;
    if !found.has_compile {
        return Err("this torch has no torch.compile".into());
    }
    let first = found.computed.first().ok_or("a C compiler and Python.h are there, but no GPU to compile for")?;
    let operations = text::join(found.computed.iter().map(|one| &one.operation), " and ");
    Ok(format!("{operations} gave the CPU's result on {}", first.device))
}

fn collectives(facts: &Facts) -> Proof {
    let deep = facts.deep.as_ref().filter(|deep| deep.compiler.is_some()).ok_or(NEEDS_TORCH)?;
    let runs = [(deep.within_node.first(), "GPU"), (deep.across_nodes.as_ref(), "node")];
    let done: Vec<_> = runs.into_iter().filter_map(|(run, kind)| Some((run?.facts.reduced.as_ref()?, kind))).collect();
    let describe = |(reduced, kind): &(&Reduced, &str)| {
        let speed = format!(" at {}/s", text::bytes(reduced.bytes_per_second as u64));
        let speed = if reduced.ranks > 1 { speed.as_str() } else { "" };
        format!("{} all-reduce across {}{speed}", reduced.backend, text::count(reduced.ranks, kind))
    };
    match text::join(done.iter().map(describe), "; ") {
        detail if detail.is_empty() => Err("torch has no GPU to run NCCL on".into()),
        detail if done.iter().all(|(reduced, _)| reduced.is_on_gpus()) => Ok(detail),
        detail => Err(format!("{detail}; NCCL was not tried, since some rank cannot use it")),
    }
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
        assert_eq!(unchecked(|facts| facts.import = None), [Import, Packages]);
        assert_eq!(unchecked(|facts| facts.libraries = None), [Libraries]);
        assert_eq!(unchecked(|facts| facts.compute = Some(Default::default())), [Compute]);
    }
}
