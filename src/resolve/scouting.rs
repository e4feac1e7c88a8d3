//! Where a framework's version is open, asks which release and which Python the PyPI requirements would take.

use rattler_conda_types::Subdir;

use crate::{
    model::{
        error::Result,
        framework,
        inputs::Inputs,
        lock::Locked,
        manifest::Manifest,
        pip_requirement::PipRequirement,
        template::{Recipe, Template},
        version::Version,
    },
    resolve::{attempt::Attempt, frameworks, implied, one_route, python_choice, toolbox::Toolbox},
};

/// Puts the templates of that release first, and gives that Python. `templates` are of one framework, the best first.
///
/// It runs none of the user's own code. Requirements that have no solution change nothing: the real solve reports them.
pub fn reorder(
    toolbox: Toolbox,
    inputs: &Inputs,
    platform: Subdir,
    templates: &mut [Template],
) -> Result<Option<Version>> {
    let mut inputs = Inputs {
        manifest: Manifest {
            template: None,
            cuda: None,
            toolchain: false,
            gpus: Vec::new(),
            channels: Vec::new(),
            ..inputs.manifest.clone()
        },
        pip: inputs.pip.clone().without_torch_index(),
        ..Inputs::default()
    };
    inputs.manifest.conda.retain(|asked| asked.is_python());
    inputs.pip.requirements.retain(|asked| !asked.is_direct() && !framework::COMPANIONS.contains(&asked.identity()));
    if inputs.pip.requirements.is_empty() {
        return Ok(None);
    }
    for range in ranges(templates) {
        let mut trial = inputs.clone();
        trial.pip.requirements.extend(range);
        match solve(toolbox, &trial, platform) {
            Ok(locked) => {
                let python = python_within_bounds(toolbox, trial, platform, &locked)?;
                let chosen = locked.frameworks();
                templates.sort_by_key(|template| {
                    !template.framework.as_ref().is_some_and(|release| chosen.contains(release))
                });
                return Ok(python.map(|python| python.series()));
            }
            Err(error) if error.allows_another_route() || error.pypi_failure().is_some() => {
                tracing::info!("no guidance from PyPI: {error}")
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// The real solve will bound some packages, and their older releases may have no wheel for the newest Python.
fn python_within_bounds(
    toolbox: Toolbox,
    mut inputs: Inputs,
    platform: Subdir,
    open: &Locked,
) -> Result<Option<Version>> {
    let catalog = &toolbox.context.catalog;
    let version_of = |name: &str| open.distribution_version(name);
    let mut bounds = implied::bounds(catalog, None, open, platform);
    bounds.pip.extend(catalog.breakages.among(&version_of).into_iter().filter_map(|row| row.bound.clone()));
    let mut overstepped = inputs.bounds_to_apply(&bounds).pip;
    overstepped.retain(|bound| {
        open.pypi_package(bound.identity()).is_some()
            && version_of(bound.identity()).is_some_and(|version| !bound.allows(&version))
    });
    if overstepped.is_empty() {
        return Ok(open.python_version());
    }
    inputs.pip.requirements.extend(overstepped);
    match solve(toolbox, &inputs, platform) {
        Ok(bounded) if bounded.frameworks() == open.frameworks() => Ok(bounded.python_version()),
        Err(error) if !error.allows_another_route() && error.pypi_failure().is_none() => Err(error),
        _ => Ok(open.python_version()),
    }
}

/// Up to the best template's release, since later ones are too new for the GPU or for `as-of`; then all of them.
fn ranges(templates: &[Template]) -> Vec<Option<PipRequirement>> {
    let releases = || templates.iter().filter_map(|template| template.framework.as_ref());
    let versions = || releases().map(|release| &release.version);
    let (Some(best), Some(oldest), Some(newest)) = (releases().next(), versions().min(), versions().max()) else {
        return vec![None];
    };
    let mut ends = vec![&best.version, newest];
    ends.dedup();
    ends.into_iter().map(|end| PipRequirement::parse(&format!("{}>={oldest},<{end}.1", best.name)).ok()).collect()
}

fn solve(toolbox: Toolbox, inputs: &Inputs, platform: Subdir) -> Result<Locked> {
    let attempt = Attempt {
        toolbox,
        sources: &toolbox.context.sources_for(inputs)?,
        inputs,
        template: None,
        recipe: &Recipe::default(),
        platform,
        previous: &Locked::default(),
        only_pip_changed: false,
        sibling: &Locked::default(),
    };
    let inputs = frameworks::without_extensions(&attempt);
    python_choice::lock_with_best(&Attempt { inputs: &inputs, ..attempt }, one_route::lock_without_builds)
}
