//! Fixes that several rules offer, each right for the kind of environment at hand.

use std::path::Path;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    diagnose::facts::all::Facts,
    model::{
        fix::{Action, Fix, Installer, Owner, VariableChange},
        framework, package_names,
        pip_requirement::PipRequirement,
        template::Template,
    },
};

/// Installs `name` within `versions`, with the tool that installed it.
pub fn install(facts: &Facts, name: &str, versions: &str) -> Action {
    let (installer, name) = match facts.inventory.conda_package(package_names::conda_name(name)) {
        Some(package) => (Installer::Conda, package.name.as_str()),
        None => (Installer::Pip, name),
    };
    Action::Install { installer, name: name.into(), versions: versions.into() }
}

/// Holds a package within a bound. A framework or its companion comes with another template, and Python with conda.
pub fn bound(facts: &Facts, catalog: &Catalog, wanted: &PipRequirement) -> Fix {
    if let Some(last) = facts.last_pythons.get(wanted.as_str()) {
        let older = bound(facts, catalog, &PipRequirement::built_in(&format!("python<3.{}", last.minor() + 1)));
        return Fix { why: Some(format!("it needs {wanted}, which has no wheel for a later Python")), ..older };
    }
    let name = wanted.identity();
    let advice = || Action::Advice(format!("make an environment with {wanted}")).into();
    if name == "python" && !facts.is_managed() {
        return advice();
    }
    let main = facts.inventory.framework.as_ref().filter(|main| framework::is_part_of(name, &main.name));
    let Some(main) = main else { return install(facts, name, wanted.range()).into() };
    let fit = Fit { catalog, machine: &facts.machine(), platform: facts.platform() };
    let suits = |template: &&Template| {
        let own = template.framework.as_ref().map(|framework| &framework.version);
        let version = if framework::COMPANIONS.contains(&name) { template.companion(name) } else { own };
        version.is_some_and(|version| wanted.allows(version)) && fit.accepts(template)
    };
    match catalog.nearest_to(&main.release(), facts.runtime()).into_iter().find(suits) {
        Some(template) => Action::MoveToTemplate(template.name.clone()).why(format!("has {wanted}")),
        None => advice(),
    }
}

/// conda-forge's packages where there is a conda prefix to take them, else the system's.
pub fn system_packages(facts: &Facts, in_conda: &[impl ToString], in_apt: &str) -> Fix {
    if facts.inventory.is_conda_prefix() { Action::all_from_conda_forge(in_conda).into() } else { from_apt(in_apt) }
}

pub fn from_apt(packages: &str) -> Fix {
    Action::run_as_root(format!("sudo apt install {packages}")).why("on Debian and Ubuntu")
}

/// For a step that ran out of time.
pub fn wait_longer(facts: &Facts, seconds: u64, why: &str) -> Fix {
    const LIMIT: &str = "CUENV_CHECK_TIMEOUT";
    if facts.variable(LIMIT).and_then(|set| set.parse().ok()).is_some_and(|set: f64| set >= seconds as f64) {
        return Action::advice("run that step by hand, and press Ctrl-C to see where it waits").into();
    }
    Action::set_variable(LIMIT, seconds).why(why)
}

/// `repair` in one of cuenv's environments, and this in any other.
pub fn repair_or(facts: &Facts, otherwise: impl Into<Fix>) -> Fix {
    if facts.is_managed() { Action::Repair.into() } else { otherwise.into() }
}

pub fn reinstall(facts: &Facts, owner: Option<&Owner>) -> Fix {
    match owner {
        Some(owner) => repair_or(facts, Action::Reinstall { package: owner.clone(), with_dependencies: false }),
        None => repair_or(facts, Action::advice("reinstall the package that it belongs to")),
    }
}

pub fn reinstall_framework(facts: &Facts) -> Fix {
    let owner = facts.inventory.framework.as_ref().map(|framework| {
        match facts.inventory.conda_package(package_names::conda_name(&framework.name)) {
            Some(package) => package.owner(),
            None => Owner::new(Installer::Pip, &framework.name, &framework.version),
        }
    });
    reinstall(facts, owner.as_ref())
}

/// Takes the entry that brought `file` in off its search path, if one did.
pub fn off_the_path(facts: &Facts, file: &Path) -> Option<VariableChange> {
    let (names, separator): (&[_], _) = if facts.host.is_windows() {
        (&["PATH", "PYTHONPATH"], ';')
    } else {
        (&["LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH"], ':')
    };
    let leads_there = |entry: &str| {
        let entry = Path::new(entry);
        file == entry || file.parent().is_some_and(|folder| folder == entry || folder == facts.real(entry))
    };
    names.iter().find_map(|name| {
        let entries = facts.variable(name)?.split(|c| c == separator || (c == ' ' && *name == "LD_PRELOAD"));
        let (dropped, kept): (Vec<_>, Vec<_>) = entries.partition(|entry| leads_there(entry));
        match (dropped.is_empty(), kept.is_empty()) {
            (true, _) => None,
            (false, true) => Some(VariableChange::unset(name)),
            (false, false) => Some(VariableChange::set(name, kept.join(&separator.to_string()))),
        }
    })
}

pub fn first_on_library_path(facts: &Facts, folder: &Path) -> VariableChange {
    let rest = facts.variable("LD_LIBRARY_PATH").map(|rest| format!(":{rest}")).unwrap_or_default();
    VariableChange::set("LD_LIBRARY_PATH", format!("{}{rest}", folder.display()))
}
