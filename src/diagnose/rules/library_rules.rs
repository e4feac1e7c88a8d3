//! `libraries`: each CUDA library is intact, loads, and comes from inside the environment.

use std::path::{Path, PathBuf};

use crate::{
    catalog::{libraries, lookup::Catalog},
    diagnose::{
        facts::{
            all::Facts,
            from_disk::{InstalledFramework, OwnedFile},
            probe_run::{self, Failure},
        },
        origins::{self, Origin, UsedLibrary},
        python_output,
        rules::{dll_rules, known_breakages, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId::Libraries, Finding},
        fix::{Action, Installer, Owner},
        framework,
    },
    util::{
        binary::{image::Damage, library_name},
        paths, text,
    },
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let mut findings = [damaged(facts), missing(facts), dll_rules::rule(facts, catalog), shadowed(facts)].concat();
    findings.extend(overwritten(facts));
    let is_explained = findings.iter().any(Finding::is_error);
    findings.extend(not_found(facts, catalog).map(|finding| finding.symptom_if(is_explained)));
    for failure in probe_run::failures_of(&facts.libraries) {
        let is_explained =
            findings.iter().any(Finding::is_error) || python_output::paging_file_line(&failure.error).is_some();
        findings.extend(load_failure(facts, failure).map(|finding| finding.symptom_if(is_explained)));
    }
    findings
}

fn load_failure(facts: &Facts, failure: &Failure) -> Option<Finding> {
    // With a driver that is itself at fault, so is every library that links to it.
    let needs_driver =
        facts.inventory.cuda_libraries.iter().any(|library| failure.is_about(&library.path) && library.needs_driver());
    if needs_driver && facts.gpus().is_empty() {
        return None;
    }
    let path = Path::new(&failure.step);
    Some(known_breakages::recognize(facts, Libraries, failure).unwrap_or_else(|| {
        let finding =
            Finding::error(Libraries, Code::LibraryLoadFailed, format!("{} does not load", paths::file_name(path)));
        finding.evidence(&failure.error).fix(remedies::reinstall(facts, facts.inventory.owner(path)))
    }))
}

fn damaged(facts: &Facts) -> Vec<Finding> {
    let inventory = &facts.inventory;
    let unreadable = inventory.libraries().filter_map(|library| Some((&library.path, library.binary.as_ref().err()?)));
    let finding = |(path, damage): (&PathBuf, &Damage)| {
        let code = if damage.is_truncation() { Code::TruncatedDownload } else { Code::LibraryDamaged };
        let finding = Finding::error(Libraries, code, format!("{} is damaged: {damage}", paths::file_name(path)));
        finding.evidence(path.display()).fix(remedies::reinstall(facts, inventory.owner(path)))
    };
    unreadable.chain(inventory.code_errors.iter().map(|(path, damage)| (path, damage))).map(finding).collect()
}

fn is_nvidia_wheel(owner: &Owner) -> bool {
    owner.name.starts_with("nvidia-")
}

fn missing(facts: &Facts) -> Vec<Finding> {
    let finding = |gone: &[OwnedFile]| {
        let owner = &gone[0].owner;
        let names = text::join(gone.iter().take(3).map(|file| paths::file_name(&file.path)), ", ");
        let finding = if is_nvidia_wheel(owner) && facts.inventory.emptied_wheels.contains(&owner.name) {
            let why = "as happens when a wheel for another CUDA that shared them is removed";
            Finding::error(
                Libraries,
                Code::CudaWheelsOverwrite,
                format!("{} has lost its files ({names}), {why}", owner.name),
            )
        } else {
            Finding::error(Libraries, Code::LibraryMissing, format!("{names} of {owner} is missing"))
        };
        finding.evidence(gone[0].path.display()).fix(remedies::reinstall(facts, Some(owner)))
    };
    facts.inventory.missing.chunk_by(|a, b| a.owner == b.owner).map(finding).collect()
}

fn overwritten(facts: &Facts) -> Option<Finding> {
    let matters =
        |file: &&OwnedFile| is_nvidia_wheel(&file.owner) && libraries::is_guarded(&paths::file_name(&file.path));
    let files: Vec<_> = facts.inventory.recorded.iter().filter(matters).collect();
    let rival_of = |file: &OwnedFile| files.iter().find(|other| other.path == file.path && other.owner != file.owner);
    let (file, rival) = files.iter().find_map(|file| Some((file, rival_of(file)?)))?;
    let suffix = facts.runtime().map(|cuda| format!("-cu{}", cuda.major())).unwrap_or_default();
    let (right, wrong) =
        if rival.owner.name.ends_with(&suffix) { (&rival.owner, &file.owner) } else { (&file.owner, &rival.owner) };

    let message = format!(
        "{} and {} both own {}, so it may be the one for the wrong CUDA",
        file.owner.name,
        rival.owner.name,
        paths::file_name(&file.path)
    );
    let finding = Finding::warning(Libraries, Code::CudaWheelsOverwrite, message);
    let uninstall = Action::Uninstall { installer: Installer::Pip, name: wrong.name.clone() };
    Some(if facts.is_managed() {
        finding.fix(uninstall.why("or whatever needs it"))
    } else {
        finding.fix(uninstall).fix(remedies::reinstall(facts, Some(right)))
    })
}

fn shadowed(facts: &Facts) -> Vec<Finding> {
    let foreign = origins::libraries(facts).into_iter().filter(|library| library.origin == Origin::System);
    let mut all: Vec<_> = foreign.filter_map(|library| shadowing(facts, &library)).collect();
    // One folder usually shadows many libraries, and the named ones are those that people search for.
    all.sort_by_key(|finding| finding.code == Code::LibraryShadowed);
    let mut findings: Vec<Finding> = Vec::new();
    for finding in all {
        let has_same_fix = findings.iter().any(|earlier| earlier.fixes == finding.fixes);
        findings.push(finding.symptom_if(has_same_fix));
    }
    findings
}

fn shadowing(facts: &Facts, library: &UsedLibrary) -> Option<Finding> {
    let own = &facts.inventory.cuda_libraries.iter().find(|own| library.losers.contains(&own.path))?.path;
    let code = match library.name.as_str() {
        name if name.starts_with("cudnn") => Code::CudnnShadowed,
        "cublas" | "cublasLt" => Code::CublasShadowed,
        "nvJitLink" => Code::NvjitlinkMismatch,
        _ => Code::LibraryShadowed,
    };
    let version = library.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let reason = library.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let fix = if facts.host.is_windows() {
        Action::Advice(format!("move {} away: Windows finds it first", library.path.display()))
    } else {
        let folder = text::shell_word(own.parent().unwrap_or(own));
        Action::Run(format!("export LD_LIBRARY_PATH={folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"))
    };
    let finding = Finding::error(
        Libraries,
        code,
        format!("a foreign {}{version} is loaded in place of the environment's own", library.name),
    );
    let evidence = format!("loaded: {}{reason}\nown:    {}", library.path.display(), own.display());
    Some(finding.evidence(evidence).suspect_or(remedies::off_the_path(facts, &library.found_at), fix))
}

/// Libraries that the framework asks for and that no search finds.
fn not_found(facts: &Facts, catalog: &Catalog) -> Option<Finding> {
    let inventory = &facts.inventory;
    let installed = inventory.framework.as_ref()?;
    // Both frameworks fall back on NVIDIA's wheels by themselves.
    let is_in_wheel = |name: &str| {
        inventory
            .cuda_libraries
            .iter()
            .any(|library| library.soname() == name && library.path.iter().any(|part| part == "nvidia"))
    };
    let lost = facts
        .lookups
        .iter()
        .filter(|(name, lookup)| lookup.copies.is_empty() && libraries::is_guarded(name) && !is_in_wheel(name));
    let names: Vec<_> = lost.map(|(name, _)| name.as_str()).collect();
    if names.is_empty() {
        return None;
    }
    if installed.name == framework::TENSORFLOW && !facts.imports_without_cuda() {
        return not_found_by_tensorflow(facts, installed, &names, catalog);
    }
    // An import that works outranks this model of the search, and Windows has a rule of its own.
    if facts.imported().is_some() || facts.host.is_windows() {
        return None;
    }

    let list = names.join(", ");
    let is_wheel = inventory.distribution("torch").is_some() && inventory.conda_package("pytorch").is_none();
    if is_wheel && names.iter().all(|name| libraries::cuda_name(name).is_some()) {
        let install = Action::Install {
            installer: Installer::Pip,
            name: "torch".into(),
            versions: format!("=={}", installed.version.public()),
        };
        let message = format!("torch needs {list}, and the NVIDIA wheels that hold them are not installed");
        return Some(
            Finding::error(Libraries, Code::CudaWheelsMissing, message)
                .fix(remedies::repair_or(facts, install.why("brings what it depends on"))),
        );
    }
    Some(
        Finding::error(Libraries, Code::LibraryMissing, format!("torch needs {list}, which cannot be found"))
            .fix(remedies::reinstall_framework(facts)),
    )
}

fn not_found_by_tensorflow(
    facts: &Facts,
    installed: &InstalledFramework,
    names: &[&str],
    catalog: &Catalog,
) -> Option<Finding> {
    let message =
        format!("TensorFlow opens {} by name and will not find them, so it runs on the CPU", names.join(", "));
    let finding = Finding::error(Libraries, Code::TfLibsNotFound, message);
    let is_bundled = |name: &&str| {
        facts
            .inventory
            .cuda_libraries
            .iter()
            .any(|library| library_name::family(&library.soname()) == library_name::family(name))
    };
    if !names.iter().all(is_bundled) {
        let template = catalog.nearest_to(&installed.release(), facts.runtime()).into_iter().next()?;
        return Some(
            finding.fix(
                Action::UseTemplate(template.name.clone())
                    .why(format!("brings CUDA {} and its cuDNN", text::join(template.cuda, ""))),
            ),
        );
    }
    if facts.host.is_windows() {
        return Some(finding.advice(r"activate the environment, which puts its Library\bin on PATH"));
    }
    let command = format!("LD_LIBRARY_PATH={} python …", text::shell_word(facts.subject.prefix.join("lib")));
    Some(finding.fix(Action::Run(command).why("for that command alone: the folder's OpenSSL breaks ssh")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{facts::probe_run::Ending, rules::sample},
        model::fix::VariableChange,
        util::binary::image::Binary,
    };

    #[test]
    fn a_truncated_library_is_told_from_a_damaged_one() {
        let with = |damage| sample::codes(rule, |facts| facts.inventory.cuda_libraries[0].binary = Err(damage));
        assert_eq!(with(Damage::Truncated { length: 1, needed: 2 }), [Code::TruncatedDownload]);
        assert_eq!(with(Damage::Names), [Code::LibraryDamaged]);
    }

    #[test]
    fn a_wheel_that_lost_every_file_was_overwritten() {
        let missing =
            |facts: &mut Facts| facts.inventory.missing.push(sample::file_of("nvidia-cudnn-cu11", "/libcudnn.so.8"));
        assert_eq!(sample::codes(rule, missing), [Code::LibraryMissing]);
        assert_eq!(
            sample::codes(rule, |facts| {
                missing(facts);
                facts.inventory.emptied_wheels.push("nvidia-cudnn-cu11".into());
            }),
            [Code::CudaWheelsOverwrite]
        );
    }

    #[test]
    fn of_two_wheels_that_own_one_file_the_other_cudas_goes() {
        let finding = sample::only(rule, |facts| {
            facts.inventory.recorded =
                ["nvidia-nccl-cu11", "nvidia-nccl-cu12"].map(|name| sample::file_of(name, "/libnccl.so.2")).into()
        });
        assert_eq!(
            finding.fixes[0].action,
            Action::Uninstall { installer: Installer::Pip, name: "nvidia-nccl-cu12".into() }
        );
    }

    #[test]
    fn a_foreign_copy_is_taken_off_the_path_that_brought_it() {
        for (name, code) in [
            ("libcudnn.so.8", Code::CudnnShadowed),
            ("libcublas.so.11", Code::CublasShadowed),
            ("libnvJitLink.so.12", Code::NvjitlinkMismatch),
            ("libnccl.so.2", Code::LibraryShadowed),
        ] {
            let finding = sample::only(rule, |facts| {
                facts.inventory.cuda_libraries[0].path.set_file_name(name);
                facts.subject.variables.set("LD_LIBRARY_PATH", "/mpi:/cuda");
                sample::look_up(facts, name, &[&format!("/cuda/{name}")]);
            });
            assert_eq!((finding.code, finding.suspect), (code, Some(VariableChange::set("LD_LIBRARY_PATH", "/mpi"))));
        }
    }

    #[test]
    fn a_library_that_no_search_finds_counts_only_where_the_import_cannot_tell() {
        let lost = |facts: &mut Facts| sample::look_up(facts, "libcudnn.so.8", &[]);
        assert_eq!(sample::codes(rule, lost), []);
        assert_eq!(
            sample::codes(rule, |facts| {
                lost(facts);
                facts.import = None;
            }),
            [Code::CudaWheelsMissing]
        );
        assert_eq!(
            sample::codes(rule, |facts| {
                lost(facts);
                sample::framework(facts).name = "tensorflow".into();
            }),
            [Code::TfLibsNotFound]
        );
    }

    #[test]
    fn a_library_that_needs_the_driver_is_excused_where_there_is_no_gpu() {
        let failing = |facts: &mut Facts| {
            let library = &mut facts.inventory.cuda_libraries[0];
            library.binary = Ok(Binary { needed: vec!["libcuda.so.1".into()], ..Binary::default() });
            facts.libraries.as_mut().unwrap().failures.push(Failure::new(
                library.path.to_str().unwrap(),
                Ending::Raised,
                "",
            ));
        };
        assert_eq!(sample::codes(rule, failing), [Code::LibraryLoadFailed]);
        assert_eq!(
            sample::codes(rule, |facts| {
                failing(facts);
                facts.driver.facts.gpus.clear();
            }),
            []
        );
    }
}
