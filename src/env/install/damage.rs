//! Compares a generation's files with the records that came with them.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use rattler_conda_types::{PrefixRecord, prefix_record::PathType};
use rayon::prelude::*;

use crate::{
    discover::installed,
    env::store::generation::Generation,
    model::error::Result,
    prefix::{guards, layout},
    sources::cache::cache_entry,
    util::{files, paths},
};

/// Python writes these anew as it likes.
fn is_bytecode(path: &Path) -> bool {
    path.iter().any(|part| part == "__pycache__")
}

/// The locked packages' files that are gone, or no longer have their hash. Relative to the prefix.
pub fn modified_files(generation: &Generation) -> Result<Vec<PathBuf>> {
    let prefix = generation.prefix();
    let is_modified = |(path, hashes): &(PathBuf, Vec<String>)| {
        !is_bytecode(path) && !hashes.iter().any(|hash| cache_entry::has_hash(path, hash))
    };
    let modified = recorded_hashes(generation)?.into_par_iter().filter(is_modified);
    Ok(modified.filter_map(|(path, _)| Some(path.strip_prefix(&prefix).ok()?.into())).collect())
}

/// Where two packages own a file, either's hash will do.
fn recorded_hashes(generation: &Generation) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let prefix = generation.prefix();
    let mut hashes = BTreeMap::<_, Vec<_>>::new();
    // A record that is itself damaged tells nothing; the rebuild replaces it all the same.
    let records = installed::conda_records(&prefix)?.into_iter().filter_map(|path| PrefixRecord::from_path(path).ok());
    for file in records.flat_map(|record| record.paths_data.paths) {
        let is_regular = !matches!(file.path_type, PathType::SoftLink | PathType::Directory);
        if is_regular && let Some(hash) = file.sha256_in_prefix.or(file.sha256) {
            hashes.entry(prefix.join(file.relative_path)).or_default().push(hex::encode(hash));
        }
    }
    for wheel in generation.distributions()? {
        let is_ours = generation.record.distributions.contains(&wheel.folder_name())
            && wheel.installer().is_ok_and(|installer| installer == "cuenv" || installer == "uv");
        if !is_ours {
            continue;
        }
        for file in wheel.recorded_files().unwrap_or_default() {
            if let Some(hash) = file.sha256 {
                hashes.entry(file.path).or_default().push(hash);
            }
        }
    }
    Ok(hashes)
}

/// A file that no package and no part of cuenv put in the prefix. Relative to it.
pub fn first_foreign_file(generation: &Generation) -> Result<Option<PathBuf>> {
    let prefix = generation.prefix();
    let from_conda = installed::conda_packages(&prefix)?.into_iter().flat_map(|package| package.files);
    let mut known_files: HashSet<_> = from_conda.map(|file| prefix.join(file)).collect();
    let mut known_trees = guards::paths(&prefix, generation.site_packages().as_deref());
    known_trees.extend(["conda-meta", "CACHEDIR.TAG", ".lock", layout::CUDA_VIEW].map(|name| prefix.join(name)));
    for found in generation.distributions()? {
        known_files.extend(found.recorded_files()?.into_iter().map(|file| file.path));
        known_trees.push(found.path);
    }
    let is_known = |path: &PathBuf| {
        known_files.contains(path) || is_bytecode(path) || known_trees.iter().any(|tree| path.starts_with(tree))
    };
    Ok(files::files_under(&prefix)?
        .into_iter()
        .find(|path| !is_known(path))
        .map(|path| paths::relative_to(&path, &prefix)))
}
