//! Fills an empty folder with the conda packages and the wheels of a lock, which the cache must hold.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    model::{error::Result, lock::Locked, pypi_package::PypiPackage},
    prefix::{
        conda_packages,
        layout::{self, Destination},
        linker::Linker,
        wheel_installer,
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
    let sample_files = conda_packages::link(&context.folders, &locked.conda, platform, destination, linker)?;
    if let Some(python) = layout::python_info(&locked.conda, platform) {
        // One at a time: wheels may share files, and the later one must win every time.
        for package in locked.pypi.iter().filter(|package| package.is_wheel()) {
            interrupt::check()?;
            if let Some(artifact) = Artifact::pypi(package, base)? {
                wheel_installer::install(
                    &artifact.entry(&context.folders),
                    origin_of(package),
                    destination,
                    &python,
                    linker,
                )?;
            }
        }
    }
    Ok(sample_files)
}
