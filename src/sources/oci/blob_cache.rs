//! The cache's blobs, and its notes on what was worked out about them. All of it can be made again.

use std::path::PathBuf;

use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use crate::{
    model::error::Result,
    sources::{
        oci::blob::{Blob, Extent},
        settings::folders::{CachePart, Folders},
    },
    util::{digest, files, os, stored},
};

/// Raised whenever the same key would now give another note.
const FORMAT: u32 = 1;

pub struct BlobCache {
    folder: PathBuf,
}

impl BlobCache {
    pub fn open(folders: &Folders) -> Result<Self> {
        let folder = folders.in_cache(CachePart::Images);
        fs_err::create_dir_all(&folder)?;
        Ok(Self { folder })
    }

    /// `None` also for one that is damaged.
    pub fn blob(&self, sha256: &str) -> Option<Blob> {
        Blob::hashing(self.unverified(sha256)?.extent).ok().filter(|blob| blob.sha256 == sha256)
    }

    /// For a caller that has `blob` verify it while other work goes on.
    pub fn unverified(&self, sha256: &str) -> Option<Blob> {
        Some(Blob { sha256: sha256.into(), extent: Extent::of_file(&self.folder.join(format!("blob-{sha256}"))).ok()? })
    }

    /// Deleted when dropped, unless it is given to `keep`.
    pub fn new_file(&self) -> Result<NamedTempFile> {
        Ok(NamedTempFile::with_prefix_in("partial-", &self.folder)?)
    }

    pub fn keep(&self, file: NamedTempFile, sha256: &str) -> Result<Blob> {
        let path = self.folder.join(format!("blob-{sha256}"));
        // A group may share the cache.
        os::set_mode(file.path(), false, true)?;
        file.persist(&path).map_err(|failure| failure.error)?;
        Ok(Blob { sha256: sha256.into(), extent: Extent::of_file(&path)? })
    }

    pub fn keep_bytes(&self, bytes: &[u8]) -> Result<Blob> {
        let file = self.new_file()?;
        fs_err::write(file.path(), bytes)?;
        self.keep(file, &digest::sha256_hex(bytes))
    }

    /// `None` also for one that is damaged.
    pub fn note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let bytes = files::if_present(fs_err::read(self.note_path(key)))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub fn keep_note(&self, key: &str, note: &impl Serialize) -> Result<()> {
        Ok(stored::write(&self.note_path(key), note)?)
    }

    fn note_path(&self, key: &str) -> PathBuf {
        let versions = format!("{FORMAT} {}", env!("CARGO_PKG_VERSION"));
        self.folder.join(format!("note-{}", digest::sha256_hex(format!("{versions} {key}"))))
    }
}
