//! Facts that are missing because a probe's answer, or a folder of the system's, could not be read.

use crate::{
    catalog::lookup::Catalog,
    diagnose::facts::all::Facts,
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::Action,
    },
    util::text,
};

pub fn rule(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    let answers = [
        (CheckId::Build, "layout", Some(&facts.layout.malformed)),
        (CheckId::Libraries, "libraries", facts.libraries.as_ref().map(|run| &run.malformed)),
        (CheckId::Import, "import", facts.import.as_ref().map(|run| &run.malformed)),
        (CheckId::Import, "extensions", facts.extensions.as_ref().map(|run| &run.malformed)),
        (CheckId::Driver, "driver", Some(&facts.driver.malformed)),
        (CheckId::Compute, "compute", facts.compute.as_ref().map(|run| &run.malformed)),
        (CheckId::Toolchain, "extension build", facts.built_extension.as_ref().map(|run| &run.malformed)),
    ];
    let of_packages = facts.package_runs().iter().map(|one| (CheckId::Packages, "package", Some(&one.run.malformed)));
    let mut findings = Vec::new();
    for (check, probe, malformed) in answers.into_iter().chain(of_packages) {
        let Some(malformed) = malformed.filter(|fields| !fields.is_empty()) else { continue };
        let message = format!(
            "{} in the answer of the {probe} probe could not be read; the rest was used",
            text::count(malformed.len(), "field")
        );
        let finding = Finding::warning(check, Code::ProbeIncomplete, message).evidence(malformed.join("\n"));
        findings.push(finding.advice("please report this, with the file that `cuenv doctor --facts FILE` writes"));
    }
    let unreadable = &facts.inventory.unreadable;
    if !unreadable.is_empty() {
        let message = format!("{} of installed packages cannot be read", text::count(unreadable.len(), "file"));
        let finding = Finding::warning(CheckId::Build, Code::ProbeIncomplete, message).evidence(unreadable.join("\n"));
        findings.push(finding.advice("have their owner make them readable"));
    }
    if let Some(error) = &facts.host.cards_error
        && facts.gpus().is_empty()
    {
        let message = "the machine's PCI devices cannot be listed, so it may have a GPU that the driver does not show";
        findings.push(
            Finding::warning(CheckId::Driver, Code::ProbeIncomplete, message)
                .evidence(error)
                .fix(Action::run("nvidia-smi")),
        );
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::rules::sample;

    #[test]
    fn a_malformed_field_is_reported_under_its_probes_check() {
        let finding = sample::only(rule, |facts| facts.driver.malformed.push("cuda: invalid type".into()));
        assert_eq!(
            (finding.code, finding.check, finding.evidence),
            (Code::ProbeIncomplete, CheckId::Driver, vec!["cuda: invalid type".to_string()])
        );
    }

    #[test]
    fn an_unreadable_pci_bus_matters_only_where_no_gpu_was_found() {
        let closed = |facts: &mut Facts| facts.host.cards_error = Some("Permission denied".into());
        assert_eq!(sample::codes(rule, closed), []);
        assert_eq!(
            sample::codes(rule, |facts| {
                closed(facts);
                facts.driver.facts.gpus.clear();
            }),
            [Code::ProbeIncomplete]
        );
    }
}
