//! What an attempt asks of conda.

use rattler_conda_types::RepoDataRecord;
use url::Url;

use crate::{
    model::{
        channel,
        code::Code,
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        framework,
        lock::Note,
        package_names,
        pip_input::PipInput,
        version::Version,
    },
    resolve::{
        attempt::Attempt,
        conda_solve::{CondaProblem, FromPip},
        toolchain_packages,
    },
    util::{error::InputError, text},
};

pub fn problem(attempt: &Attempt, pip: &PipInput, notes: &mut Vec<Note>) -> Result<CondaProblem> {
    let manifest = attempt.manifest();
    let mut requirements = [&attempt.recipe.conda[..], &manifest.conda].concat();
    // A bare `python` names no version, so the template's still holds.
    let names_python_version =
        manifest.conda.iter().any(|requirement| requirement.is_python() && !requirement.is_bare());
    if let Some(template) = attempt.template
        && !names_python_version
    {
        requirements.push(CondaRequirement::built_in(format!("python {}.*", template.python)));
    }
    if attempt.template.is_some() || manifest.lists_conda("python") || !pip.requirements.is_empty() {
        requirements.push(CondaRequirement::built_in("pip"));
    }
    Ok(CondaProblem {
        target: attempt.target(),
        channels: channels(attempt, &requirements, notes)?,
        requirements,
        constraints: attempt.bounds().conda,
        preferred: attempt.previous.conda.clone(),
        from_pip: left_to_pip(attempt, pip),
        as_of: manifest.cutoff(),
    })
}

fn channels(attempt: &Attempt, requirements: &[CondaRequirement], notes: &mut Vec<Note>) -> Result<Vec<Url>> {
    let canonical = |name: &str| attempt.sources.canonical_channel(&attempt.context().variables.expand(name));
    let mut channels = attempt.recipe.channels.iter().map(|name| canonical(name)).collect::<Result<Vec<_>>>()?;
    for name in attempt.manifest().channels.iter().filter(|name| *name != "nodefaults") {
        let url = canonical(name)?;
        match attempt.sources.effective_conda_url(&url) {
            Ok(_) => channels.push(url),
            Err(refusal) => notes
                .push(Note::new(Code::ChannelSkipped, format!("{} was not searched: {refusal}", channel::label(&url)))),
        }
    }
    channels.push(canonical(channel::CONDA_FORGE)?);
    for name in requirements.iter().filter_map(CondaRequirement::channel) {
        channels.push(canonical(name)?);
    }
    Ok(text::unique(channels))
}

/// The recipe's wheels, and the packages that the user pins for pip.
fn left_to_pip(attempt: &Attempt, pip: &PipInput) -> Vec<FromPip> {
    let from_pip =
        |name: &str, version: Version| FromPip { conda_name: package_names::conda_name(name).into(), version };
    let mut packages: Vec<_> =
        attempt.recipe.wheels.iter().map(|pin| from_pip(&pin.name, pin.version.clone())).collect();
    for requirement in &pip.requirements {
        let (Some(name), Some(version)) = (requirement.name(), requirement.pin()) else { continue };
        let package = from_pip(name, Version::of(version));
        let is_condas = attempt.manifest().lists_conda(&package.conda_name) || matches!(name, "python" | "pip");
        let is_templates = attempt.template.is_some() && framework::PINNED.contains(&name);
        let is_known = packages.iter().any(|known| known.conda_name == package.conda_name);
        if !is_condas && !is_templates && !is_known && !requirement.has_marker() {
            packages.push(package);
        }
    }
    packages
}

/// Where there is no solution, gives up companions that have no build, then `as-of`.
pub fn solve(attempt: &Attempt, problem: &CondaProblem, notes: &mut Vec<Note>) -> Result<Vec<RepoDataRecord>> {
    let solve_with = |companions: &[CondaRequirement], as_of| {
        let requirements = [&problem.requirements[..], companions].concat();
        CondaProblem { requirements, as_of, ..problem.clone() }.solve(attempt.context(), attempt.sources)
    };
    let mut companions = attempt.recipe.companions.clone();
    let mut solved = solve_with(&companions, problem.as_of);
    if solved.as_ref().is_err_and(Error::is_conflict) && !companions.is_empty() {
        companions = available_companions(attempt, problem, notes)?;
        solved = solve_with(&companions, problem.as_of);
    }
    if solved.as_ref().is_err_and(Error::is_conflict) && problem.as_of.is_some() {
        solved = solve_with(&companions, None);
        let message = "the channels no longer have a set of conda packages as old as `as-of`, so later ones were taken";
        notes.push(Note::new(Code::AsOfRelaxed, message));
    }
    solved
}

/// Judged without the user's other packages, or one of those could push a companion out unnoticed.
fn available_companions(
    attempt: &Attempt,
    problem: &CondaProblem,
    notes: &mut Vec<Note>,
) -> Result<Vec<CondaRequirement>> {
    let mut bare = CondaProblem { as_of: None, ..problem.clone() };
    bare.requirements.retain(|requirement| requirement.is_python() || !attempt.manifest().conda.contains(requirement));
    bare.solve(attempt.context(), attempt.sources)?;

    let mut available = Vec::new();
    for companion in &attempt.recipe.companions {
        let mut trial = bare.clone();
        trial.requirements.push(companion.clone());
        if trial.solve(attempt.context(), attempt.sources).is_err_and(|error| error.is_conflict()) {
            notes.push(attempt.companion_left_out(companion.name()));
        } else {
            available.push(companion.clone());
        }
    }
    Ok(available)
}

/// The problem with the first toolchain that is available beside its packages.
pub fn with_toolchain(attempt: &Attempt, problem: CondaProblem, notes: &mut Vec<Note>) -> Result<CondaProblem> {
    let context = attempt.context();
    let cuda = attempt.cuda().ok_or_else(|| {
        InputError::invalid_file("a toolchain needs a CUDA version", "add `template:` or `cuda:` to cuenv.yaml")
    })?;
    let mut last_failure = None;
    for choice in toolchain_packages::choices(&context.catalog, cuda, &problem.target) {
        let mut trial = problem.clone();
        if let Some(name) = &choice.channel {
            trial.channels.insert(0, attempt.sources.canonical_channel(name)?);
        }
        trial.requirements.extend(choice.requirements);
        let undated = CondaProblem { as_of: None, ..trial.clone() };
        match undated.solve(context, attempt.sources) {
            Ok(_) => {
                notes.extend(choice.note);
                return Ok(trial);
            }
            Err(error) if error.allows_another_route() => last_failure = Some(error),
            Err(error) => return Err(error),
        }
    }
    last_failure.map_or(Ok(problem), Err)
}
