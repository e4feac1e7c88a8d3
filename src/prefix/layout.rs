//! Where things are inside a prefix.

use std::path::{Path, PathBuf};

use rattler::install::PythonInfo;
use rattler_conda_types::{RepoDataRecord, Subdir};

use crate::{
    catalog::libraries,
    model::error::Result,
    util::{files, os, paths},
};

/// Links to the CUDA libraries alone: the whole of `lib` on the library path would break ssh.
pub const CUDA_VIEW: &str = "lib/cuenv-cuda";

/// A prefix is written into one folder, and may be moved to another path before it is used.
#[derive(Debug, Clone, Copy)]
pub struct Destination<'a> {
    /// Where the files are written.
    pub folder: &'a Path,
    /// What goes into scripts, links and libraries that name their own prefix.
    pub final_path: &'a Path,
}

impl<'a> Destination<'a> {
    pub fn in_place(folder: &'a Path) -> Self {
        Self { folder, final_path: folder }
    }
}

pub fn python_info(records: &[RepoDataRecord], platform: Subdir) -> Option<PythonInfo> {
    let python = records.iter().find(|record| record.package_record.name.as_normalized() == "python")?;
    PythonInfo::from_python_record(&python.package_record, platform).ok()
}

/// What goes on `PATH`, in order.
pub fn program_folders(prefix: &Path) -> Vec<PathBuf> {
    os::PROGRAM_FOLDERS.iter().map(|folder| paths::normalize(&prefix.join(folder))).collect()
}

pub fn conda_library_folder(prefix: &Path) -> PathBuf {
    prefix.join(os::NATIVE_ROOT).join(os::LIBRARIES)
}

/// Where NVIDIA's wheels keep their libraries. Those for CUDA 13 on Windows go one level deeper.
pub fn wheel_library_folders(site_packages: &Path) -> Result<Vec<PathBuf>> {
    let packages = files::entries(&site_packages.join("nvidia"))?.into_iter().chain([site_packages.join("cusparselt")]);
    let folders = packages.map(|package| package.join(os::LIBRARIES));
    Ok(folders.flat_map(|folder| [folder.join("x86_64"), folder]).filter(|folder| folder.is_dir()).collect())
}

/// The CUDA and torch libraries of a prefix, relative to it, as `site_packages` is.
pub fn guarded_libraries(prefix: &Path, site_packages: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    if let Some(site) = site_packages.map(|site| prefix.join(site)) {
        folders.extend(wheel_library_folders(&site)?);
        folders.push(site.join("torch/lib"));
    }
    folders.push(conda_library_folder(prefix));
    let mut found = Vec::new();
    for folder in folders {
        let guarded =
            files::entries(&folder)?.into_iter().filter(|path| libraries::is_guarded(&paths::file_name(path)));
        found.extend(guarded.map(|path| paths::relative_to(&path, prefix)));
    }
    Ok(found)
}

/// Fills `CUDA_VIEW` with links to the CUDA libraries among `guarded`.
pub fn write_cuda_view(destination: Destination, guarded: &[PathBuf]) -> Result<()> {
    for library in guarded.iter().filter(|path| libraries::cuda_name(&paths::file_name(path)).is_some()) {
        let link = destination.folder.join(CUDA_VIEW).join(paths::file_name(library));
        files::make_room(&link)?;
        os::symlink(&destination.final_path.join(library), &link)?;
    }
    Ok(())
}
