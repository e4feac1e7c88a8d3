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
        pypi_package::PypiPackage,
        template::{Recipe, WheelPin},
        version::Version,
    },
    resolve::{attempt::Attempt, implied, one_route, torch_steering},
};

pub fn lock(attempt: &Attempt) -> Result<Locked> {
    if attempt.asked().framework_depends_on_python()
        && let Some(python) = one_route::try_conda(attempt)?.python_version()
    {
        let mut inputs = attempt.inputs.clone();
        inputs.manifest.conda.insert(0, CondaRequirement::python(&python.series())?);
        return lock(&Attempt { inputs: &inputs, ..*attempt });
    }
    let pip = &attempt.inputs.pip;
    let mut recipe = first_recipe(attempt)?;
    let is_torch_open = !has_framework(attempt) && recipe.wheels.is_empty();
    let mut limited = recipe.clone();
    if is_torch_open && torch_steering::is_needed(attempt) && !pip.requirements.is_empty() {
        limited.bounds.pip.extend(torch_steering::possible_releases(attempt));
    }
    let first_inputs = if is_torch_open { without_extensions(attempt) } else { attempt.inputs.clone() };
    let first = holding_frameworks(&Attempt { recipe: &limited, inputs: &first_inputs, ..*attempt })?;

    let before = recipe.clone();
    if is_torch_open && let Some(torch) = first.pypi_package(framework::TORCH).filter(|torch| torch.is_as_on_pypi(pip))
    {
        let version = Version::of(torch.version.clone().unwrap_or_default());
        recipe.wheels = torch_steering::pins(attempt, &version, |name| first.pypi_package(name).is_some())?;
    }
    recipe.bounds.extend(implied::bounds(&attempt.context().catalog, attempt.template, &first, attempt.platform));
    if recipe == before && first_inputs.pip.requirements == pip.requirements {
        return Ok(first);
    }
    // So that the bounds are met by other packages giving way, and not the framework that they are for.
    recipe.bounds.pip.extend(holds(&first, &recipe));
    let previous = Locked { conda: first.conda, ..attempt.previous.clone() };
    one_route::lock(&Attempt { recipe: &recipe, previous: &previous, ..*attempt })
}

/// uv would move a locked framework to get the newest release of a package that is being added.
fn holding_frameworks(attempt: &Attempt) -> Result<Locked> {
    let mut held = attempt.recipe.clone();
    held.bounds.pip.extend(holds(attempt.previous, attempt.recipe));
    match one_route::lock(&Attempt { recipe: &held, ..*attempt }) {
        Err(error) if error.is_conflict() && held != *attempt.recipe => one_route::lock(attempt),
        outcome => outcome,
    }
}

/// The releases of the frameworks' wheels in a solution, but for those that the recipe names.
fn holds(solution: &Locked, recipe: &Recipe) -> Vec<PipRequirement> {
    let is_open = |package: &&PypiPackage| {
        framework::is_part(&package.name) && recipe.wheels.iter().all(|pin| pin.name != package.name)
    };
    let hold = |package: &PypiPackage| {
        PipRequirement::parse(&format!("{}=={}", package.name, Version::of(package.version.as_ref()?).public())).ok()
    };
    solution.pypi.iter().filter(is_open).filter_map(hold).collect()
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

/// With torch in their place: their wheels cannot be looked for until it is chosen, and their sources need it.
pub fn without_extensions(attempt: &Attempt) -> Inputs {
    let makers = &attempt.context().catalog.makers;
    let mut inputs = attempt.inputs.clone();
    let is_extension = |asked: &PipRequirement| makers.of_package(asked.identity()).is_some();
    inputs.pip.requirements.retain(|asked| !is_extension(asked));
    if attempt.asked().of_pip().any(is_extension) {
        inputs.pip.requirements.insert(0, PipRequirement::built_in(framework::TORCH));
    }
    inputs
}
