//! The files in a local Python project.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::{
    model::{lock, manifest},
    sources::checksum::Checksum,
    util::{binary::library_name, digest, paths, text},
};

/// Enough for any real package's layout, and short of walking a data set.
const COMPILED_DEPTH: usize = 4;
const COMPILED_ENTRIES: usize = 20_000;

/// Outside a Python package, only such files are taken for a project's source.
const SOURCE_ENDINGS: [&str; 19] = [
    "py", "pyi", "pyx", "pxd", "pxi", "c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hpp", "rs", "f90", "toml", "cfg",
    "in", "cmake",
];
/// What training runs write, wherever they are started.
const OUTPUT_ENDINGS: [&str; 8] = ["log", "out", "err", "pt", "pth", "ckpt", "ipynb", "pyc"];

fn is_hidden_or_built(entry: &DirEntry) -> bool {
    // Further down, such a folder is a subpackage.
    let is_built = ["build", "dist"].iter().any(|name| entry.file_name() == *name)
        && entry.depth() == 1
        && !entry.path().join("__init__.py").exists();
    let is_environment =
        entry.file_type().is_dir() && ["pyvenv.cfg", "conda-meta"].iter().any(|mark| entry.path().join(mark).exists());
    is_built || is_environment || entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn is_library(path: &Path) -> bool {
    library_name::is_shared_library(&paths::file_name(path))
}

/// Its files in order, less what builds and tools leave in it, and what cannot be read.
pub fn all_files(tree: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_output =
            name.ends_with(".egg-info") || ["__pycache__", manifest::FILE_NAME, lock::FILE_NAME].contains(&&*name);
        entry.depth() == 0 || !(is_output || is_hidden_or_built(entry))
    };
    let entries = WalkDir::new(tree).sort_by_file_name().into_iter().filter_entry(is_wanted).flatten();
    entries.filter(|entry| entry.file_type().is_file() || entry.path().is_file()).map(DirEntry::into_path).collect()
}

/// Those that may go into a wheel. A job's logs and checkpoints must not make its own environment stale.
///
/// `packed` are other files that a build was seen to install. Each stands for those of its kind in its folder.
pub fn sources(tree: &Path, packed: &[PathBuf]) -> Vec<PathBuf> {
    let has_ending = |path: &Path, endings: &[&str]| endings.iter().any(|ending| paths::has_extension(path, ending));
    let all = all_files(tree);
    let marks = all.iter().filter(|path| path.ends_with("__init__.py"));
    let packages: HashSet<_> = marks.filter_map(|mark| mark.parent()).filter(|folder| *folder != tree).collect();
    let packed: HashSet<_> = packed.iter().map(|path| kind_of(tree, path)).collect();
    let is_source = |path: &&PathBuf| {
        let name = paths::file_name(path).to_lowercase();
        let is_in_package = path.ancestors().any(|folder| packages.contains(folder));
        has_ending(path, &SOURCE_ENDINGS)
            || ["cmakelists.txt", "version", "version.txt"].contains(&name.as_str())
            || (is_in_package && !has_ending(path, &OUTPUT_ENDINGS))
            || packed.contains(&kind_of(tree, path))
    };
    all.iter().filter(is_source).cloned().collect()
}

/// Its folder and its ending. At the top, where jobs write, each file is a kind of its own.
pub fn kind_of<'a>(tree: &Path, path: &'a Path) -> (&'a Path, Option<&'a OsStr>) {
    (path.parent().filter(|folder| *folder != tree).unwrap_or(path), path.extension())
}

/// Each file's digest, by its path in the tree. A data set is not read: its size and time stand for it.
pub fn digests(tree: &Path, files: Vec<PathBuf>) -> BTreeMap<PathBuf, String> {
    const LARGE_FILE: u64 = 8 << 20;
    let digest = |path: PathBuf| {
        let about = path.metadata().ok()?;
        let contents = if about.len() > LARGE_FILE {
            format!("{} {:?}", about.len(), about.modified().ok())
        } else {
            Checksum::sha256_of(&path).ok()?.hex().into()
        };
        Some((paths::relative_to(&path, tree), contents))
    };
    files.into_par_iter().filter_map(digest).collect()
}

/// One digest for them all.
pub fn digest_of(digests: &BTreeMap<PathBuf, String>) -> String {
    digest::short(text::join(digests.iter().map(|(path, digest)| format!("{} {digest}", path.display())), "\n"), 24)
}

/// The shared libraries that an editable install has compiled into it.
///
/// A project's folder may hold other users' data, and what Python cannot read it cannot import either.
pub fn compiled(tree: &Path) -> Vec<PathBuf> {
    let is_own = |entry: &DirEntry| entry.depth() == 0 || !is_hidden_or_built(entry);
    let entries = WalkDir::new(tree).max_depth(COMPILED_DEPTH).into_iter().filter_entry(is_own).flatten();
    entries.take(COMPILED_ENTRIES).map(DirEntry::into_path).filter(|path| is_library(path)).collect()
}
