//! File operations that are safe against crashes and other cuenv processes.

use std::{
    io::{self, Write},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::{interrupt, os};
use crate::error::{Error, Result};

/// Replaces a file by rename, so that readers see the old or the new one, and a hard link into
/// the cache is never written through.
pub fn write_atomic(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let staged = folder.join(format!(".{}.{}.tmp", file_name(path), std::process::id()));
    let write = || -> io::Result<()> {
        let mut file = fs_err::File::create(&staged)?;
        file.write_all(contents.as_ref())?;
        if let Ok(existing) = path.metadata() {
            file.set_permissions(existing.permissions())?;
        }
        file.sync_data()?;
        fs_err::rename(&staged, path)
    };
    write().map_err(|error| {
        let _ = std::fs::remove_file(&staged);
        error.into()
    })
}

/// Writes a new file in place of whatever is there, without the cost of `write_atomic`.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>, executable: bool) -> Result<()> {
    make_room(path)?;
    fs_err::write(path, contents)?;
    Ok(os::set_mode(path, executable, true)?)
}

/// Creates the parent folder and unlinks any file at `path`.
pub fn make_room(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs_err::create_dir_all(folder)?;
    }
    absent_is_fine(fs_err::remove_file(path))
}

/// Removes a file or a tree. Links are removed, never followed.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    absent_is_fine(if is_folder { fs_err::remove_dir_all(path) } else { fs_err::remove_file(path) })
}

fn absent_is_fine(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// A folder's entries in order; none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The path with links resolved, or as it is when it does not exist.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| normalize(path))
}

/// Folds `.` and `..` without touching the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

/// The way from the folder `base` to `path`; both are absolute.
pub fn relative_to(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    base.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomic(path, serde_json::to_vec_pretty(value).map_err(|error| Error::caused_by("io", &error))?)
}

/// Reads a stored JSON file whose `format` field may not exceed `known`.
pub fn read_versioned_json<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T> {
    let damaged = |error: serde_json::Error| {
        Error::failed("damaged-state", format!("{} is damaged: {error}", path.display()))
            .hint("remove the environment and create it again")
    };
    let value: serde_json::Value = serde_json::from_slice(&fs_err::read(path)?).map_err(damaged)?;
    match value["format"].as_u64() {
        Some(found) if found > known.into() => Err(Error::newer_format(path.display(), found, known)),
        _ => serde_json::from_value(value).map_err(damaged),
    }
}

/// An exclusive lock between processes, released on drop or when the holder dies.
pub struct FileLock(#[expect(dead_code, reason = "held for its lock")] fs_err::File);

impl FileLock {
    /// Waits for the lock; `on_wait` is told once who holds it.
    pub fn acquire(path: &Path, on_wait: impl FnOnce(&str)) -> Result<Self> {
        let mut on_wait = Some(on_wait);
        loop {
            if let Some(lock) = Self::try_acquire(path)? {
                return Ok(lock);
            }
            if let Some(on_wait) = on_wait.take() {
                on_wait(&Self::holder(path));
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        fs_err::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        let mut file = fs_err::OpenOptions::new().create(true).write(true).truncate(false).open(path)?;
        // Any other error means a file system without locks, where working unlocked beats not working.
        if let Err(std::fs::TryLockError::WouldBlock) = file.file().try_lock() {
            return Ok(None);
        }
        file.set_len(0)?;
        let _ = write!(file, "process {} on {}", std::process::id(), os::host_name());
        Ok(Some(Self(file)))
    }

    pub fn holder(path: &Path) -> String {
        std::fs::read_to_string(path)
            .ok()
            .filter(|holder| !holder.is_empty())
            .unwrap_or_else(|| "another process".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_paths_climb_and_fold_back() {
        let way = relative_to(Path::new("/e/bin/tool"), Path::new("/e/lib/python3.7/site-packages"));
        assert_eq!(way, Path::new("../../../bin/tool"));
        assert_eq!(normalize(&Path::new("/e/lib/python3.7/site-packages").join(way)), Path::new("/e/bin/tool"));
    }

    #[test]
    fn replacing_a_hard_link_leaves_its_twin_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (cached, linked) = (folder.path().join("cached"), folder.path().join("linked"));
        std::fs::write(&cached, "old").unwrap();
        std::fs::hard_link(&cached, &linked).unwrap();
        replace(&linked, "new", false).unwrap();
        assert_eq!(std::fs::read_to_string(cached).unwrap(), "old");
    }
}
