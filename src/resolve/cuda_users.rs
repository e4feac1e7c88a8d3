//! The wheels in a solution, beside its main framework, that need CUDA libraries from the environment.

use crate::{
    catalog::{
        cuda_suppliers::Supplier,
        known_packages::{KnownPackage, WheelBuild},
        lookup::Catalog,
    },
    model::{
        conda_requirement::CondaRequirement, cuda::CudaVersion, framework, lock::Locked, pypi_package::PypiPackage,
        version::Version,
    },
    resolve::attempt::Attempt,
    util::text,
};

pub struct CudaUser<'a> {
    pub name: String,
    pub known: &'a KnownPackage,
    pub build: &'a WheelBuild,
}

/// `stated` is the CUDA of the manifest or its template.
pub fn among<'a>(catalog: &'a Catalog, locked: &Locked, stated: Option<CudaVersion>) -> Vec<CudaUser<'a>> {
    let has_cuda = stated.or(locked.cuda_of_wheels()).is_some();
    let main = locked.frameworks().into_iter().next().map(|main| main.name).unwrap_or_default();
    let user = |package: &PypiPackage| {
        let known = catalog.packages.named(&package.name).filter(|known| known.uses_gpu(has_cuda, false))?;
        let build = known.build_of(&package.name, &Version::of(package.version.as_ref()?))?;
        Some(CudaUser { name: package.name.clone(), known, build })
    };
    let others =
        locked.pypi.iter().filter(|package| package.is_wheel() && !framework::is_part_of(&package.name, &main));
    others.filter_map(user).collect()
}

pub fn lacking(build: &WheelBuild, locked: &Locked) -> Vec<Supplier> {
    let suppliers = build.libraries.iter().filter_map(|soname| Supplier::of(soname, build.cuda));
    text::unique(suppliers.filter(|supplier| !supplier.is_in(locked)))
}

/// A package that compiles kernels as it runs and has nothing to do that with, and the conda packages that it needs.
pub fn lacking_compiler(attempt: &Attempt, locked: &Locked) -> Option<(String, Vec<CondaRequirement>)> {
    const COMPILERS: [&str; 4] = ["nvidia-cuda-nvcc", "nvidia-nvvm", "cuda-nvvm", "cudatoolkit"];
    let packages = locked.packages();
    if packages.iter().any(|package| COMPILERS.iter().any(|start| package.name.starts_with(start))) {
        return None;
    }
    let cuda = attempt.cuda().or(locked.cuda_of_wheels());
    let listed = attempt.inputs.requests.package_names();
    let (name, known) = packages.into_iter().find_map(|package| {
        let is_alone = listed.contains(&package.name) && locked.frameworks().is_empty();
        let known = attempt.context().catalog.packages.named(&package.name);
        let known = known.filter(|known| !known.compiler.is_empty() && known.uses_gpu(cuda.is_some(), is_alone))?;
        Some((package.name, known))
    })?;
    let is_one_package = cuda.is_some_and(|cuda| cuda.major() < 12);
    Some((name, if is_one_package { vec![CondaRequirement::built_in("cudatoolkit")] } else { known.compiler.clone() }))
}
