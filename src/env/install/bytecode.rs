//! Hands the bytecode that Python has compiled in one generation on to the next.
//!
//! Python replaces such a file by rename and corrects the path in it on loading, so two generations can share it.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::{
    env::store::{generation::Generation, inventory::Inventory},
    util::{files, paths},
};

/// `new` must be as its packages have it. Python compiles again whatever could not be taken.
pub fn hand_on(old: &Generation, old_files: &Inventory, new: &Generation, new_files: &Inventory) {
    if old.record.site_packages != new.record.site_packages {
        return;
    }
    let from = old.prefix();
    let to = new.prefix();
    new_files.folders_of_modules().into_par_iter().for_each(|folder| {
        let cache = folder.join("__pycache__");
        for compiled in files::search(&from.join(&cache)) {
            // Python itself compares only a source's size and time, which two releases can share.
            let is_of_same_source = source_of(&compiled).is_some_and(|name| {
                let source = folder.join(name);
                new_files.hash(&source).is_some_and(|hash| old_files.hash(&source) == Some(hash))
            });
            if is_of_same_source {
                take(&compiled, &to.join(&cache).join(paths::file_name(&compiled)));
            }
        }
    });
}

/// `a.py` for `a.cpython-39.pyc`. None for what pytest has compiled, since it does not correct the path.
fn source_of(compiled: &Path) -> Option<PathBuf> {
    let name = paths::file_name(compiled);
    let (module, tag) = name.strip_suffix(".pyc")?.split_once(".cpython-")?;
    (!tag.to_lowercase().contains("pytest")).then(|| format!("{module}.py").into())
}

/// A conda package brings bytecode of its own, which Python has replaced if it was out of date.
fn take(compiled: &Path, destination: &Path) {
    let time = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    if std::fs::hard_link(compiled, destination).is_ok() || time(destination) >= time(compiled) {
        return;
    }
    if files::make_room(destination).is_ok() && std::fs::hard_link(compiled, destination).is_err() {
        // Where there are no hard links. Python could not read half a copy, so it is renamed into place.
        let staged = files::staging_path(destination);
        if reflink_copy::reflink_or_copy(compiled, &staged).and_then(|_| std::fs::rename(&staged, destination)).is_err()
        {
            let _ = std::fs::remove_file(staged);
        }
    }
}
