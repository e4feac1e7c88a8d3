//! Traces a package's failure to two packages, and asks the index what each was when the other came out.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use rattler_conda_types::Subdir;

use crate::{
    catalog::modules,
    diagnose::{
        facts::{all::Facts, from_packages::Blame, from_project::Fault, probe_run::Failure},
        probes::package_files::PackageFiles,
        python_output,
    },
    discover::python::reach::Provider,
    model::{error::Result, fix::Owner, pip_input::PipInput, pip_requirement::PipRequirement, version::Version},
    resolve::{
        python_choice::OLDEST_MINOR,
        releases::{self, Release},
    },
    sources::context::Context,
    util::paths,
};

pub fn add_to(facts: &mut Facts, context: &Context) -> Result<()> {
    let has_faults = facts.project.as_ref().is_some_and(|run| !run.faults.is_empty());
    if !has_faults && facts.package_runs().iter().all(|one| one.run.failures.is_empty()) {
        return Ok(());
    }
    let owners = Owners::read(facts);
    let has_dates = knows_the_index(facts, context);
    let python = facts.layout.facts.version.clone().unwrap_or_default();
    let platform = facts.platform();
    let blame_for = |failure: &Failure| {
        let Some((user, dependency)) = owners.parties(failure) else { return Ok(None) };
        let mut blame = Blame { user, dependency, dependency_then: None, user_then: None };
        if has_dates && !owners.direct.contains(&blame.user.name) && !owners.direct.contains(&blame.dependency.name) {
            add_dates(&mut blame, context, &|release| is_installable(release, &python, platform))?;
        }
        Result::<_>::Ok(Some(blame))
    };
    for one in facts.packages.iter_mut().flatten() {
        one.blame = one.run.failures.first().map(blame_for).transpose()?.flatten();
    }
    for fault in facts.project.iter_mut().flat_map(|run| &mut run.faults) {
        fault.blame = blame_for(&fault.failure)?;
        fault.package = owners.behind(fault).cloned();
    }
    Ok(())
}

/// For each of these bounds whose releases have no wheel for this Python, the last Python that they have one for.
pub fn add_pythons(facts: &mut Facts, bounds: &[PipRequirement], context: &Context) -> Result<()> {
    if !knows_the_index(facts, context) {
        return Ok(());
    }
    let Some(python) = facts.layout.facts.version.clone() else { return Ok(()) };
    for bound in bounds {
        let mut allowed = releases::of_project(context, &PipInput::default(), bound.identity())?;
        allowed.retain(|release| bound.allows(&Version::of(&release.version)));
        let has_wheel =
            |python: &Version| allowed.iter().any(|release| release.has_wheel_for(python, facts.platform()));
        let last = (OLDEST_MINOR..=python.minor()).map(|minor| Version::from_numbers(&[3, minor])).rfind(has_wheel);
        if let Some(last) = last.filter(|last| *last != python.series()) {
            facts.last_pythons.insert(bound.to_string(), last);
        }
    }
    Ok(())
}

fn knows_the_index(facts: &Facts, context: &Context) -> bool {
    !context.is_offline && !facts.subject.managed.as_ref().is_some_and(|managed| managed.listed.has_own_index)
}

fn is_installable(release: &Release, python: &Version, platform: Subdir) -> bool {
    release.is_regular() && (release.has_wheel_for(python, platform) || !release.has_wheels())
}

/// Who installed each file, and each top-level module.
#[derive(Default)]
struct Owners {
    all: Vec<Owner>,
    of_files: HashMap<PathBuf, Owner>,
    of_modules: HashMap<String, Owner>,
    /// Those from a path or a URL, whose namesakes on the index are strangers.
    direct: Vec<String>,
}

impl Owners {
    fn read(facts: &Facts) -> Self {
        let files = PackageFiles::read(facts);
        let mut owners = Self::default();
        for (owner, found) in &files.distributions {
            owners.all.push(owner.clone());
            let code = files.files_of(found).into_iter().filter(|file| paths::has_extension(file, "py"));
            owners.of_files.extend(code.map(|file| (found.site_packages().join(file), owner.clone())));
            owners
                .of_modules
                .extend(files.modules_of(found).into_iter().flatten().map(|module| (module, owner.clone())));
            if !owner.is_conda() && found.is_direct() {
                owners.direct.push(owner.name.clone());
            }
        }
        owners
    }

    fn of_file(&self, file: &Path) -> Option<&Owner> {
        self.of_files.get(file).or_else(|| self.of_files.get(&paths::real(file)))
    }

    fn of_module(&self, module: &str) -> Option<&Owner> {
        let outer = module.match_indices('.').map(|(dot, _)| &module[..dot]);
        outer.chain([module]).find_map(|name| self.of_modules.get(name))
    }

    /// The package that the project's code asked for something, else the one that lacks it or that raised the error.
    fn behind(&self, Fault { reference, failure, .. }: &Fault) -> Option<&Owner> {
        let of_name = |name: &str| {
            let by_table = || self.all.iter().find(|owner| modules::is_provided_by(name, &owner.name));
            self.of_module(name).or_else(by_table)
        };
        let asked = reference.as_ref().filter(|reference| reference.provider == Provider::Environment);
        let found = match (asked, python_output::lacking_module(failure)) {
            (Some(reference), _) => of_name(&reference.full_name()),
            (None, Some(module)) => of_name(module),
            (None, None) => failure.files.last().and_then(|file| self.of_file(file)),
        };
        // There is no other release of the project's own code to take.
        found.filter(|owner| !self.direct.contains(&owner.name))
    }

    /// The user and the dependency: the package that the error names or that raised it, and the last other one before it.
    fn parties(&self, failure: &Failure) -> Option<(Owner, Owner)> {
        let callers: Vec<_> = failure.files.iter().filter_map(|file| self.of_file(file)).collect();
        let dependency = match python_output::lacking_module(failure) {
            Some(module) => self.of_module(module)?,
            None => callers.last()?,
        };
        let user = callers.into_iter().rfind(|caller| caller.name != dependency.name)?;
        Some((user.clone(), dependency.clone()))
    }
}

/// Leaves them out where the index does not answer, or gives no dates.
fn add_dates(blame: &mut Blame, context: &Context, installs: &dyn Fn(&Release) -> bool) -> Result<()> {
    let found = releases::on_indexes(context, &PipInput::default(), &[&blame.user.name, &blame.dependency.name])?;
    let [Some(of_user), Some(of_dependency)] = &found[..] else { return Ok(()) };
    let version = |release: &Release| Version::of(&release.version);
    let released = of_user.iter().find(|release| version(release) == blame.user.version).and_then(Release::uploaded);
    blame.dependency_then = released.and_then(|day| nearest_to(day, of_dependency, installs));
    let is_successor =
        |release: &&Release| release.is_regular() && version(release).series() > blame.dependency.version;
    let superseded = of_dependency.iter().find(is_successor).and_then(Release::uploaded);
    blame.user_then = superseded.and_then(|day| nearest_to(day, of_user, installs));
    Ok(())
}

/// The newest on that day; if it does not install on this Python, the first after it that does.
fn nearest_to(day: Timestamp, releases: &[Release], installs: &dyn Fn(&Release) -> bool) -> Option<Version> {
    let was_out =
        |release: &Release| release.is_regular() && release.uploaded().is_some_and(|uploaded| uploaded <= day);
    let newest = releases.iter().rposition(was_out)?;
    releases[newest..].iter().find(|release| installs(release)).map(|release| Version::of(&release.version))
}
