//! Which torch each editable source tree was last compiled for.

use std::path::{Path, PathBuf};

use crate::{
    env::store::record::Record,
    model::error::Result,
    sources::settings::folders::Folders,
    util::{digest, files},
};

fn marker(folders: &Folders, tree: &Path) -> PathBuf {
    folders.home.join("editables-1").join(digest::of_path(tree))
}

pub fn mark(folders: &Folders, tree: &Path, build_key: &str) -> Result<()> {
    Ok(files::write_atomic(&marker(folders, tree), build_key)?)
}

/// The editable trees whose compiled files were last built for something else.
pub fn stale(folders: &Folders, record: &Record) -> Result<Vec<PathBuf>> {
    let mut stale = Vec::new();
    for tree in &record.compiled_editables {
        if files::read_if_present(&marker(folders, tree))?.is_some_and(|key| key != record.build_key) {
            stale.push(tree.clone());
        }
    }
    Ok(stale)
}
