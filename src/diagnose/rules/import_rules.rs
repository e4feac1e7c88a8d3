//! `import`: the framework and its companions import and compute on the CPU.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            all::Facts,
            probe_run::{self, Ending, Failure},
        },
        python_output::{self, ComputeSign, Step},
        rules::{build_rules, known_breakages, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::Action,
        framework,
    },
    util::{paths, text},
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for failure in probe_run::failures_of(&facts.import) {
        // torch 2.11 and later say so when they are asked for cuDNN's version.
        if python_output::compute_sign(failure, "") == Some(ComputeSign::GpuTooOld) {
            let finding = Finding::error(CheckId::Arch, Code::GpuTooOld, "a GPU is too old for this torch's cuDNN");
            findings.push(finding.evidence(&failure.error).symptom());
            continue;
        }
        let finding = known_breakages::recognize(facts, CheckId::Import, failure)
            .or_else(|| mismatched_companion(facts, failure, catalog))
            .unwrap_or_else(|| unexplained(facts, failure));
        let is_repeat = findings
            .iter()
            .any(|earlier| earlier.is_error() && (earlier.code == finding.code || earlier.code == Code::Numpy2Abi));
        // Whatever else is wrong with a torch that is not the environment's own follows from that.
        findings.push(finding.symptom_if(is_repeat || build_rules::has_wrong_framework(facts, catalog)));
    }
    findings
}

fn unexplained(facts: &Facts, failure: &Failure) -> Finding {
    let error = |code, verb| {
        Finding::error(CheckId::Import, code, format!("{} {verb}", failure.step))
            .evidence(text::both_ends(&failure.error))
            .evidence(&failure.place)
            .symptom()
    };
    match (failure.ending, python_output::missing_package(failure)) {
        (Ending::Hung, _) => error(Code::ImportHung, "did not finish").fix(remedies::wait_longer(
            facts,
            1800,
            "if the file system is merely slow",
        )),
        (Ending::Crashed, _) => error(Code::ImportCrashed, "crashed Python").fix(remedies::reinstall_framework(facts)),
        (Ending::Raised, Some(package)) => {
            error(Code::ImportFailed, "failed").fix(remedies::install(facts, package, ""))
        }
        (Ending::Raised, None) => error(Code::ImportFailed, "failed").fix(remedies::reinstall_framework(facts)),
    }
}

fn mismatched_companion(facts: &Facts, failure: &Failure, catalog: &Catalog) -> Option<Finding> {
    let Step::Importing(name) = python_output::step(failure) else { return None };
    if !framework::COMPANIONS.contains(&name) {
        return None;
    }
    let torch = facts.inventory.torch()?;
    let installed = facts.inventory.distribution(name).map(|found| found.version.clone()).unwrap_or_default();
    let matching = catalog.builds_of(&torch.release()).into_iter().find_map(|template| template.companion(name));
    let (why, fix) = match matching {
        Some(matching) if matching.series() != installed.series() => (
            format!("that torch goes with {matching}"),
            remedies::install(facts, name, &format!("=={matching}")).into(),
        ),
        _ if python_output::blames_other_torch(failure) => {
            let advice = Action::Advice(format!("install torch and {name} from one source, in one command"));
            ("they were built for different releases or CUDA versions".into(), remedies::repair_or(facts, advice))
        }
        _ => return None,
    };
    let message = format!("{name} {installed} does not match torch {}: {why}", torch.version);
    let evidence = format!("{}: {}", paths::file_name(failure.place.as_ref()), failure.error);
    Some(Finding::error(CheckId::Import, Code::TorchvisionMismatch, message).evidence(evidence).fix(fix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::rules::sample,
        model::fix::{Fix, Installer},
    };

    fn install(name: &str, versions: &str) -> Vec<Fix> {
        vec![Action::Install { installer: Installer::Pip, name: name.into(), versions: versions.into() }.into()]
    }

    #[test]
    fn an_unexplained_failure_is_named_by_how_it_ended() {
        for (ending, code) in [
            (Ending::Raised, Code::ImportFailed),
            (Ending::Crashed, Code::ImportCrashed),
            (Ending::Hung, Code::ImportHung),
        ] {
            let finding = sample::only(rule, |facts| {
                facts.import.as_mut().unwrap().failures.push(Failure::new("import torch", ending, ""))
            });
            assert_eq!((finding.code, finding.is_symptom), (code, true));
        }
    }

    #[test]
    fn a_missing_module_is_installed_by_its_packages_name() {
        let finding = sample::only(rule, |facts| {
            sample::fail_import(facts, "import torch", "ModuleNotFoundError: No module named 'yaml'")
        });
        assert_eq!(finding.fixes, install("pyyaml", ""));
    }

    #[test]
    fn a_companion_of_another_release_is_told_the_one_that_matches() {
        let with_torchvision = |version| {
            sample::only(rule, |facts| {
                facts.inventory.distributions.push(sample::wheel("torchvision", version));
                sample::fail_import(facts, "import torchvision", "AttributeError: something");
            })
        };
        let mismatch = with_torchvision("0.15.2");
        assert_eq!((mismatch.code, mismatch.fixes), (Code::TorchvisionMismatch, install("torchvision", "==0.13.1")));
        assert_eq!(with_torchvision("0.13.1").code, Code::ImportFailed);
    }
}
