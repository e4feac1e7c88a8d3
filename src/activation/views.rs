//! Hides a folder's conflicting libraries, and nothing else in it, behind a folder of links.

use std::path::{Path, PathBuf};

use crate::{
    catalog::libraries,
    context::Context,
    error::Result,
    store::Generation,
    support::{files, os},
};

/// The folder itself where nothing in it conflicts.
pub fn without_conflicts(context: &Context, generation: &Generation, folder: &Path) -> PathBuf {
    let real = files::real(&context.directory.join(folder));
    if real.starts_with(files::real(&generation.prefix())) {
        return folder.into();
    }
    let is_stubs = real.ends_with("stubs");
    let conflicts = |path: &PathBuf| {
        let name = files::file_name(path);
        (is_stubs && libraries::is_driver_library(&name))
            || generation.record.protected.iter().any(|own| own == libraries::family(&name))
    };
    let (hidden, kept): (Vec<_>, Vec<_>) = files::entries(&real).into_iter().partition(conflicts);
    if hidden.is_empty() {
        return folder.into();
    }
    view(context, &real, &kept).unwrap_or_else(|error| {
        context
            .reporter
            .warn(&format!("{} stays on LD_LIBRARY_PATH with CUDA libraries that conflict: {error}", folder.display()));
        folder.into()
    })
}

fn view(context: &Context, folder: &Path, kept: &[PathBuf]) -> Result<PathBuf> {
    let names: Vec<u8> = [folder]
        .into_iter()
        .chain(kept.iter().map(PathBuf::as_path))
        .flat_map(|path| path.as_os_str().as_encoded_bytes())
        .copied()
        .collect();
    let views = context.folders.home.join("views");
    let (place, name) = (views.join(&files::sha256_hex(names)[..16]), folder.file_name().unwrap_or("lib".as_ref()));
    if place.join(name).is_dir() {
        return Ok(place.join(name));
    }
    fs_err::create_dir_all(&views)?;
    let staging = tempfile::tempdir_in(&views)?;
    let link_into =
        |folder: &Path, target: &PathBuf| os::symlink(target, &folder.join(target.file_name().unwrap_or_default()));
    fs_err::create_dir(staging.path().join(name))?;
    kept.iter().try_for_each(|target| link_into(&staging.path().join(name), target))?;
    // The folder's neighbours too, for libraries that look in `$ORIGIN/../something`.
    files::entries(folder.parent().unwrap_or(folder))
        .iter()
        .filter(|neighbour| neighbour.file_name() != Some(name))
        .try_for_each(|target| link_into(staging.path(), target))?;
    match fs_err::rename(staging.path(), &place) {
        Err(error) if !place.join(name).is_dir() => Err(error.into()),
        _ => Ok(place.join(name)),
    }
}
