//! For a manifest that names no template: the recipe that its own dependencies imply, and the build that it got.

use std::collections::BTreeSet;

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    model::{
        channel,
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::Result,
        errors::solve::SolveError,
        framework::{self, Framework},
        inputs::Inputs,
        lock::Locked,
        package_list,
        pip_requirement::PipRequirement,
        route::Route,
        source_line,
        template::{Recipe, Template, WheelPin},
        version::Version,
    },
    util::text,
};

/// The manifest's own dependencies, held to its CUDA.
pub fn recipe(catalog: &Catalog, inputs: &Inputs, platform: Subdir) -> Result<Recipe> {
    let cuda = inputs.required_cuda();
    let mut recipe = Recipe::default();
    if let Some(cuda) = cuda {
        let runtimes = ["pytorch-cuda", "cudatoolkit", "cuda-version"];
        recipe.bounds.conda = runtimes.map(|name| CondaRequirement::built_in(format!("{name} {cuda}.*"))).into();
    }
    let asked = |name: &str| {
        inputs
            .pip
            .requirements
            .iter()
            .find(|requirement| requirement.is_named(name) && requirement.applies_on(platform))
    };
    let Some(torch) = asked(framework::TORCH).filter(|torch| !torch.is_direct()) else { return Ok(recipe) };

    if inputs.manifest.cuda.is_none() && torch.pin().is_some_and(|version| version.to_string().ends_with("+cpu")) {
        let cpu_wheel = |name: &str| {
            let version = Version::of(asked(name)?.pin()?.clone().without_local());
            Some(WheelPin { name: name.into(), version, index: Some("cpu".into()), companion: false })
        };
        return Ok(Recipe {
            wheels: framework::TORCH_FAMILY.into_iter().filter_map(cpu_wheel).collect(),
            ..Recipe::default()
        });
    }
    // PyPI's torch for Linux has CUDA, so with no version of it asked for there is nothing to steer.
    if cuda.is_none() && !platform.is_windows() {
        return Ok(recipe);
    }

    let official = official_wheels(catalog, torch, cuda, platform)?;
    let wheels = official.wheels.iter().filter(|wheel| asked(&wheel.name).is_some());
    recipe.wheels = wheels.map(|wheel| WheelPin { companion: false, ..wheel.clone() }).collect();
    recipe.bounds.pip = official.bounds.pip.clone();
    recipe.code = official.code.clone();
    Ok(recipe)
}

/// Those of the newest torch that the requirement allows, and that was built for this CUDA.
fn official_wheels<'a>(
    catalog: &'a Catalog,
    torch: &PipRequirement,
    cuda: Option<CudaVersion>,
    platform: Subdir,
) -> Result<&'a Recipe, SolveError> {
    let is_allowed = |version: &Version| match (torch.pin(), torch.versions()) {
        (Some(pin), _) => Version::of(pin) == *version,
        (None, range) => {
            range.zip(version.as_str().parse().ok()).is_some_and(|(range, version)| range.contains(&version))
        }
    };
    let releases = catalog.of_framework(framework::TORCH).into_iter().filter(|(_, version)| is_allowed(version));
    let builds: Vec<_> =
        releases.filter_map(|(template, _)| Some((template.cuda, template.recipe(platform, Route::Wheels)?))).collect();
    if let Some((_, recipe)) = builds.iter().rfind(|(built_for, _)| cuda.is_none_or(|cuda| cuda == *built_for)) {
        return Ok(recipe);
    }
    let built_for: BTreeSet<_> = builds.iter().map(|(cuda, _)| cuda).collect();
    let hint = if built_for.is_empty() {
        "`cuenv templates` lists the builds".into()
    } else {
        format!("it was built for CUDA {}", text::join(built_for, ", "))
    };
    let wanted = cuda.map_or(format!("CUDA on {platform}"), |cuda| format!("CUDA {cuda} on {platform}"));
    Err(SolveError::CudaPinUnmatched {
        requirement: format!("`{}`{}", torch.as_str(), source_line::cite(&torch.line)),
        wanted,
        hint,
    })
}

/// The official template with the same torch and CUDA as a lock that was made without one.
pub fn template<'a>(catalog: &'a Catalog, inputs: &Inputs, locked: &Locked) -> Option<&'a Template> {
    let torch = locked.packages().into_iter().find(|package| matches!(package.name.as_str(), "torch" | "pytorch"))?;
    if torch.version.ends_with("+cpu") || framework::is_cpu_build("pytorch", &torch.build) {
        return None;
    }
    // A wheel brings its own CUDA, whatever conda has installed.
    let in_conda = framework::CUDA_RUNTIMES
        .iter()
        .find_map(|name| locked.conda_version(name))
        .filter(|_| torch.source != package_list::PYPI);
    let cuda = inputs.required_cuda().or(in_conda.as_ref().map(CudaVersion::of_package));
    let builds = catalog.builds_of(&Framework::new(framework::TORCH, Version::of(&torch.version)));
    builds.into_iter().find(|template| match cuda {
        Some(cuda) => cuda == template.cuda,
        None => template.recipe(Subdir::Linux64, Route::Wheels).is_some_and(Recipe::is_on_pypi),
    })
}

/// The route that such a lock's torch came by.
pub fn route(locked: &Locked) -> Route {
    match locked.conda_package("pytorch") {
        Some(torch) if channel::label(&torch.url) == channel::CONDA_FORGE => Route::CondaForge,
        Some(_) => Route::Channels,
        None => Route::Wheels,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resolve::sample::Channels;

    fn wheels(manifest: &str, platform: Subdir) -> Result<Vec<String>> {
        let channels = Channels::with(&[]);
        let recipe = recipe(&channels.context.catalog, &channels.inputs(manifest), platform)?;
        Ok(recipe
            .wheels
            .iter()
            .map(|pin| format!("{} {} {}", pin.name, pin.version, pin.index.as_deref().unwrap_or("pypi")))
            .collect())
    }

    #[test]
    fn a_stated_cuda_picks_the_official_wheels_of_what_is_listed() {
        let manifest = "cuda: '11.3'\ndependencies: [{pip: ['torch<1.12', torchvision]}]";
        assert_eq!(wheels(manifest, Subdir::Linux64).unwrap(), ["torch 1.11.0 cu113", "torchvision 0.12.0 cu113"]);
    }

    #[test]
    fn with_no_cuda_only_windows_needs_steering() {
        let manifest = "dependencies: [{pip: [torch==1.12.1]}]";
        assert!(wheels(manifest, Subdir::Linux64).unwrap().is_empty());
        assert_eq!(wheels(manifest, Subdir::Win64).unwrap(), ["torch 1.12.1 cu116"]);
    }

    #[test]
    fn a_cuda_that_torch_was_never_built_for_is_refused_with_its_line() {
        let error = wheels("cuda: '12.1'\ndependencies:\n- pip:\n  - torch==1.12.1", Subdir::Linux64).unwrap_err();
        assert_eq!(error.to_string(), "`torch==1.12.1` (cuenv.yaml:4) has no wheel for CUDA 12.1 on linux-64");
    }
}
