//! Carries an attempt through: conda first, then PyPI on top of it.

use std::collections::BTreeMap;

use rattler_conda_types::RepoDataRecord;

use crate::{
    model::{
        error::Result, errors::conflict::Conflict, gpu::Arch, lock::Locked, package_names,
        pip_requirement::PipRequirement, processor,
    },
    prefix::{compilers::toolchain::Toolchain, layout, tools},
    resolve::{
        attempt::Attempt, audit, conda_half, conda_solve::FromPip, pypi_half, pypi_retries::BuildEnvironment,
        toolbox::Toolbox,
    },
    util::os,
};

/// How often conda is solved again, to make room for a version that pip needs.
const ROUNDS: usize = 3;
/// Those of the user's requirements that build scripts tend to import.
const IMPORTED_BY_BUILDS: [&str; 8] =
    ["torch", "torchvision", "numpy", "cython", "packaging", "ninja", "tensorflow", "tensorflow-gpu"];
const BUILD_TOOLS: [&str; 4] = ["setuptools<80", "wheel", "numpy", "packaging"];

pub fn lock(attempt: &Attempt) -> Result<Locked> {
    lock_with(attempt, Some(&|chosen| build_environment(attempt, chosen)))
}

/// For a trial, which is not worth installing a torch for.
pub fn lock_without_builds(attempt: &Attempt) -> Result<Locked> {
    lock_with(attempt, None)
}

/// The solution of the conda half alone.
pub fn try_conda(attempt: &Attempt) -> Result<Locked> {
    let mut unused_notes = Vec::new();
    let problem = conda_half::problem(attempt, &attempt.pip_input()?, &mut unused_notes)?;
    Ok(Locked { conda: conda_half::solve(attempt, &problem, &mut unused_notes)?, ..Locked::default() })
}

/// Installs one, from the conda packages that were chosen.
type MakeBuildEnvironment<'a> = &'a dyn Fn(&[RepoDataRecord]) -> Result<BuildEnvironment>;

fn lock_with(attempt: &Attempt, make_environment: Option<MakeBuildEnvironment>) -> Result<Locked> {
    // Before any solve: a route whose index is turned off is passed over at once.
    if attempt.recipe.needs_torch_index() {
        attempt.sources.torch_mirror()?;
    }
    let pip = attempt.pip_input()?;
    let mut notes = Vec::new();
    let mut problem = conda_half::problem(attempt, &pip, &mut notes)?;
    if attempt.manifest().toolchain {
        problem = conda_half::with_toolchain(attempt, problem, &mut notes)?;
    }

    for _ in 0..ROUNDS {
        let mut locked = Locked {
            route: attempt.template.is_some().then_some(attempt.recipe.route),
            channels: problem.channels.clone(),
            notes: notes.clone(),
            requires: Some(BTreeMap::new()),
            ..Locked::default()
        };
        locked.conda = conda_half::solve(attempt, &problem, &mut locked.notes)?;
        let level = processor::level_needed_by(&locked.conda);
        locked.virtual_packages = problem.target.virtual_packages(attempt.context().catalog.cuda.newest(), level);
        if !pip.requirements.is_empty() || !attempt.recipe.wheels.is_empty() {
            let chosen = locked.conda.clone();
            let make_environment = make_environment.map(|make| move || make(&chosen));
            pypi_half::solve(attempt, &pip, &mut locked, make_environment.as_ref().map(|make| make as _))?;
        }
        let taken_over = taken_over_by_pip(&locked);
        if taken_over.is_empty() {
            audit::check(attempt, &pip, &locked)?;
            return Ok(locked);
        }
        problem.from_pip.extend(taken_over);
    }
    Err(Conflict::CondaAgainstPypi.into())
}

/// The packages that both halves would install.
fn taken_over_by_pip(locked: &Locked) -> Vec<FromPip> {
    let mut taken_over = Vec::new();
    // One distribution can be several conda packages, such as matplotlib and matplotlib-base.
    for record in locked.conda.iter().map(|record| &record.package_record) {
        if let Some(package) = package_names::provided_by(record).iter().find_map(|name| locked.pypi_package(name)) {
            let version = package.version.clone().unwrap_or_else(|| record.version.to_string());
            taken_over.push(FromPip { conda_name: record.name.as_normalized().into(), version: version.into() });
        }
    }
    taken_over
}

/// Locks and installs the framework for this machine, without the packages that have to be built.
fn build_environment(attempt: &Attempt, chosen: &[RepoDataRecord]) -> Result<BuildEnvironment> {
    let Toolbox { context, host } = attempt.toolbox;
    context.reporter.step("A package's build script needs the environment, so the rest is installed first");
    let mut inputs = attempt.inputs.clone();
    inputs.pip.requirements.retain(|requirement| IMPORTED_BY_BUILDS.iter().any(|name| requirement.is_named(name)));
    inputs.pip.requirements.extend(BUILD_TOOLS.map(PipRequirement::built_in));
    let for_other_platform = attempt.template.filter(|_| attempt.platform != host.platform);
    let recipe = for_other_platform.and_then(|template| template.recipe(host.platform, attempt.recipe.route));
    let previous = Locked { conda: chosen.into(), ..attempt.previous.clone() };
    let for_host = Attempt {
        inputs: &inputs,
        platform: host.platform,
        recipe: recipe.unwrap_or(attempt.recipe),
        previous: &previous,
        ..*attempt
    };
    let locked = lock_with(&for_host, None)?;

    let folder = tools::build_environment(context, attempt.sources, &locked, inputs.base(), host)?;
    let mut variables = context.variables.clone();
    variables.prepend("PATH", layout::program_folders(&folder));
    if inputs.manifest.toolchain {
        // Nothing is compiled here, but scripts refuse to go on without some architecture.
        let toolchain =
            Toolchain::of(&locked, &context.variables, &context.catalog)?.aimed_at(&[Arch(75)], &context.catalog);
        toolchain.apply(&folder, &mut variables);
    }
    Ok(BuildEnvironment { python: folder.join(os::PYTHON), variables })
}
