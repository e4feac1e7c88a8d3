//! What an attempt asks of PyPI, once conda has answered.

use rattler_conda_types::RepoDataRecord;

use crate::{
    model::{
        error::Result, errors::conflict::Conflict, framework, lock::Locked, package_names, pip_input::PipInput,
        pip_requirement::PipRequirement, version::Version,
    },
    prefix::tools::Tool,
    resolve::{
        attempt::Attempt,
        build_tools::BuildTools,
        date_limits::DateLimits,
        extensions::Extensions,
        extras, pypi_entry,
        pypi_problem::{Firmness, Provided, PypiProblem},
        pypi_retries::{self, MakeEnvironment},
        sibling, uv,
        wheel_choice::{self, WheelTarget},
    },
};

/// Adds the PyPI packages, and notes about them, to `locked`.
pub fn solve(attempt: &Attempt, pip: &PipInput, locked: &mut Locked, make_environment: MakeEnvironment) -> Result<()> {
    let mut problem = problem(attempt, pip, locked)?;
    let mut extensions = Extensions::of(attempt, locked);
    if let Some(extensions) = &mut extensions {
        extensions.offer_requested(&mut problem)?;
    }
    let answer = loop {
        let solved = pypi_retries::solve(&mut problem, make_environment);
        if let Some(extensions) = &mut extensions
            && extensions.offer_needed(&mut problem, &solved)?
        {
            continue;
        }
        let answer = solved?;
        if !extras::learn(&mut problem, locked, &answer.missing_extras)? {
            break answer;
        }
    };

    locked.requires = Some(answer.requires);
    locked.pypi =
        answer.packages.into_iter().map(|package| pypi_entry::complete(&problem, package)).collect::<Result<_>>()?;
    locked.notes.extend(extras::notes(&problem, locked, &answer.missing_extras)?);
    locked.notes.extend(problem.dates.notes(&answer.uploaded));
    if let Some(extensions) = extensions {
        locked.notes.extend(extensions.notes(&locked.pypi)?);
    }
    Ok(())
}

fn problem<'a>(attempt: &Attempt<'a>, pip: &PipInput, locked: &mut Locked) -> Result<PypiProblem<'a>> {
    let toolbox = attempt.toolbox;
    let target = WheelTarget { python: locked.python_version().ok_or(Conflict::NoPython)?, machine: attempt.target() };
    // Put off until it is needed: a route that has no wheel is passed over without any download.
    let python = || {
        let python = Tool::python(&target.python, toolbox.host);
        toolbox.set_up(&[&python, &Tool::uv()], &locked.conda)?;
        toolbox.program(&python)
    };
    let mut wheels = Vec::new();
    for pin in &attempt.recipe.wheels {
        let default_index = || uv::default_torch_index(toolbox, &python()?);
        let usual = || wheel_choice::pick(toolbox.context, attempt.sources, pin, &target, default_index);
        match wheel_choice::pick_on_own_index(toolbox.context, pip, pin, &target).map_or_else(usual, Ok) {
            Ok(wheel) => wheels.push(wheel),
            Err(error) if pin.companion && (error.is_conflict() || error.is_source_missing()) => {
                locked.notes.push(attempt.leave_out(&pin.name)?)
            }
            Err(error) => return Err(error),
        }
    }

    let mut input = pip.clone();
    input.requirements.retain(|asked| asked.applies_on(attempt.platform, Some(&target.python)));
    let offers: Vec<_> = wheels.extract_if(.., |wheel| may_be_later(attempt, &wheel.name)).collect();
    for offer in &offers {
        input.requirements.push(PipRequirement::parse(&format!("{}~={}", offer.name, offer.release))?);
    }
    for asked in &mut input.requirements {
        // A `.post` release stands for its version, which `==` does not allow.
        let pin = asked.pin().map(ToString::to_string);
        if wheels.iter().any(|wheel| asked.is_named(&wheel.name) && pin.as_deref() == Some(wheel.release.as_str())) {
            *asked = asked.with_versions("")?;
        }
    }
    Ok(PypiProblem {
        toolbox,
        sources: attempt.sources,
        base: attempt.inputs.base(),
        python: python()?,
        variables: toolbox.context.variables.clone(),
        target,
        wheels,
        offers,
        provided: provided(attempt, &locked.conda),
        frees_pulled_in: false,
        bounds: attempt.bounds().pip,
        preferred: &attempt.previous.pypi,
        shared: sibling::versions_for_pypi(attempt.sibling),
        dates: DateLimits::new(attempt.manifest().cutoff(), &input.requirements),
        input,
        unisolated: Vec::new(),
        build_tools: BuildTools::Today,
    })
}

/// Whether a companion may take a later patch release than the recipe's, for one of the user's requirements that needs it.
fn may_be_later(attempt: &Attempt, name: &str) -> bool {
    let wheels = &attempt.recipe.wheels;
    attempt.asked().of_pip().next().is_some()
        && wheels.iter().any(|pin| pin.name == name && pin.companion)
        && wheels.iter().any(|pin| pin.name == framework::TORCH && framework::has_stable_companions(&pin.version))
}

fn provided(attempt: &Attempt, records: &[RepoDataRecord]) -> Vec<Provided> {
    let listed =
        records.iter().filter(|record| attempt.manifest().lists_conda(record.package_record.name.as_normalized()));
    let listed: Vec<_> = listed.flat_map(|record| package_names::provided_by(&record.package_record)).collect();
    let mut provided: Vec<Provided> = Vec::new();
    for package in records.iter().map(|record| &record.package_record) {
        let Ok(version) = package.version.to_string().parse::<pep440_rs::Version>() else { continue };
        for name in package_names::provided_by(package) {
            let firmness = if listed.contains(&name) || framework::PINNED.contains(&name.as_str()) {
                Firmness::Fixed
            } else if attempt.asked().of_pip().any(|asked| asked.is_named(&name) && asked.is_direct()) {
                Firmness::Replaced
            } else {
                Firmness::PulledIn
            };
            if !provided.iter().any(|known| known.name == name) {
                provided.push(Provided { name, version: Version::of(&version), firmness, extras: None });
            }
        }
    }
    provided
}
