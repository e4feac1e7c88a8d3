//! The files in a local Python project.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{
    model::{error::Result, lock, manifest},
    util::{binary::library_name, files, paths},
};

/// Enough for any real package's layout, and short of walking a data set.
const COMPILED_DEPTH: usize = 4;
const COMPILED_ENTRIES: usize = 20_000;

fn is_hidden_or_built(entry: &DirEntry) -> bool {
    entry.file_name() == "build"
        || entry.file_name().as_encoded_bytes().starts_with(b".")
        || entry.path().join("pyvenv.cfg").exists()
}

fn is_library(path: &Path) -> bool {
    library_name::is_shared_library(&paths::file_name(path))
}

/// Its files in order, less what builds and tools leave in it.
pub fn sources(tree: &Path) -> Result<Vec<PathBuf>> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_output = name.ends_with(".egg-info")
            || ["dist", "__pycache__", manifest::FILE_NAME, lock::FILE_NAME].contains(&&*name);
        entry.depth() == 0 || !(is_output || is_hidden_or_built(entry))
    };
    let entries = files::walked(WalkDir::new(tree).sort_by_file_name().into_iter().filter_entry(is_source))?;
    Ok(entries.into_iter().map(DirEntry::into_path).filter(|path| path.is_file() && !is_library(path)).collect())
}

/// The shared libraries that an editable install has compiled into it.
///
/// A project's folder may hold other users' data, and what Python cannot read it cannot import either.
pub fn compiled(tree: &Path) -> Vec<PathBuf> {
    let is_own = |entry: &DirEntry| {
        entry.depth() == 0 || !(is_hidden_or_built(entry) || entry.path().join("conda-meta").exists())
    };
    let entries = WalkDir::new(tree).max_depth(COMPILED_DEPTH).into_iter().filter_entry(is_own).flatten();
    entries.take(COMPILED_ENTRIES).map(DirEntry::into_path).filter(|path| is_library(path)).collect()
}
