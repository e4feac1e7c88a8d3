//! A project's two files, `cuenv.yaml` and `cuenv.lock`. Each generation keeps a copy of both.

use std::path::{Path, PathBuf};

use crate::{
    catalog::lookup::Catalog,
    discover::{input_files, manifest_file, manifest_outline, manifest_outline::Outline},
    model::{
        error::Result,
        inputs::Inputs,
        lock, lock_format,
        locks::Locks,
        manifest::{self, Manifest},
    },
    util::{digest, files, text_file, users_file},
};

pub const FILE_NAMES: [&str; 2] = [manifest::FILE_NAME, lock::FILE_NAME];
const LOCK_LIMIT: u64 = 64 << 20;

/// The text of the two.
#[derive(Debug, Clone, Default)]
pub struct ProjectFiles {
    pub manifest: String,
    pub lock: String,
}

impl ProjectFiles {
    pub fn by_name(&self) -> [(&'static str, &String); 2] {
        [(manifest::FILE_NAME, &self.manifest), (lock::FILE_NAME, &self.lock)]
    }
}

/// The nearest folder, from `directory` up, that holds a `cuenv.yaml`.
pub fn find(directory: &Path) -> Option<PathBuf> {
    directory.ancestors().find(|folder| folder.join(manifest::FILE_NAME).is_file()).map(Path::to_path_buf)
}

pub fn read_manifest(project: &Path, catalog: &Catalog) -> Result<Manifest> {
    let path = project.join(manifest::FILE_NAME);
    manifest_file::parse(&path.display().to_string(), &text_file::read(&path)?, project, catalog)
}

/// A mistake in it is reported here, with the user's own line numbers.
pub fn read_manifest_text(project: &Path, catalog: &Catalog) -> Result<String> {
    read_manifest(project, catalog)?;
    Ok(text_file::read(&project.join(manifest::FILE_NAME))?)
}

/// Empty where the file cannot be read.
pub fn outline(project: &Path) -> Outline {
    text_file::read(&project.join(manifest::FILE_NAME)).map(|text| manifest_outline::of(&text)).unwrap_or_default()
}

pub fn read_inputs(project: &Path, catalog: &Catalog) -> Result<Inputs> {
    input_files::read(read_manifest(project, catalog)?)
}

/// Either of the two files, up to the size that a lock may have.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(text_file::read_up_to(path, LOCK_LIMIT)?)
}

pub fn read_lock_file(path: &Path) -> Result<Locks> {
    lock_format::parse(&path.display().to_string(), &read_text(path)?)
}

pub fn read_lock(project: &Path) -> Result<Option<Locks>> {
    let path = project.join(lock::FILE_NAME);
    if files::exists(&path)? { read_lock_file(&path).map(Some) } else { Ok(None) }
}

/// A file that does not exist counts as empty.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    if files::exists(path)? { Ok(text_file::read_bytes(path, LOCK_LIMIT)?) } else { Ok(Vec::new()) }
}

/// Writes one of the files, if its text differs.
pub fn write(path: &Path, contents: &str) -> Result<()> {
    let existing = read_bytes(path)?;
    if text_file::decode(&existing) != contents {
        users_file::write(path, &users_file::with_text(path, &existing, contents)?)?;
    }
    Ok(())
}

pub fn file_digest(path: &Path) -> Result<String> {
    Ok(digest::sha256_hex(read_bytes(path)?))
}

/// In the order of `FILE_NAMES`.
pub fn digests(project: &Path) -> Result<[String; 2]> {
    Ok([file_digest(&project.join(manifest::FILE_NAME))?, file_digest(&project.join(lock::FILE_NAME))?])
}
