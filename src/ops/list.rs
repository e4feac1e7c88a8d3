//! `list`.

use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use crate::{
    env::store::{environment::Environment, generation::Generation, registry},
    model::error::Result,
    ops::session::Session,
    util::disk_use::DiskUse,
};

pub struct Listed {
    pub generation: Generation,
    /// `None` if a folder in it cannot be read.
    pub disk: Option<Disk>,
}

/// Of all an environment's generations.
#[derive(Serialize)]
pub struct Disk {
    pub files: u64,
    pub bytes: u64,
    /// Not hard-linked from the cache or another environment.
    pub own_bytes: u64,
}

/// One that cannot be read is warned of, so that it does not hide the others.
pub fn list(session: &Session) -> Result<Vec<Listed>> {
    let read: Vec<_> =
        registry::complete_folders(session.folders())?.par_iter().map(|folder| read(session, folder)).collect();
    let mut listed = Vec::new();
    for one in read {
        match one {
            Ok(one) => listed.push(one),
            Err(error) => session.reporter().warn(&error.to_string()),
        }
    }
    Ok(listed)
}

fn read(session: &Session, folder: &Path) -> Result<Listed> {
    let generation = Generation::require_current(&Environment::open(folder)?)?;
    let disk = match DiskUse::of(folder) {
        Ok(used) => Some(Disk { files: used.files(), bytes: used.bytes(), own_bytes: used.own_bytes() }),
        Err(error) => {
            session.reporter().warn(&format!("the size of {} is not known: {error}", generation.environment.name));
            None
        }
    };
    Ok(Listed { generation, disk })
}
