//! A spare copy of each environment's manifest and lock, in the config folder.
//!
//! Clusters purge scratch files that have not been read for weeks, and a lock is the least read of all.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    env::store::{environment::Environment, generation::Generation, project::ProjectFiles},
    model::{error::Result, lock, manifest},
    sources::settings::folders::Folders,
    util::{digest, files, stored},
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Spare {
    format: u32,
    pub generation: u32,
    #[serde(rename = "spec")]
    manifest: String,
    lock: String,
}

impl Spare {
    pub fn into_files(self) -> ProjectFiles {
        ProjectFiles { manifest: self.manifest, lock: self.lock }
    }
}

pub fn path_of(folders: &Folders, environment: &Environment) -> PathBuf {
    folders.config.join("spare-locks").join(format!("{}.json", &digest::of_path(&environment.folder)[..32]))
}

pub(super) fn keep(folders: &Folders, generation: &Generation) -> Result<()> {
    let spare = Spare {
        format: FORMAT,
        generation: generation.number,
        manifest: fs_err::read_to_string(generation.file(manifest::FILE_NAME))?,
        lock: fs_err::read_to_string(generation.file(lock::FILE_NAME))?,
    };
    Ok(files::write_private(&path_of(folders, &generation.environment), stored::render(&spare)?)?)
}

pub fn exists(folders: &Folders, environment: &Environment) -> bool {
    path_of(folders, environment).exists()
}

pub fn read(folders: &Folders, environment: &Environment) -> Result<Option<Spare>> {
    if !exists(folders, environment) {
        return Ok(None);
    }
    Ok(Some(stored::read(&path_of(folders, environment), FORMAT)?))
}

pub(super) fn forget(folders: &Folders, environment: &Environment) -> Result<()> {
    if exists(folders, environment) {
        files::remove(&path_of(folders, environment))?;
    }
    Ok(())
}
