//! Hides a folder's conflicting libraries, and nothing else in it, behind a folder of links.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{
    catalog::libraries,
    env::store::{generation::Generation, record::Record},
    model::error::Result,
    sources::{context::Context, settings::folders::Folders},
    util::{binary::library_name, digest, files, os, paths},
};

/// The folder itself where nothing in it conflicts.
pub fn without_conflicts(context: &Context, generation: &Generation, folder: &Path) -> PathBuf {
    let real = paths::real(&context.directory.join(folder));
    if real.starts_with(paths::real(&generation.prefix())) {
        return folder.into();
    }
    let (hidden, kept): (Vec<_>, Vec<_>) =
        files::search(&real).into_iter().partition(|path| conflicts(&generation.record, path));
    if hidden.is_empty() {
        return folder.into();
    }
    view(&context.folders, &real, &kept).unwrap_or_else(|error| {
        context
            .reporter
            .warn(&format!("{} stays on LD_LIBRARY_PATH with CUDA libraries that conflict: {error}", folder.display()));
        folder.into()
    })
}

/// Whether this file could stand in for one of the environment's libraries, or for the driver.
pub fn conflicts(record: &Record, path: &Path) -> bool {
    let name = paths::file_name(path);
    let is_driver_stub = path.with_file_name("").ends_with("stubs") && libraries::is_driver_library(&name);
    is_driver_stub || record.protected.iter().any(|own| own == library_name::family(&name))
}

fn view(folders: &Folders, folder: &Path, kept: &[PathBuf]) -> Result<PathBuf> {
    let mut identity = folder.as_os_str().as_encoded_bytes().to_vec();
    identity.extend(kept.iter().flat_map(|path| path.as_os_str().as_encoded_bytes()));
    let views = folders.home.join("views");
    let place = views.join(digest::short(identity, 16));
    let name = folder.file_name().unwrap_or("lib".as_ref());
    if place.join(name).is_dir() {
        return Ok(place.join(name));
    }

    fs_err::create_dir_all(&views)?;
    let staging = tempfile::tempdir_in(&views)?;
    fs_err::create_dir(staging.path().join(name))?;
    for target in kept {
        link_into(&staging.path().join(name), target)?;
    }
    // The folder's neighbours too, for libraries that look in `$ORIGIN/../something`.
    for neighbour in files::search(folder.parent().unwrap_or(folder)) {
        if neighbour.file_name() != Some(name) {
            link_into(staging.path(), &neighbour)?;
        }
    }
    match fs_err::rename(staging.path(), &place) {
        // Unless another command has just made the same view.
        Err(error) if !place.join(name).is_dir() => Err(error.into()),
        _ => Ok(place.join(name)),
    }
}

fn link_into(folder: &Path, target: &Path) -> io::Result<()> {
    os::symlink(target, &folder.join(target.file_name().unwrap_or_default()))
}
