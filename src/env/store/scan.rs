//! Looks at every file of a prefix, on all cores.

use std::{
    fs::DirEntry,
    path::{Path, PathBuf},
};

use rayon::{iter::Either, prelude::*};

use crate::env::store::{environment::UNFINISHED, file_list::Look};

/// A path relative to the prefix, and how the file looks. `None` where it cannot be looked at.
pub type Found = (PathBuf, Option<Look>);

/// Python, conda, uv and fontconfig write these anew as they like.
pub fn is_disposable(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match path.parent().and_then(Path::file_name).and_then(|folder| folder.to_str()) {
        Some("__pycache__") => [".pyc", ".nbi", ".nbc"].iter().any(|ending| name.contains(ending)),
        Some("conda-meta") => name.ends_with(".json") || name == "history",
        None => name == UNFINISHED || name == ".lock",
        Some(_) => path.starts_with("var/cache/fontconfig"),
    }
}

/// All but the disposable ones. A folder that cannot be read stands for whatever it holds.
pub fn files_in(prefix: &Path) -> Vec<Found> {
    by_folder(prefix, "".as_ref()).into_iter().flatten().collect()
}

fn by_folder(prefix: &Path, folder: &Path) -> Vec<Vec<Found>> {
    let path = prefix.join(folder);
    let Ok(entries) = std::fs::read_dir(&path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>) else {
        return Vec::from_iter(path.exists().then(|| vec![(folder.into(), Look::of(&path))]));
    };
    let sort = |entry: &DirEntry| {
        let inside = folder.join(entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            return Some(Either::Left(inside));
        }
        (!is_disposable(&inside)).then(|| Either::Right((inside, Look::of_entry(entry))))
    };
    let (folders, files): (Vec<_>, Vec<_>) =
        entries.par_iter().with_min_len(256).filter_map(sort).partition_map(|side| side);
    // They hold the folder open.
    drop(entries);
    let mut found: Vec<_> = folders.par_iter().flat_map_iter(|inner| by_folder(prefix, inner)).collect();
    found.push(files);
    found
}
