//! `list`.

use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use crate::{
    env::{
        by_hand::unmanaged::Unmanaged,
        store::{environment::Environment, generation::Generation, registry},
    },
    model::{error::Result, package_list::PackageSummary},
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

/// What is installed: the locked packages, and the Python packages that were installed by hand.
pub fn packages(session: &Session, name: Option<&str>) -> Result<Vec<PackageSummary>> {
    let generation = session.current_generation(name)?;
    let platform = session.platform()?;
    let mut packages = generation.locked(platform)?.packages();
    for found in Unmanaged::in_generation(&generation, platform)?.distributions {
        packages.retain(|locked| locked.name != found.name);
        packages.push(PackageSummary {
            name: found.name,
            version: found.version.to_string(),
            build: String::new(),
            source: "by hand".into(),
            size: None,
            sha256: None,
        });
    }
    packages.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(packages)
}
