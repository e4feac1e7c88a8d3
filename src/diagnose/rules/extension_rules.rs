//! The installed extensions that link to torch: built for this torch, loadable, and with code for this GPU.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{all::Facts, from_disk::Extension, probe_run},
        python_output,
        rules::package_rules,
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::{Action, Owner},
        gpu::Arch,
        gpu_code::{GpuCode, MeasuredCode},
    },
    util::{paths, text},
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let mut findings = Vec::new();
    for tree in facts.subject.managed.iter().flat_map(|managed| &managed.stale_editables) {
        let message = format!("{} was last compiled for another torch, CUDA or GPU", tree.display());
        findings.push(Finding::error(CheckId::Import, Code::EditableStale, message).fix(Action::Sync));
    }
    for files in facts.inventory.extensions.chunk_by(|a, b| a.owner == b.owner) {
        let run = facts.package_runs().iter().find(|one| one.package.name == files[0].owner.name);
        // Rebuilding is no remedy for what the table of breakages explains.
        if run.is_some_and(|one| package_rules::known_row(facts, catalog, one).is_some()) {
            continue;
        }
        let cause = other_abi(facts, files).or_else(|| does_not_load(facts, files));
        findings.extend(cause.or_else(|| other_gpu(facts, files)).or_else(|| without_gpu_code(facts, catalog, files)));
    }
    findings
}

fn rebuild(owner: &Owner, arch: Option<Arch>) -> Action {
    if owner.is_conda() {
        return Action::Advice(format!("install the build of {} that was made for this torch and GPU", owner.name));
    }
    Action::BuildFromSource { package: owner.clone(), arch }
}

fn with_gpu_code(files: &[Extension]) -> Vec<&Extension> {
    files.iter().filter(|file| !file.code.is_empty()).collect()
}

fn other_abi(facts: &Facts, files: &[Extension]) -> Option<Finding> {
    let (file, symbol) = files.iter().find_map(|file| Some((file, file.unbound.as_ref()?)))?;
    let message = format!(
        "{} was compiled for another torch or C++ ABI than this torch {}",
        file.owner.name,
        facts.inventory.torch()?.version
    );
    let evidence = format!("{}: undefined symbol {symbol}", file.path.display());
    Some(
        Finding::error(CheckId::Import, Code::ExtensionAbiMismatch, message)
            .evidence(evidence)
            .fix(rebuild(&file.owner, None)),
    )
}

/// Some packages ship variants of which only one is meant to load, so all have to fail.
fn does_not_load(facts: &Facts, files: &[Extension]) -> Option<Finding> {
    let mut essential = with_gpu_code(files);
    if essential.is_empty() {
        essential = files.iter().collect();
    }
    let failures = probe_run::failures_of(&facts.extensions);
    let failure_of = |file: &&Extension| {
        failures.iter().find(|failure| failure.is_about(&file.path) && !python_output::blames_the_driver(failure))
    };
    let failure = *essential.iter().map(failure_of).collect::<Option<Vec<_>>>()?.first()?;
    let Extension { path, owner, .. } = essential.first()?;
    let message = format!("{} of {} does not load", paths::file_name(path), owner.name);
    Some(
        Finding::error(CheckId::Import, Code::ExtensionLoadFailed, message)
            .evidence(&failure.error)
            .fix(rebuild(owner, None)),
    )
}

/// For a package that is known to have CUDA code.
fn without_gpu_code(facts: &Facts, catalog: &Catalog, files: &[Extension]) -> Option<Finding> {
    let owner = &files.first()?.owner;
    let built_here =
        facts.subject.managed.as_ref().filter(|managed| managed.built_with_cuda_sources.contains(&owner.name));
    let fix = match built_here {
        Some(managed) if managed.toolchain.is_none() => Action::AddToolchain,
        Some(_) => Action::advice("its build has a switch of its own for CUDA: set that under `variables:`"),
        None => catalog.makers.of_package(&owner.name).map(|_| rebuild(owner, None))?,
    };
    let is_wanted = facts.inventory.torch()?.cuda.is_some() && facts.variable("FORCE_CUDA") != Some("0");
    // Its GPU code may be in a library of its own, which does not link to torch.
    let own_libraries = facts.inventory.recorded.iter().filter(|file| file.owner.name == owner.name).count();
    let message = format!("{owner} was built without CUDA code, so it works on the CPU alone");
    (is_wanted && own_libraries <= files.len() && with_gpu_code(files).is_empty())
        .then(|| Finding::warning(CheckId::Import, Code::ExtensionCpuOnly, message).fix(fix))
}

fn other_gpu(facts: &Facts, files: &[Extension]) -> Option<Finding> {
    let files = with_gpu_code(files);
    let Extension { owner, code, .. } = files.first()?;
    let gpu = facts
        .gpus()
        .into_iter()
        .find(|gpu| !files.iter().any(|file| MeasuredCode::of_library(&file.code).runs_on(gpu.arch)))?;
    let has = text::join(MeasuredCode::of_library(code).architectures(), " ");
    let mut finding = Finding::error(
        CheckId::Arch,
        Code::ExtensionGpuMismatch,
        format!("{} has no code that runs on {gpu}: it has {has}", owner.name),
    );
    if facts.is_managed() {
        finding = finding.advice(format!("add {} to `gpus:` in cuenv.yaml, or take `gpus:` out, then:", gpu.arch));
    }
    Some(finding.fix(rebuild(owner, Some(gpu.arch))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::{
        facts::{
            from_disk::OwnedFile,
            probe_run::{Ending, Failure, ProbeRun},
            subject::Managed,
        },
        rules::sample,
    };

    fn extension(path: &str, native: u32) -> Extension {
        let OwnedFile { path, owner } = sample::file_of("fast-ops", path);
        Extension { path, owner, unbound: None, code: sample::code(&[native], &[]) }
    }

    #[test]
    fn an_unbound_torch_symbol_means_another_abi() {
        let unbound = Extension { unbound: Some("_ZN3c105ErrorC2E".into()), ..extension("/a.so", 86) };
        assert_eq!(sample::codes(rule, |facts| facts.inventory.extensions.push(unbound)), [Code::ExtensionAbiMismatch]);
    }

    #[test]
    fn one_variant_that_loads_and_suits_the_gpu_is_enough() {
        let failing = |steps: &[&str]| {
            sample::codes(rule, |facts| {
                facts.inventory.extensions = vec![extension("/a.so", 70), extension("/b.so", 80)];
                let failures = steps.iter().map(|step| Failure::new(step, Ending::Raised, "OSError")).collect();
                facts.extensions = Some(ProbeRun { failures, ..ProbeRun::default() });
            })
        };
        assert_eq!(failing(&["/a.so"]), []);
        assert_eq!(failing(&["/a.so", "/b.so"]), [Code::ExtensionLoadFailed]);
    }

    #[test]
    fn one_built_for_another_gpu_is_rebuilt_for_this_one() {
        let finding = sample::only(rule, |facts| facts.inventory.extensions.push(extension("/a.so", 70)));
        assert_eq!(finding.code, Code::ExtensionGpuMismatch);
        assert!(matches!(finding.fixes[0].action, Action::BuildFromSource { arch: Some(Arch(86)), .. }));
    }

    #[test]
    fn one_whose_cuda_sources_gave_no_gpu_code_is_a_warning() {
        let built_with_cuda_sources = |names: &[&str]| {
            sample::codes(rule, |facts| {
                facts.inventory.extensions.push(Extension { code: Default::default(), ..extension("/a.so", 0) });
                let built_with_cuda_sources = names.iter().map(ToString::to_string).collect();
                facts.subject.managed = Some(Managed { built_with_cuda_sources, ..Managed::default() });
            })
        };
        assert_eq!(built_with_cuda_sources(&[]), []);
        assert_eq!(built_with_cuda_sources(&["fast-ops"]), [Code::ExtensionCpuOnly]);
    }

    #[test]
    fn a_stale_editable_needs_a_sync() {
        let finding = sample::only(rule, |facts| {
            facts.subject.managed = Some(Managed { stale_editables: vec!["/src".into()], ..Managed::default() })
        });
        assert_eq!((finding.code, finding.fixes), (Code::EditableStale, vec![Action::Sync.into()]));
    }
}
