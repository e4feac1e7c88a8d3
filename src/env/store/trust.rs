//! Which projects the shell hook may activate. Trust is in one text of `cuenv.yaml`, in one folder.

use std::path::{Path, PathBuf};

use crate::{
    env::store::project,
    model::{error::Result, manifest},
    sources::settings::folders::Folders,
    util::{digest, files},
};

/// Holds the digest of the `cuenv.yaml` that the user allowed in this folder.
pub fn file_of(folders: &Folders, project: &Path) -> PathBuf {
    folders.home.join("trusted-1").join(digest::of_folder(project))
}

fn manifest_digest(project: &Path) -> Result<String> {
    project::file_digest(&project.join(manifest::FILE_NAME))
}

pub fn is_granted(folders: &Folders, project: &Path) -> Result<bool> {
    Ok(files::read_if_present(&file_of(folders, project))? == Some(manifest_digest(project)?))
}

pub fn grant(folders: &Folders, project: &Path) -> Result<()> {
    if !is_granted(folders, project)? {
        files::write_atomic(&file_of(folders, project), manifest_digest(project)?)?;
    }
    Ok(())
}

pub fn revoke(folders: &Folders, project: &Path) -> Result<()> {
    Ok(files::remove(&file_of(folders, project))?)
}

/// The hook watches this file.
/// It cannot watch a variant's pointer without asking the driver at every prompt which variant that is.
pub fn touch(folders: &Folders, project: &Path) {
    files::touch(&file_of(folders, project));
}
