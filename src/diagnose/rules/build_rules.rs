//! `build`: the framework is the CUDA build that was asked for, and there is one of it.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            all::Facts,
            from_disk::{InstalledConda, InstalledFramework},
            probe_run::{self, Failure},
        },
        rules::{cpu_builds, remedies},
    },
    model::{
        code::Code,
        cuda::CudaVersion,
        finding::{CheckId::Build, Finding, Severity},
        fix::{Action, Installer, Owner, VariableChange},
        framework::{self, Framework},
        package_names,
    },
    util::text,
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    if let Some(failure) = facts.layout.failures.first() {
        return vec![broken_python(facts, failure)];
    }
    let locked = facts.subject.locked_framework();
    let installed = facts
        .inventory
        .framework
        .as_ref()
        .filter(|installed| locked.is_none_or(|locked| locked.name == installed.name));
    let Some(installed) = installed else {
        let gone = |locked: &Framework| {
            Finding::error(Build, Code::FrameworkSwapped, format!("{} is no longer installed", locked.name))
                .fix(Action::Repair)
        };
        return locked.map(gone).into_iter().collect();
    };

    let mut modules = [installed.name.as_str()].into_iter().chain(framework::COMPANIONS).chain(["numpy"]);
    let mut findings = Vec::from_iter(modules.find_map(|name| foreign_module(facts, installed, name)));
    let mut is_explained = findings.iter().any(Finding::is_error);
    let mixed_or_swapped = double_install(facts, installed).or_else(|| swapped(facts, installed));
    for finding in mixed_or_swapped.into_iter().chain(cpu_builds::finding(facts, installed, catalog)) {
        findings.push(finding.symptom_if(is_explained));
        is_explained = true;
    }
    findings
}

pub fn shared_edits(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    let Some(managed) = facts.subject.managed.as_ref().filter(|managed| !managed.shared_edits.is_empty()) else {
        return Vec::new();
    };
    let files = text::some_of(managed.shared_edits.iter().map(|file| file.display()));
    let message = format!("edited through a hard link, here or in another environment: {files}");
    vec![Finding::warning(Build, Code::SharedFileEdited, message).fix(Action::Repair)]
}

/// Whether the framework that imports is not the environment's own, whole and alone.
pub fn has_wrong_framework(facts: &Facts, catalog: &Catalog) -> bool {
    let says_so = |finding: &Finding| {
        finding.is_error() && matches!(finding.code, Code::ForeignTorch | Code::DoubleTorch | Code::FrameworkSwapped)
    };
    rule(facts, catalog).iter().any(says_so)
}

fn broken_python(facts: &Facts, failure: &Failure) -> Finding {
    let set = ["PYTHONHOME", "LD_PRELOAD", "PYTHONPATH", "LD_LIBRARY_PATH"]
        .into_iter()
        .find(|name| facts.variable(name).is_some());
    Finding::error(Build, Code::PythonBroken, "this Python does not start, or is older than 3.6")
        .evidence(&failure.error)
        .suspect_or(
            set.map(VariableChange::unset),
            remedies::repair_or(facts, Action::advice("create the environment again")),
        )
}

/// A module that comes from the user's site-packages or `PYTHONPATH`, ahead of the environment's.
fn foreign_module(facts: &Facts, installed: &InstalledFramework, name: &str) -> Option<Finding> {
    let layout = &facts.layout.facts;
    let folder = layout.modules.get(name)?;
    if layout.sites.iter().any(|site| folder.starts_with(site)) {
        return None;
    }
    let own = facts
        .inventory
        .distributions
        .iter()
        .find(|found| found.name == name && layout.sites.iter().any(|site| found.is_in(&facts.real(site))));
    // With a system Python, the user's site-packages is where packages belong.
    if own.is_none() && !facts.inventory.is_conda_prefix() {
        return None;
    }
    let (place, change) = match remedies::off_the_path(facts, folder) {
        Some(change) => ("PYTHONPATH", change),
        None if folder.starts_with(layout.user_site.as_ref()?) => {
            ("your user site-packages", VariableChange::set("PYTHONNOUSERSITE", 1))
        }
        None => return None,
    };
    let does_harm = name == installed.name || !probe_run::failures_of(&facts.import).is_empty();
    let severity = if own.is_some() && does_harm { Severity::Error } else { Severity::Warning };
    let instead = own.map(|own| format!(", in place of the environment's {}", own.version)).unwrap_or_default();
    let finding =
        Finding::new(severity, Build, Code::ForeignTorch, format!("{name} is imported from {place}{instead}"));
    Some(finding.evidence(folder.display()).suspect(change))
}

fn double_install(facts: &Facts, installed: &InstalledFramework) -> Option<Finding> {
    [framework::TORCH].into_iter().chain(framework::COMPANIONS).find_map(|name| installed_twice(facts, installed, name))
}

fn installed_twice(facts: &Facts, installed: &InstalledFramework, name: &str) -> Option<Finding> {
    let site = installed.folder.parent()?;
    let copies: Vec<_> =
        facts.inventory.distributions.iter().filter(|found| found.name == name && found.is_in(site)).collect();
    let is_in_prefix = installed.folder.starts_with(facts.real(&facts.subject.prefix));
    let from_conda = facts.inventory.conda_package(package_names::conda_name(name)).filter(|_| is_in_prefix);
    let from_pip = copies
        .iter()
        .filter(|found| !found.is_from_conda)
        .map(|found| Owner::new(Installer::Pip, name, &found.version));
    let owners: Vec<_> = from_conda.map(InstalledConda::owner).into_iter().chain(from_pip).collect();
    let [kept, _, ..] = &owners[..] else { return None };

    let sources =
        owners.iter().map(|owner| format!("{} from {}", owner.version, if owner.is_conda() { "conda" } else { "pip" }));
    let message = format!("{name} is installed twice, and the files are mixed: {}", text::join(sources, " and "));
    let mut finding = Finding::error(Build, Code::DoubleTorch, message)
        .evidence(text::join(copies.iter().map(|found| found.path.display()), "\n"));
    if !facts.is_managed() {
        // pip removes one copy each time.
        let wheels = owners.iter().filter(|owner| !owner.is_conda());
        finding = finding
            .fix_steps(wheels.map(|wheel| Action::Uninstall { installer: Installer::Pip, name: wheel.name.clone() }));
    }
    Some(finding.fix(remedies::reinstall(facts, Some(kept))))
}

fn swapped(facts: &Facts, installed: &InstalledFramework) -> Option<Finding> {
    let managed = facts.subject.managed.as_ref()?;
    let locked = managed.framework.as_ref()?;
    // JAX and TensorFlow take any runtime of their major version.
    let is_wanted = |cuda: CudaVersion| {
        managed
            .cuda
            .iter()
            .any(|wanted| if locked.is_torch() { *wanted == cuda } else { wanted.major() == cuda.major() })
    };
    let has_unwanted_cuda = managed.is_without_cuda && installed.has_cuda == Some(true);
    if installed.version == locked.version
        && !has_unwanted_cuda
        && (managed.cuda.is_empty() || installed.cuda.is_none_or(is_wanted))
    {
        return None;
    }
    let found = format!(
        "{} {} for CUDA {}",
        installed.name,
        installed.version,
        installed.cuda.map_or("none".into(), String::from)
    );
    let asked = managed.cuda.first().map(|cuda| format!(" for CUDA {cuda}")).unwrap_or_default();
    let message = format!("the environment has {found}, and its lock says {}{asked}", locked.version);
    Some(Finding::error(Build, Code::FrameworkSwapped, message).fix(Action::Repair))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{facts::subject::Managed, rules::sample},
        model::version::Version,
    };

    #[test]
    fn a_python_that_does_not_start_suspects_the_variable_that_is_set() {
        let finding = sample::only(rule, |facts| {
            facts.layout.failures.push(Failure::default());
            facts.subject.variables.set("PYTHONHOME", "/other");
        });
        assert_eq!((finding.code, finding.suspect), (Code::PythonBroken, Some(VariableChange::unset("PYTHONHOME"))));
    }

    #[test]
    fn a_torch_from_elsewhere_names_the_way_that_it_came() {
        let from = |folder: &str| {
            sample::only(rule, |facts| {
                facts.layout.facts.modules.insert("torch".into(), folder.into());
                facts.layout.facts.user_site = Some("/user/site".into());
                facts.subject.variables.set("PYTHONPATH", "/tools:/old");
            })
        };
        assert_eq!(from("/old/torch").suspect, Some(VariableChange::set("PYTHONPATH", "/tools")));
        assert_eq!(from("/user/site/torch").suspect, Some(VariableChange::set("PYTHONNOUSERSITE", 1)));
        assert_eq!((from("/old/torch").code, from("/old/torch").severity), (Code::ForeignTorch, Severity::Error));
    }

    #[test]
    fn a_wheel_over_condas_torch_is_uninstalled_and_condas_put_back() {
        let conda = sample::conda("pytorch", "1.11.0");
        let finding = sample::only(rule, |facts| facts.inventory.conda.push(conda.clone()));
        let uninstall = Action::Uninstall { installer: Installer::Pip, name: "torch".into() };
        assert_eq!(finding.code, Code::DoubleTorch);
        assert_eq!(
            finding.fixes,
            [uninstall.into(), Action::Reinstall { package: conda.owner(), with_dependencies: false }.into()]
        );
    }

    #[test]
    fn the_framework_must_be_the_locks_release_and_cuda() {
        let locked = |name: &str, version: &str, minor| {
            sample::codes(rule, |facts| {
                let framework = Some(Framework::new(name, Version::of(version)));
                facts.subject.managed =
                    Some(Managed { framework, cuda: vec![CudaVersion::new(11, minor)], ..Managed::default() });
            })
        };
        assert_eq!(locked("torch", "1.12.1", 3), []);
        for codes in [locked("torch", "1.12.0", 3), locked("torch", "1.12.1", 6), locked("jax", "1.12.1", 3)] {
            assert_eq!(codes, [Code::FrameworkSwapped]);
        }
    }
}
