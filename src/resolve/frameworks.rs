//! Locks an attempt whose requirements may bring a framework that its template does not name.
//!
//! A first solve chooses that framework's release with all the rest. A second takes the right build of it, within its bounds.

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        error::Result,
        framework,
        inputs::Inputs,
        lock::Locked,
        pip_requirement::PipRequirement,
        pypi_package::IndexKind,
        template::{Recipe, WheelPin},
        version::Version,
    },
    resolve::{attempt::Attempt, implied, one_route, torch_steering},
};

pub fn lock(attempt: &Attempt) -> Result<Locked> {
    let mut recipe = first_recipe(attempt)?;
    let is_torch_open = !has_framework(attempt) && recipe.wheels.is_empty();
    let mut limited = recipe.clone();
    if is_torch_open && torch_steering::is_needed(attempt) && !attempt.inputs.pip.requirements.is_empty() {
        limited.bounds.pip.extend(torch_steering::possible_releases(attempt));
    }
    let first_inputs = if is_torch_open { without_extensions(attempt) } else { attempt.inputs.clone() };
    let first = one_route::lock(&Attempt { recipe: &limited, inputs: &first_inputs, ..*attempt })?;

    let before = recipe.clone();
    if is_torch_open
        && let Some(torch) = first.pypi_package(framework::TORCH).filter(|torch| torch.index == Some(IndexKind::Pypi))
    {
        let version = Version::of(torch.version.clone().unwrap_or_default());
        recipe.wheels = torch_steering::pins(attempt, &version, |name| first.pypi_package(name).is_some())?;
    }
    recipe.bounds.extend(implied::bounds(&attempt.context().catalog, attempt.template, &first, attempt.platform));
    if recipe == before && first_inputs.pip.requirements == attempt.inputs.pip.requirements {
        return Ok(first);
    }
    // So that the bounds are met by other packages giving way, and not the framework that they are for.
    let releases =
        first.pypi.iter().filter(|package| framework::is_part(&package.name) && package.index == Some(IndexKind::Pypi));
    let releases = releases.filter(|package| recipe.wheels.iter().all(|pin| pin.name != package.name));
    let held: Vec<_> = releases
        .filter_map(|package| PipRequirement::parse(&format!("{}=={}", package.name, package.version.as_ref()?)).ok())
        .collect();
    recipe.bounds.pip.extend(held);
    let previous = Locked { conda: first.conda, ..attempt.previous.clone() };
    one_route::lock(&Attempt { recipe: &recipe, previous: &previous, ..*attempt })
}

fn has_framework(attempt: &Attempt) -> bool {
    attempt.template.is_some_and(|template| template.framework.is_some())
}

/// The attempt's own, held to the CUDA that is asked for, and with torch's wheels if the user pins it.
pub fn first_recipe(attempt: &Attempt) -> Result<Recipe> {
    let mut recipe = attempt.recipe.clone();
    if has_framework(attempt) {
        return Ok(recipe);
    }
    let asked = attempt.asked();
    if let Some(cuda) = attempt.cuda() {
        recipe
            .bounds
            .conda
            .extend(framework::CUDA_SELECTORS.map(|name| CondaRequirement::built_in(format!("{name} {cuda}.*"))));
    }
    let Some(pin) = asked.in_pip(&[framework::TORCH]).and_then(PipRequirement::pin) else { return Ok(recipe) };
    if attempt.manifest().cuda.is_none() && pin.to_string().ends_with("+cpu") {
        let cpu_wheel = |name: &str| {
            let version = Version::of(asked.in_pip(&[name])?.pin()?.clone().without_local());
            Some(WheelPin { name: name.into(), version, index: Some("cpu".into()), companion: false })
        };
        let wheels = framework::TORCH_FAMILY.into_iter().filter_map(cpu_wheel).collect();
        return Ok(Recipe { wheels, ..attempt.recipe.clone() });
    }
    if torch_steering::is_needed(attempt) {
        recipe.wheels = torch_steering::pins(attempt, &Version::of(pin), |name| asked.in_pip(&[name]).is_some())?;
    }
    Ok(recipe)
}

/// Their wheels cannot be looked for until torch is chosen, and their sources need it.
pub fn without_extensions(attempt: &Attempt) -> Inputs {
    let makers = &attempt.context().catalog.makers;
    let mut inputs = attempt.inputs.clone();
    inputs.pip.requirements.retain(|asked| makers.of_package(asked.identity()).is_none());
    inputs
}
