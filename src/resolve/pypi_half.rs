//! What an attempt asks of PyPI, once conda has answered.

use std::path::PathBuf;

use pep440_rs::VersionSpecifiers;
use rattler_conda_types::RepoDataRecord;

use crate::{
    model::{
        code::Code,
        error::{Error, Result},
        errors::{
            conflict::Conflict,
            solve::{PypiFailure, Trouble},
        },
        framework,
        lock::{Locked, Note},
        package_names,
        pip_input::PipInput,
        pip_requirement::PipRequirement,
        pypi_package::PypiPackage,
        route::Route,
        version::Version,
    },
    prefix::tools::Tool,
    resolve::{
        attempt::Attempt,
        implied,
        prebuilt::{Finder, Prebuilt},
        pypi_problem::{Provided, PypiProblem, Unisolated},
        pypi_solve, uv,
        wheel_choice::{self, PickedWheel, WheelTarget},
    },
    util::variables::Variables,
};

/// A Python that has torch, and the variables to run build scripts under.
pub struct BuildEnvironment {
    pub python: PathBuf,
    pub variables: Variables,
}

/// Installs one, from the conda packages that were chosen.
pub type MakeBuildEnvironment<'a> = &'a dyn Fn(&Locked) -> Result<BuildEnvironment>;

/// What is given up when the PyPI requirements have no solution.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Relaxation {
    /// pip may take over a package that conda only pulled in.
    CondaVersions,
    /// Packages published after `as-of` are allowed.
    Date,
    Both,
}

impl Relaxation {
    const IN_ORDER: [Self; 3] = [Self::CondaVersions, Self::Date, Self::Both];

    fn frees_conda_versions(self) -> bool {
        self != Self::Date
    }

    fn frees_date(self) -> bool {
        self != Self::CondaVersions
    }
}

/// Adds the PyPI packages, and notes about them, to `locked`.
pub fn solve(
    attempt: &Attempt,
    pip: &PipInput,
    locked: &mut Locked,
    make_environment: Option<MakeBuildEnvironment>,
) -> Result<()> {
    let as_of = attempt.manifest().cutoff();
    let mut problem = problem(attempt, pip, locked)?;
    let mut solved = solve_with_builds(&mut problem, locked, make_environment);
    for relaxation in Relaxation::IN_ORDER {
        let changes_nothing = relaxation.frees_date() && as_of.is_none();
        if changes_nothing || !solved.as_ref().is_err_and(Error::is_conflict) {
            continue;
        }
        tracing::info!("no solution on PyPI; trying again with this relaxed: {relaxation:?}");
        problem.provided = provided(attempt, &locked.conda, relaxation.frees_conda_versions());
        problem.as_of = if relaxation.frees_date() { None } else { as_of };
        solved = solve_with_builds(&mut problem, locked, make_environment);
    }
    locked.pypi = solved?;
    if problem.as_of != as_of {
        let message = "the pinned PyPI packages need ones published after `as-of`, so later ones were taken";
        locked.notes.push(Note::new(Code::AsOfRelaxed, message));
    }
    Ok(())
}

fn problem<'a>(attempt: &Attempt<'a>, pip: &PipInput, locked: &mut Locked) -> Result<PypiProblem<'a>> {
    let toolbox = attempt.toolbox;
    let target = WheelTarget { python: locked.python_version().ok_or(Conflict::NoPython)?, machine: attempt.target() };
    let mut wheels = prebuilt_wheels(attempt, pip, &target, locked)?;
    // Put off until it is needed: a route that has no wheel is passed over without any download.
    let python = || {
        let python = Tool::python(&target.python, toolbox.host);
        toolbox.set_up(&[&python, &Tool::uv()], &locked.conda)?;
        toolbox.program(&python)
    };
    for pin in &attempt.recipe.wheels {
        let default_index = || uv::default_torch_index(toolbox, &python()?);
        match wheel_choice::pick(toolbox.context, attempt.sources, pin, &target, default_index) {
            Ok(wheel) => wheels.push(wheel),
            Err(error) if pin.companion && (error.is_conflict() || error.is_source_missing()) => {
                locked.notes.push(attempt.companion_left_out(&pin.name))
            }
            Err(error) => return Err(error),
        }
    }

    // A `.post` release stands for its version, which `==` does not allow.
    let is_picked = |asked: &PipRequirement| {
        wheels.iter().any(|wheel| {
            asked.is_named(&wheel.name) && asked.pin().is_some_and(|pin| pin.to_string() == wheel.release.as_str())
        })
    };
    let mut input = pip.clone();
    input.requirements.retain(|asked| !is_picked(asked));
    Ok(PypiProblem {
        toolbox,
        sources: attempt.sources,
        base: attempt.inputs.base(),
        input,
        python: python()?,
        variables: toolbox.context.variables.clone(),
        target,
        wheels,
        provided: provided(attempt, &locked.conda, false),
        bounds: attempt.bounds().pip,
        preferred: &attempt.previous.pypi,
        as_of: attempt.manifest().cutoff(),
        unisolated: Vec::new(),
    })
}

/// A build script that imports torch gets an environment that has it, and another try.
fn solve_with_builds(
    problem: &mut PypiProblem,
    locked: &Locked,
    make_environment: Option<MakeBuildEnvironment>,
) -> Result<Vec<PypiPackage>> {
    loop {
        let solved = pypi_solve::solve(problem);
        let Err(Error::Pypi(PypiFailure { trouble: Trouble::NeedsEnvironment, building, .. })) = &solved else {
            return solved;
        };
        let script = building.clone().map_or(Unisolated::All, Unisolated::Package);
        let Some(make_environment) = make_environment.filter(|_| !problem.unisolated.contains(&script)) else {
            return solved;
        };
        if problem.unisolated.is_empty() {
            let environment = make_environment(locked)?;
            problem.python = environment.python;
            problem.variables = environment.variables;
        }
        problem.unisolated.push(script);
    }
}

fn provided(attempt: &Attempt, records: &[RepoDataRecord], frees_versions: bool) -> Vec<Provided> {
    let mut provided: Vec<Provided> = Vec::new();
    for package in records.iter().map(|record| &record.package_record) {
        let Ok(version) = package.version.to_string().parse::<pep440_rs::Version>() else { continue };
        let is_listed = attempt.manifest().lists_conda(package.name.as_normalized());
        for name in package_names::provided_by(package) {
            // The user may well want their own checkout of a package that conda would only pull in.
            let has_own_source =
                attempt.inputs.pip.requirements.iter().any(|asked| asked.is_named(&name) && asked.is_direct());
            let may_change =
                (frees_versions || has_own_source) && !is_listed && !framework::PINNED.contains(&name.as_str());
            if !provided.iter().any(|known| known.name == name) {
                provided.push(Provided { name, version: Version::of(&version), may_change });
            }
        }
    }
    provided
}

/// The version of torch, if it is one of PyTorch's own builds.
fn official_torch(attempt: &Attempt, locked: &Locked) -> Option<Version> {
    if let Some(wheel) = attempt.recipe.wheels.iter().find(|pin| pin.name == framework::TORCH) {
        return Some(wheel.version.clone());
    }
    if implied::route(locked) == Route::Channels { locked.conda_version("pytorch") } else { None }
}

/// The makers' wheels for the extensions that are asked for by name.
fn prebuilt_wheels(
    attempt: &Attempt,
    pip: &PipInput,
    target: &WheelTarget,
    locked: &mut Locked,
) -> Result<Vec<PickedWheel>> {
    let (Some(torch), Some(cuda)) = (official_torch(attempt, locked), attempt.cuda()) else { return Ok(Vec::new()) };
    let finder = Finder { context: attempt.context(), sources: attempt.sources, torch, cuda, target };
    let mut wheels = Vec::new();
    for requirement in &pip.requirements {
        let (Some(name), Some(versions)) = (requirement.name(), requirement.versions()) else { continue };
        let Some(maker) = finder.context.catalog.makers.of_package(name) else { continue };
        if pip.is_from_source(name) {
            continue;
        }
        // A locked version stays for as long as the requirement allows it.
        let kept =
            locked_version(attempt.previous, name, versions).map(|only| finder.find(maker, name, &only)).transpose()?;
        let found = match kept {
            Some(found @ Prebuilt::Found(_)) => found,
            _ => finder.find(maker, name, versions)?,
        };
        match found {
            Prebuilt::Found(wheel) => wheels.push(*wheel),
            Prebuilt::Unavailable(reason) => {
                locked.notes.push(Note::new(Code::NoPrebuiltWheel, format!("{name} is taken from PyPI: {reason}")))
            }
        }
    }
    Ok(wheels)
}

/// A range of just the release that is locked, if `allowed` has it.
fn locked_version(previous: &Locked, name: &str, allowed: &VersionSpecifiers) -> Option<VersionSpecifiers> {
    let version: pep440_rs::Version = previous.pypi_package(name)?.version.as_ref()?.parse().ok()?;
    allowed.contains(&version).then(|| pep440_rs::VersionSpecifier::equals_version(version.without_local()).into())
}
