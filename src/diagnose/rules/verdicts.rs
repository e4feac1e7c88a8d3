//! Applies every rule, and puts each symptom under the cause that explains it.

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    diagnose::{
        facts::{all::Facts, from_disk::InstalledFramework, subject::Managed},
        rules::{
            build_rules, compiler_rules, compute_rules, deep_rules, driver_rules, extension_rules, gpu_rules,
            hardware_rules, import_rules, library_rules, package_rules, probe_rules, project_rules, windows_rules,
            wsl_rules,
        },
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::Action,
    },
};

pub type Rule = fn(&Facts, &Catalog) -> Vec<Finding>;

/// Among findings that are otherwise equal, those of an earlier rule come first.
const RULES: &[Rule] = &[
    build_rules::rule,
    build_rules::shared_edits,
    windows_rules::rule,
    wsl_rules::rule,
    library_rules::rule,
    import_rules::rule,
    extension_rules::rule,
    package_rules::rule,
    project_rules::rule,
    driver_rules::rule,
    hardware_rules::rule,
    gpu_rules::arch,
    gpu_rules::kernel,
    compute_rules::rule,
    deep_rules::rule,
    compiler_rules::rule,
    probe_rules::rule,
];

/// Root causes first, each holding the symptoms that it explains.
pub fn findings(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    // Whatever else is found follows from it.
    if let Some(from) = facts.subject.moved_from() {
        let message = format!("the environment was built at {}, and has been moved since", from.display());
        return vec![Finding::error(CheckId::Build, Code::EnvironmentMoved, message).fix(Action::Repair)];
    }
    if facts.subject.is_purged() {
        let message = "many of the environment's files are gone, as happens when a scratch folder is purged";
        return vec![Finding::error(CheckId::Build, Code::EnvironmentPurged, message).fix(Action::Repair)];
    }
    let applies = |finding: &Finding| !(facts.subject.is_without_cuda() && finding.check.is_about_cuda());
    let all = RULES.iter().flat_map(|rule| rule(facts, catalog)).filter(applies).collect();
    let mut causes = with_symptoms_folded(with_other_templates(all, facts, catalog));
    causes.sort_by_key(|finding| {
        (finding.severity, matches!(finding.code, Code::NoGpu | Code::ContainerWithoutGpu), finding.check)
    });
    if let Some(first) = causes.first_mut() {
        offer_next_route(first, facts);
    }
    causes
}

fn with_other_templates(findings: Vec<Finding>, facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let concerns_gpu =
        facts.driver.facts.cuda.is_some() && findings.iter().any(|finding| finding.check >= CheckId::Driver);
    if !concerns_gpu {
        return findings;
    }
    let Some(runtime) = facts.runtime() else { return findings };
    let fit = Fit { catalog, machine: &facts.machine(), platform: facts.platform() };
    let alternatives =
        fit.alternatives(facts.inventory.framework.as_ref().map(InstalledFramework::release).as_ref(), runtime);
    // Another build of the framework does nothing for another package's code.
    let offer =
        |finding: Finding| if finding.check == CheckId::Packages { finding } else { fit.offer(finding, &alternatives) };
    findings.into_iter().map(offer).collect()
}

/// Nothing about the GPU explains a broken import or compiler, nor the reverse.
fn can_explain(cause: &Finding, symptom: &Finding) -> bool {
    let topic = |finding: &Finding| (finding.check.needs_gpu(), finding.check == CheckId::Toolchain);
    if symptom.check == CheckId::Project {
        return cause.is_error() && cause.check == CheckId::Packages;
    }
    // These run only once the rest has passed, or are about one package or one missing card.
    let stands_alone =
        matches!(cause.check, CheckId::Packages | CheckId::Project | CheckId::Compile | CheckId::Collectives)
            || cause.code == Code::GpuMissing;
    cause.is_error() && !stands_alone && topic(cause) == topic(symptom)
}

fn with_symptoms_folded(all: Vec<Finding>) -> Vec<Finding> {
    let (symptoms, mut causes): (Vec<_>, Vec<_>) = all.into_iter().partition(|finding| finding.is_symptom);
    for symptom in symptoms {
        match causes.iter_mut().find(|cause| can_explain(cause, &symptom)) {
            Some(cause) => cause.consequences.push(symptom),
            None => causes.push(symptom),
        }
    }
    causes
}

/// Only for an error that may lie in the framework's own packages.
fn offer_next_route(finding: &mut Finding, facts: &Facts) {
    let Some(Managed { template: Some(template), next_route: Some(route), .. }) = &facts.subject.managed else {
        return;
    };
    let is_about_an_extension =
        matches!(finding.code, Code::ExtensionAbiMismatch | Code::ExtensionLoadFailed | Code::EditableStale);
    if finding.is_error() && finding.check <= CheckId::Import && finding.suspect.is_none() && !is_about_an_extension {
        finding.fixes.push(Action::advice("or, if that does not help, try the next route:").into());
        finding.fixes.push(Action::UseRoute { template: template.clone(), route: *route }.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{facts::probe_run::ProbeRun, rules::sample},
        model::gpu::Arch,
        util::binary::image::Damage,
    };

    #[test]
    fn a_healthy_environment_has_no_findings() {
        assert_eq!(sample::codes(findings, |_| {}), []);
    }

    #[test]
    fn a_purge_is_the_only_finding() {
        let purged = |facts: &mut Facts| {
            facts.subject.managed = Some(Managed { is_purged: true, ..Managed::default() });
            facts.driver = ProbeRun::default();
        };
        assert_eq!(sample::codes(findings, purged), [Code::EnvironmentPurged]);
        let moved = |facts: &mut Facts| {
            facts.subject.managed = Some(Managed { moved_from: Some("/old".into()), ..Managed::default() });
        };
        assert_eq!(sample::codes(findings, moved), [Code::EnvironmentMoved]);
    }

    #[test]
    fn a_symptom_goes_under_a_cause_of_its_own_kind() {
        let found = sample::findings(findings, |facts| {
            sample::fail_import(facts, "import torch", "OSError: file too short");
            facts.inventory.cuda_libraries[0].binary = Err(Damage::Headers);
            facts.driver.facts.gpus[0].gpu.arch = Arch(120);
        });
        assert_eq!(
            found.iter().map(|finding| &finding.code).collect::<Vec<_>>(),
            [&Code::TruncatedDownload, &Code::GpuTooNew]
        );
        assert_eq!(found[0].consequences[0].code, Code::ImportFailed);
        let Action::UseTemplate(name) = &found[1].fixes[0].action else { panic!("{:?}", found[1].fixes) };
        assert_eq!(name.as_str(), "torch-2.7-cu128");
    }
}
