//! The frameworks in a solution that its template does not name: their bounds, and their builds in the catalogue.

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    model::{
        channel,
        cuda::CudaVersion,
        framework::{self, Framework},
        inference::Asked,
        inputs::Inputs,
        lock::Locked,
        pypi_package::IndexKind,
        route::Route,
        template::{Bounds, Template},
    },
};

/// What has rotted since their releases. `template` is the lock's own, whose recipe has its framework's bounds.
pub fn bounds(catalog: &Catalog, template: Option<&Template>, locked: &Locked, platform: Subdir) -> Bounds {
    let mut bounds = Bounds::default();
    for release in locked.frameworks() {
        if template.is_some_and(|template| template.is_of(&release.name)) {
            continue;
        }
        let builds = catalog.builds_of(&release);
        if let Some(recipe) = builds.iter().find_map(|build| build.recipe(platform, route(&release, locked))) {
            // That build need not be of the same CUDA.
            let on_others =
                recipe.bounds.conda.iter().filter(|bound| !framework::CUDA_SELECTORS.contains(&bound.name()));
            bounds.extend(Bounds { conda: on_others.cloned().collect(), pip: recipe.bounds.pip.clone() });
        }
    }
    bounds
}

/// The official template with the same release and CUDA as the main framework of this solution, and its route.
pub fn build<'a>(
    catalog: &'a Catalog,
    inputs: &Inputs,
    locked: &Locked,
    platform: Subdir,
) -> Option<(&'a Template, Route)> {
    let release = locked.frameworks().into_iter().next().filter(|_| !platform.is_osx())?;
    let template = match release.name.as_str() {
        framework::TORCH => torch_build(catalog, &release, inputs.asked(platform), locked),
        // With no plugin it runs on the CPU.
        framework::JAX => {
            let plugin = locked.pypi.iter().find(|package| package.name.starts_with("jax-cuda"))?;
            let cuda = CudaVersion::in_name(&plugin.name)?;
            catalog.builds_of(&release).into_iter().find(|build| build.cuda.is_some_and(|own| cuda.includes(own)))
        }
        _ => catalog.builds_of(&release).pop(),
    };
    Some((template?, route(&release, locked)))
}

fn torch_build<'a>(catalog: &'a Catalog, release: &Framework, asked: Asked, locked: &Locked) -> Option<&'a Template> {
    let stated = asked.required_cuda();
    // A wheel brings its own CUDA, whatever conda has installed.
    let cuda = match locked.pypi_package(framework::TORCH) {
        Some(wheel) => match &wheel.index {
            Some(IndexKind::Torch(folder)) => CudaVersion::in_tag(folder)?,
            _ if wheel.is_as_on_pypi(asked.pip) => return catalog.build_on_pypi(release),
            _ => CudaVersion::in_tag(release.version.as_str()).or(stated)?,
        },
        None if framework::is_cpu_build("pytorch", locked.conda_package("pytorch")?.package_record.build.as_ref()) => {
            return None;
        }
        None => {
            let runtime = framework::CUDA_RUNTIMES.iter().find_map(|name| locked.conda_version(name));
            stated.or(runtime.as_ref().map(CudaVersion::of_package))?
        }
    };
    catalog.builds_of(release).into_iter().find(|template| template.cuda == Some(cuda))
}

/// The route that a framework came by.
pub fn route(release: &Framework, locked: &Locked) -> Route {
    let Some(package) = locked.conda_provider(&release.name) else { return Route::Wheels };
    match locked.conda_package(package.name.as_normalized()) {
        Some(record) if channel::label(&record.url) != channel::CONDA_FORGE => Route::Channels,
        _ => Route::CondaForge,
    }
}
