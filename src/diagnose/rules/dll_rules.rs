//! Turns "Error loading X.dll or one of its dependencies" into the DLL that is missing or wrong.

use std::path::Path;

use crate::{
    catalog::{libraries, lookup::Catalog},
    diagnose::{
        facts::{all::Facts, probe_run::Ending},
        python_output,
        rules::remedies,
    },
    model::{
        code::Code,
        finding::{CheckId::Libraries, Finding},
        fix::Action,
    },
    util::{binary::loader::Lookup, paths, text},
};

pub fn rule(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    if !facts.host.is_windows() {
        return Vec::new();
    }
    let has_failed = facts
        .loading_failures()
        .any(|failure| failure.ending == Ending::Crashed || python_output::blames_a_dll(failure));
    let mut findings: Vec<_> =
        facts.lookups.iter().filter_map(|(name, lookup)| of_dll(facts, name, lookup, has_failed)).collect();
    // The runtime's several DLLs are one cause, and the likeliest.
    findings.sort_by_key(|finding| finding.code != Code::WinVcRuntime);
    findings.dedup_by(|a, b| a.code == b.code && a.code == Code::WinVcRuntime);
    findings
}

fn of_dll(facts: &Facts, name: &str, lookup: &Lookup, has_failed: bool) -> Option<Finding> {
    // cuDNN loads zlib at the first convolution, long after a clean import.
    if lookup.copies.is_empty() && is_zlib(name) {
        return Some(missing(facts, name, lookup));
    }
    // The search is a model, so it explains a failure and never makes one.
    if !has_failed || libraries::is_driver_library(name) {
        return None;
    }
    let Some((winner, reason)) = lookup.copies.first() else {
        let is_opened_by_tensorflow =
            paths::file_name(&lookup.needed_by).starts_with("_pywrap_tensorflow") && !libraries::is_vc_runtime(name);
        return (!lookup.is_delayed && !is_opened_by_tensorflow).then(|| missing(facts, name, lookup));
    };
    let (importer, function) = lookup.unbound.as_ref()?;
    let evidence = format!("{} needs {function}\nloaded: {} ({reason})", paths::file_name(importer), winner.display());
    Some(wrong_version(facts, name, winner, lookup).evidence(evidence))
}

fn is_zlib(name: &str) -> bool {
    name.eq_ignore_ascii_case("zlibwapi.dll")
}

/// From the library that is loaded first, down to `name`.
fn chain(facts: &Facts, name: &str, lookup: &Lookup) -> String {
    let mut names = vec![name.to_string()];
    let mut next = Some(lookup);
    while let Some(lookup) = next {
        let importer = paths::file_name(&lookup.needed_by);
        if names.contains(&importer) {
            break;
        }
        next = facts.lookups.iter().find(|(known, _)| known.eq_ignore_ascii_case(&importer)).map(|(_, lookup)| lookup);
        names.push(importer);
    }
    text::join(names.iter().rev(), " -> ")
}

fn vc_runtime(facts: &Facts, name: &str, fault: &str) -> Finding {
    let in_conda = facts.inventory.is_conda_prefix().then(|| Action::from_conda_forge("vc14_runtime>=14.40"));
    Finding::error(Libraries, Code::WinVcRuntime, format!("{name}, a part of the Visual C++ runtime, {fault}"))
        .fix_steps(in_conda)
        .fix(Action::run("winget install Microsoft.VCRedist.2015+.x64").why("for the whole machine"))
}

fn missing(facts: &Facts, name: &str, lookup: &Lookup) -> Finding {
    let importer = paths::file_name(&lookup.needed_by);
    let finding = if libraries::is_vc_runtime(name) {
        vc_runtime(facts, name, "is not installed")
    } else if is_zlib(name) {
        let message = format!("{importer} needs zlibwapi.dll, which this cuDNN does not ship, so convolutions fail");
        Finding::error(Libraries, Code::WinZlibwapi, message).fix(Action::from_conda_forge("libzlib-wapi"))
    } else {
        Finding::error(Libraries, Code::WinDllMissing, format!("{name} is missing, and {importer} needs it"))
            .fix(remedies::reinstall(facts, facts.inventory.owner(&lookup.needed_by)))
            .advice("if no package has it, take another release; never take a DLL from a download site")
    };
    finding.evidence(chain(facts, name, lookup))
}

fn wrong_version(facts: &Facts, name: &str, winner: &Path, lookup: &Lookup) -> Finding {
    if libraries::is_vc_runtime(name) {
        return vc_runtime(facts, name, "is too old");
    }
    let folder = winner.parent().unwrap_or(winner).display();
    let message = format!("the {name} that loads, from {folder}, is another version than the one that is needed");
    let losers = lookup.copies.iter().skip(1).map(|(copy, _)| format!("lost:   {}", copy.display()));
    let finding = Finding::error(Libraries, Code::WinDllWrongVersion, message).evidence(text::join(losers, "\n"));
    match facts.inventory.owner(&facts.real(winner)) {
        Some(owner) => finding.fix(remedies::reinstall(facts, Some(owner))),
        None => {
            let advice = format!("move {} away: it was put there by hand, or by another program", winner.display());
            finding.suspect_or(remedies::off_the_path(facts, winner), Action::Advice(advice))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::rules::sample;

    fn on_windows(has_failed: bool, change: impl FnOnce(&mut Facts)) -> Vec<Code> {
        sample::codes(rule, |facts| {
            facts.host.windows = Some(Default::default());
            if has_failed {
                sample::fail_import(
                    facts,
                    "import torch",
                    "OSError: [WinError 126] The specified module could not be found",
                );
            }
            change(facts);
        })
    }

    #[test]
    fn a_missing_dll_explains_a_failure_and_never_makes_one() {
        let lost = |facts: &mut Facts| sample::look_up(facts, "libomp140.dll", &[]);
        assert_eq!(on_windows(false, lost), []);
        assert_eq!(on_windows(true, lost), [Code::WinDllMissing]);
        assert_eq!(on_windows(false, |facts| sample::look_up(facts, "zlibwapi.dll", &[])), [Code::WinZlibwapi]);
    }

    #[test]
    fn the_vc_runtime_is_named_once_and_first() {
        let lost = |facts: &mut Facts| {
            for name in ["asmjit.dll", "msvcp140.dll", "vcruntime140_1.dll"] {
                sample::look_up(facts, name, &[]);
            }
        };
        assert_eq!(on_windows(true, lost), [Code::WinVcRuntime, Code::WinDllMissing]);
    }

    #[test]
    fn a_dll_that_lacks_a_function_is_the_wrong_version() {
        let old = |facts: &mut Facts| {
            sample::look_up(facts, "cudnn64_8.dll", &["/other/cudnn64_8.dll"]);
            facts.lookups.get_mut("cudnn64_8.dll").unwrap().unbound =
                Some(("torch_cuda.dll".into(), "cudnnBackendExecute".into()));
        };
        assert_eq!(on_windows(true, old), [Code::WinDllWrongVersion]);
    }
}
