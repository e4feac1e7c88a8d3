//! `packages`: each package imports and can be used. A failure is traced to what can be changed.

use crate::{
    catalog::{breakages::Breakage, libraries, lookup::Catalog},
    diagnose::{
        facts::{
            all::Facts,
            from_packages::{Blame, PackageRun},
            probe_run::{Ending, Failure},
        },
        python_output::{self, ImportSign},
        rules::{cuda_package_rules, known_breakages, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId::Packages, Finding},
        fix::{Action, Fix, VariableChange},
        framework,
        pip_requirement::PipRequirement,
    },
    util::text,
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    facts.package_runs().iter().flat_map(|one| findings_of(facts, catalog, one)).collect()
}

fn findings_of(facts: &Facts, catalog: &Catalog, one: &PackageRun) -> Vec<Finding> {
    let mut findings = Vec::from_iter(cuda_package_rules::finding(facts, catalog, one));
    let Some(failure) = one.run.failures.first() else { return findings };
    if python_output::blames_the_machine(failure, !facts.gpus().is_empty()) {
        let message = format!("{} cannot be imported without a GPU driver or a display", one.package);
        findings.push(
            Finding::note(Packages, Code::PackageNotChecked, message).evidence(text::last_lines(&failure.error, 1)),
        );
    } else if !findings.iter().any(Finding::is_error) {
        let mut own_extensions = facts.inventory.extensions.iter().filter(|file| file.owner.name == one.package.name);
        let is_for_other_torch =
            own_extensions.any(|file| file.unbound.is_some()) && known_row(facts, catalog, one).is_none();
        findings.push(explain(facts, catalog, one, failure).symptom_if(is_for_other_torch));
    }
    findings
}

/// The row of the table for this failure, if its remedy is not in place already.
pub fn known_row<'a>(facts: &Facts, catalog: &'a Catalog, one: &PackageRun) -> Option<&'a Breakage> {
    let failure = one.run.failures.first()?;
    let version_of = |name: &str| match name {
        "python" => facts.layout.facts.version.clone(),
        name => facts.inventory.version_of(name),
    };
    let is_party = |name: &str| {
        one.package.name == name
            || one.blame.iter().any(|blame| blame.user.name == name || blame.dependency.name == name)
    };
    let fits = |row: &&Breakage| {
        let is_recognised = match &row.sign {
            Some(sign) => failure.error.contains(sign) && (row.package.is_none() || row.threatens(&version_of)),
            None => {
                row.threatens(&version_of)
                    && row.package.iter().chain(&row.bound).any(|named| is_party(named.identity()))
            }
        };
        let can_help = match &row.bound {
            Some(bound) => {
                row.is_out_of_bounds(&version_of) || (row.sign.is_some() && version_of(bound.identity()).is_none())
            }
            None => row.conda.iter().any(|wanted| !facts.inventory.has_conda(wanted)),
        };
        is_recognised && can_help
    };
    // A bound comes first, since which system library is needed may depend on the release.
    catalog.breakages.0.iter().filter(fits).min_by_key(|row| row.bound.is_none())
}

pub fn explain(facts: &Facts, catalog: &Catalog, one: &PackageRun, failure: &Failure) -> Finding {
    let package = &one.package;
    let error = |code, why: &str| {
        Finding::error(Packages, code, format!("{package} does not work: {why}"))
            .evidence(text::both_ends(&failure.error))
    };
    if let Some(row) = known_row(facts, catalog, one) {
        return match &row.bound {
            Some(bound) => error(Code::PackageBroken, &row.why).fix(remedies::bound(facts, catalog, bound)),
            None => error(Code::SystemLibraryMissing, &row.why).fix(remedies::system_packages(
                facts,
                &row.conda,
                row.apt.as_deref().unwrap_or_default(),
            )),
        };
    }
    let signs = python_output::import_signs(failure);
    if signs.contains(&ImportSign::ExecutableStack) {
        return error(Code::ExecutableStack, "it asks for an executable stack, which glibc 2.41 and later refuse")
            .suspect(VariableChange::set("GLIBC_TUNABLES", "glibc.rtld.execstack=2"));
    }
    if let Some(known) = known_breakages::recognize(facts, Packages, failure) {
        return Finding { message: format!("{package} does not work: {}", known.message), is_symptom: false, ..known };
    }
    if failure.ending == Ending::Hung {
        return error(Code::PackageBroken, &format!("`{}` did not finish", failure.step)).fix(remedies::wait_longer(
            facts,
            1800,
            "if the file system is merely slow",
        ));
    }
    if let Some(library) = python_output::missing_library(failure) {
        let code =
            if libraries::cuda_name(library).is_some() { Code::PackageCudaMissing } else { Code::SystemLibraryMissing };
        return error(code, &format!("it needs {library}")).fix_steps(other_library(facts, one, library));
    }
    if let Some(blame) = &one.blame {
        let why = format!("{} does not suit {}", blame.dependency, blame.user);
        return error(Code::PackageBroken, &why).evidence(&failure.place).fix(by_date(facts, catalog, blame));
    }
    match python_output::missing_module(failure) {
        Some(module) => {
            error(Code::PackageBroken, &format!("it needs the module {module}")).fix(addition(facts, failure, module))
        }
        None => error(Code::PackageBroken, &format!("`{}` failed", failure.step))
            .evidence(&failure.place)
            .advice(format!("no other package is to blame: take another release of {}", package.name)),
    }
}

/// One that the table does not know.
fn other_library(facts: &Facts, one: &PackageRun, library: &str) -> Vec<Fix> {
    if libraries::cuda_name(library).is_some() {
        return cuda_package_rules::bring(facts, &[library], None);
    }
    let advice = if libraries::is_torch_library(library) {
        format!("install the torch that {} was built for", one.package.name)
    } else {
        format!("install the conda-forge or system package that holds {library}")
    };
    vec![Action::Advice(advice).into()]
}

/// The dependency as it was when its user came out. A framework stays, and its user moves instead.
fn by_date(facts: &Facts, catalog: &Catalog, blame: &Blame) -> Fix {
    let Blame { user, dependency, .. } = blame;
    let dependency_then = blame.dependency_then.as_ref().filter(|then| **then != dependency.version).map(|then| {
        let side = if *then < dependency.version { "<=" } else { ">=" };
        (format!("{}{side}{then}", dependency.name), format!("the nearest to the day of {user}"))
    });
    let user_then = blame.user_then.as_ref().filter(|then| **then != user.version).map(|then| {
        let side = if *then < user.version { "<=" } else { ">=" };
        (format!("{}{side}{then}", user.name), format!("as it was while {dependency} was current"))
    });
    let stays = framework::PINNED.contains(&dependency.name.as_str());
    let choice = if stays { user_then.or(dependency_then) } else { dependency_then };
    match choice.and_then(|(bound, why)| Some((PipRequirement::parse(&bound).ok()?, why))) {
        Some((bound, why)) => {
            let fix = remedies::bound(facts, catalog, &bound);
            Fix { why: fix.why.or(Some(why)), ..fix }
        }
        None => Action::Advice(format!("take the release of {} that {user} was written for", dependency.name)).into(),
    }
}

fn addition(facts: &Facts, failure: &Failure, module: &str) -> Fix {
    match python_output::missing_package(failure) {
        Some(package) if facts.inventory.distribution(package).is_none() => {
            remedies::install(facts, package, "").into()
        }
        _ => Action::Advice(format!("add the package that provides {module}")).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{facts::probe_run::ProbeRun, rules::sample},
        model::{
            fix::{Installer, Owner},
            version::Version,
        },
    };

    /// The fix where `paper` 3.0 fails over this torch 1.12.1.
    fn fix_with_dates(dependency_then: &str, user_then: Option<&str>) -> Action {
        let owner = |name, version| Owner::new(Installer::Pip, name, &Version::of(version));
        let blame = Blame {
            user: owner("paper", "3.0"),
            dependency: owner("torch", "1.12.1"),
            dependency_then: Some(Version::of(dependency_then)),
            user_then: user_then.map(Version::of),
        };
        let run = ProbeRun { failures: vec![Failure::default()], ..ProbeRun::default() };
        let one = PackageRun { package: blame.user.clone(), uses_gpu: false, run, on_gpu: None, blame: Some(blame) };
        sample::only(rule, |facts| facts.packages = Some(vec![one])).fixes.remove(0).action
    }

    #[test]
    fn the_framework_stays_where_its_user_can_move_and_else_comes_with_a_template() {
        assert_eq!(fix_with_dates("2.1.0", Some("2.4")), Action::from_pypi("paper", "<=2.4"));
        let Action::MoveToTemplate(template) = fix_with_dates("1.10.2", Some("3.0")) else { panic!() };
        assert_eq!(template.as_str(), "torch-1.10-cu113");
        assert!(matches!(fix_with_dates("1.12.1", None), Action::Advice(_)));
    }
}
