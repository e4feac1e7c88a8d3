//! Carries an attempt through: conda first, then PyPI on top of it.

use crate::{
    model::{
        error::Result, errors::conflict::Conflict, gpu::Arch, lock::Locked, pip_requirement::PipRequirement,
        pypi_package::PypiPackage,
    },
    prefix::{compilers::toolchain::Toolchain, layout, tools},
    resolve::{
        attempt::Attempt,
        conda_half,
        conda_solve::FromPip,
        pypi_half::{self, BuildEnvironment, MakeBuildEnvironment},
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

/// Whether the conda half alone has a solution.
pub fn try_conda(attempt: &Attempt) -> Result<()> {
    let mut unused_notes = Vec::new();
    let problem = conda_half::problem(attempt, &attempt.pip_input()?, &mut unused_notes)?;
    conda_half::solve(attempt, &problem, &mut unused_notes)?;
    Ok(())
}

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
            virtual_packages: problem.virtual_packages(&attempt.context().catalog),
            channels: problem.channels.clone(),
            notes: notes.clone(),
            ..Locked::default()
        };
        locked.conda = conda_half::solve(attempt, &problem, &mut locked.notes)?;
        if !pip.requirements.is_empty() || !attempt.recipe.wheels.is_empty() {
            pypi_half::solve(attempt, &pip, &mut locked, make_environment)?;
        }
        let taken_over = taken_over_by_pip(&locked);
        if taken_over.is_empty() {
            return Ok(locked);
        }
        problem.from_pip.extend(taken_over);
    }
    Err(Conflict::CondaAgainstPypi.into())
}

/// The packages that both halves would install.
fn taken_over_by_pip(locked: &Locked) -> Vec<FromPip> {
    let in_both = |package: &PypiPackage| {
        let record = locked.conda_provider(&package.name)?;
        let version = package.version.clone().unwrap_or_else(|| record.version.to_string());
        Some(FromPip { conda_name: record.name.as_normalized().into(), version: version.into() })
    };
    locked.pypi.iter().filter_map(in_both).collect()
}

/// Locks and installs the framework for this machine, without the packages that have to be built.
fn build_environment(attempt: &Attempt, chosen: &Locked) -> Result<BuildEnvironment> {
    let Toolbox { context, host } = attempt.toolbox;
    context.reporter.step("A package's build script needs the environment, so the rest is installed first");
    let mut inputs = attempt.inputs.clone();
    inputs.pip.requirements.retain(|requirement| IMPORTED_BY_BUILDS.iter().any(|name| requirement.is_named(name)));
    inputs.pip.requirements.extend(BUILD_TOOLS.map(PipRequirement::built_in));
    let recipe = attempt.template.and_then(|template| template.recipe(host.platform, attempt.recipe.route));
    let previous = Locked { conda: chosen.conda.clone(), ..attempt.previous.clone() };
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
