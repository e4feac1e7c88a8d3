//! Fills an empty folder with the conda packages and the wheels of a lock, which the cache must hold.

use std::path::Path;

use rattler_conda_types::Subdir;
use rayon::prelude::*;

use crate::{
    model::{error::Result, lock::Locked, pypi_package::PypiPackage},
    prefix::{
        conda_packages,
        layout::{self, Destination},
        linker::Linker,
        wheel_installer::WheelPlan,
    },
    sources::{cache::artifact::Artifact, context::Context},
    util::interrupt,
};

/// Local wheels' paths start from `base`, and `origin_of` gives a wheel's `direct_url.json`.
///
/// Returns a sample of the files, by which to notice a purge.
pub fn link_packages(
    context: &Context,
    locked: &Locked,
    base: &Path,
    origin_of: impl Fn(&PypiPackage) -> Option<String>,
    platform: Subdir,
    destination: Destination,
) -> Result<Vec<String>> {
    let linker = Linker::probe(context, destination.folder)?;
    let folders = &context.folders;
    let mut wheels = Vec::new();
    for package in locked.pypi.iter().filter(|package| package.is_wheel()) {
        wheels.extend(Artifact::pypi(package, base)?.map(|artifact| (artifact.entry(folders), origin_of(package))));
    }
    let plan_wheels = || -> Result<Vec<WheelPlan>> {
        let Some(python) = layout::python_info(&locked.conda, platform) else { return Ok(Vec::new()) };
        wheels.into_par_iter().map(|(entry, origin)| WheelPlan::of(&entry, origin, destination, &python)).collect()
    };
    let link_conda = || conda_packages::link(folders, &locked.conda, platform, destination, linker);
    let (sample_files, plans) = rayon::join(link_conda, plan_wheels);
    let sample_files = sample_files?;
    // One at a time: wheels may share files, and the later one must win every time.
    for plan in plans? {
        interrupt::check()?;
        plan.carry_out(linker)?;
    }
    Ok(sample_files)
}
