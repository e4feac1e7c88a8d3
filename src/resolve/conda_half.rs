//! What an attempt asks of conda.

use rattler_conda_types::RepoDataRecord;
use url::Url;

use crate::{
    model::{
        channel,
        code::Code,
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::conflict::Conflict,
        framework,
        lock::Note,
        package_names,
        pip_input::PipInput,
        target::Accelerator,
        version::Version,
    },
    resolve::{
        attempt::Attempt,
        conda_solve::{CondaProblem, FromPip},
        conda_variants, sibling, toolchain_packages,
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
    let mut problem = CondaProblem {
        constraints: attempt.bounds().conda,
        preferred: attempt.previous.conda.clone(),
        from_pip: left_to_pip(attempt, pip),
        as_of: manifest.cutoff(),
        ..CondaProblem::new(attempt.target(), channels(attempt, &requirements, notes)?, requirements)
    };
    problem.shared = sibling::versions_for_conda(attempt.sibling);
    // Other packages with CUDA code get the environment's: its major version always, its minor where they can.
    if let Some(cuda) = attempt.cuda() {
        for name in framework::CUDA_SELECTORS.into_iter().filter(|name| !manifest.lists_conda(name)) {
            problem.constraints.push(CondaRequirement::built_in(format!("{name} {}.*", cuda.major())));
            problem.favored.push(CondaRequirement::built_in(format!("{name} {}.*", cuda.series())));
        }
    }
    // The only FFmpeg that the pytorch channel has, and so the one that its torchvision reads videos with.
    if attempt.recipe.channels.iter().any(|name| name.starts_with("pytorch")) && !manifest.lists_conda("ffmpeg") {
        problem.favored.push(CondaRequirement::built_in("ffmpeg 4.*"));
    }
    Ok(problem)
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

pub fn solve(attempt: &Attempt, problem: &CondaProblem, notes: &mut Vec<Note>) -> Result<Vec<RepoDataRecord>> {
    let records = match as_locked(attempt, problem, notes)? {
        Some(records) => records,
        None => from_channels(attempt, problem, notes)?,
    };
    notes.extend(late_note(&with_companions(problem, &attempt.recipe.companions), &records));
    notes.extend(cpu_build_notes(attempt, &records));
    Ok(records)
}

fn with_companions(problem: &CondaProblem, companions: &[CondaRequirement]) -> CondaProblem {
    CondaProblem { requirements: [&problem.requirements[..], companions].concat(), ..problem.clone() }
}

/// A change to the pip side alone seldom moves a conda package, and then needs no channel's index.
fn as_locked(attempt: &Attempt, problem: &CondaProblem, notes: &mut Vec<Note>) -> Result<Option<Vec<RepoDataRecord>>> {
    if !attempt.only_pip_changed {
        return Ok(None);
    }
    let is_locked = |companion: &CondaRequirement| attempt.previous.conda_package(companion.name()).is_some();
    let (present, left_out): (Vec<_>, Vec<_>) = attempt.recipe.companions.iter().cloned().partition(is_locked);
    let Some(records) = with_companions(problem, &present).solve_with_preferred(attempt.context(), attempt.sources)?
    else {
        return Ok(None);
    };
    tracing::info!("the locked conda packages still suit");
    for companion in left_out {
        notes.push(attempt.leave_out(companion.name())?);
    }
    Ok(Some(records))
}

/// Where there is no solution, gives up companions that have no build and that nobody lists.
fn from_channels(attempt: &Attempt, problem: &CondaProblem, notes: &mut Vec<Note>) -> Result<Vec<RepoDataRecord>> {
    let mut companions = attempt.recipe.companions.clone();
    loop {
        let error = match solve_giving_way(attempt, &with_companions(problem, &companions)) {
            Ok(records) => return Ok(records),
            Err(error) => error,
        };
        let lacking = match error.conflict() {
            Some(Conflict::CondaUnavailable { requirement, .. }) if companions.contains(requirement) => {
                vec![requirement.clone()]
            }
            Some(_) if !companions.is_empty() => unsolvable_companions(attempt, problem, &companions)?,
            _ => Vec::new(),
        };
        if lacking.is_empty() {
            return Err(with_cpu_builds_named(attempt, problem, error));
        }
        for companion in &lacking {
            notes.push(attempt.leave_out(companion.name())?);
        }
        companions.retain(|companion| !lacking.contains(companion));
    }
}

/// `as-of` gives way first, package by package; then the locked Python and framework.
fn solve_giving_way(attempt: &Attempt, problem: &CondaProblem) -> Result<Vec<RepoDataRecord>> {
    let near_date = |problem: &CondaProblem| match problem.solve(attempt.context(), attempt.sources) {
        Err(error) if error.is_conflict() && problem.as_of.is_some() => {
            CondaProblem { may_be_later: true, ..problem.clone() }.solve(attempt.context(), attempt.sources)
        }
        solved => solved,
    };
    let holds = holds(attempt);
    match near_date(&CondaProblem { constraints: [&problem.constraints[..], &holds].concat(), ..problem.clone() }) {
        Err(error) if error.is_conflict() && !holds.is_empty() => near_date(problem),
        solved => solved,
    }
}

/// The solver's own account blames Python, or whatever else rules out the CUDA builds that there are.
fn with_cpu_builds_named(attempt: &Attempt, problem: &CondaProblem, mut error: Error) -> Error {
    if let Error::Unsolvable { conflict, .. } = &mut error
        && let Conflict::Conda { cpu_builds, .. } = &mut **conflict
        && attempt.template.is_none()
    {
        let mut on_cpu = CondaProblem { as_of: None, ..problem.clone() };
        on_cpu.target.accelerator = Accelerator::Cpu { beside_cuda: attempt.cuda() };
        for record in on_cpu.solve(attempt.context(), attempt.sources).unwrap_or_default() {
            let name = record.package_record.name.as_normalized();
            if framework::is_cpu_build(name, record.package_record.build.as_ref()) {
                cpu_builds.push(name.to_string());
            }
        }
    }
    error
}

fn late_note(problem: &CondaProblem, records: &[RepoDataRecord]) -> Option<Note> {
    let late = records.iter().filter(|record| problem.years_late(record) > 0).map(|record| &record.package_record);
    let late = text::join(late.map(|package| format!("{} {}", package.name.as_normalized(), package.version)), ", ");
    let message = format!("newer than `as-of`, since the channels have no older build that suits: {late}");
    (!late.is_empty()).then(|| Note::new(Code::AsOfRelaxed, message))
}

/// The solver would move these to get the newest release of a package that is being added.
fn holds(attempt: &Attempt) -> Vec<CondaRequirement> {
    let hold = |record: &RepoDataRecord| {
        let name = record.package_record.name.as_normalized();
        let version = Version::of(&record.package_record.version);
        let held =
            if name == "python" { Some(version.series()) } else { framework::is_part(name).then(|| version.release()) };
        Some(CondaRequirement::built_in(format!("{name} {}.*", held.filter(Version::is_plain)?)))
    };
    attempt.previous.conda.iter().filter_map(hold).collect()
}

fn cpu_build_notes(attempt: &Attempt, records: &[RepoDataRecord]) -> Vec<Note> {
    let Accelerator::Cuda(cuda) = attempt.target().accelerator else { return Vec::new() };
    let is_for_cpu = |asked: &&CondaRequirement| {
        records.iter().any(|record| conda_variants::is_unasked_cpu_build(asked, &record.package_record))
    };
    let note = |asked: &CondaRequirement| {
        Note::new(
            Code::CpuBuild,
            format!("{} is a CPU build: the channels have none for CUDA {cuda} that suits", asked.name()),
        )
    };
    attempt.manifest().conda.iter().filter(is_for_cpu).map(note).collect()
}

/// Judged without the user's other packages, or one of those could push a companion out unnoticed.
fn unsolvable_companions(
    attempt: &Attempt,
    problem: &CondaProblem,
    companions: &[CondaRequirement],
) -> Result<Vec<CondaRequirement>> {
    let mut bare = CondaProblem { as_of: None, ..problem.clone() };
    bare.requirements.retain(|requirement| requirement.is_python() || !attempt.manifest().conda.contains(requirement));
    bare.solve(attempt.context(), attempt.sources)?;

    let is_unsolvable = |companion: &&CondaRequirement| {
        let trial = with_companions(&bare, std::slice::from_ref(companion));
        trial.solve(attempt.context(), attempt.sources).is_err_and(|error| error.is_conflict())
    };
    Ok(companions.iter().filter(is_unsolvable).cloned().collect())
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
