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
    pub disk: Disk,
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
    let read: Vec<_> = registry::complete_folders(session.folders())?.par_iter().map(|folder| read(folder)).collect();
    let mut listed = Vec::new();
    for one in read {
        match one {
            Ok(one) => listed.push(one),
            Err(error) => session.reporter().warn(&error.to_string()),
        }
    }
    Ok(listed)
}

fn read(folder: &Path) -> Result<Listed> {
    let generation = Generation::require_current(&Environment::open(folder)?)?;
    let disk = DiskUse::of(folder)?;
    Ok(Listed { generation, disk: Disk { files: disk.files(), bytes: disk.bytes(), own_bytes: disk.own_bytes() } })
}
