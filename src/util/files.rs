//! File operations that are safe against crashes and other cuenv processes.
//!
//! Only a file or folder that does not exist counts as absent. One that cannot be read is an error.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use rayon::{ThreadPoolBuilder, prelude::*};

use crate::util::{error::Result, os, paths};

/// Replaces a file by rename, so that readers see the old or the new one, and a hard link into
/// the cache is never written through.
pub fn write_atomic(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    copy_atomic(contents.as_ref(), path)
}

/// The same, for a file that only its owner may read.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    stage_and_rename(contents.as_ref(), path, true)
}

/// The same, for a copy that no one may read who cannot read `original`.
pub fn write_copy_of(original: Option<&Path>, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let Some(original) = original.filter(|original| os::is_private(original)) else {
        return write_atomic(path, contents);
    };
    write_private(path, contents)?;
    if os::copy_group(original, path).is_ok() {
        os::let_owner_write(path, fs_err::metadata(original)?.permissions())?;
    }
    Ok(())
}

pub fn copy_atomic(contents: impl io::Read, path: &Path) -> Result<()> {
    stage_and_rename(contents, path, false)
}

fn stage_and_rename(mut contents: impl io::Read, path: &Path, is_private: bool) -> Result<()> {
    fs_err::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    let staged = staging_path(path);
    let mut write = || -> io::Result<()> {
        let mut file = if is_private { os::create_private(&staged)? } else { fs_err::File::create(&staged)? };
        if !is_private && let Ok(existing) = path.metadata() {
            file.set_permissions(existing.permissions())?;
        }
        io::copy(&mut contents, &mut file)?;
        file.sync_data()?;
        drop(file);
        os::rename(&staged, path)
    };
    let written = write();
    if written.is_err() {
        let _ = std::fs::remove_file(&staged);
    }
    Ok(written?)
}

/// Where this process writes a file before renaming it to `path`.
pub fn staging_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.{}.tmp", paths::file_name(path), std::process::id()))
}

/// The process that a staging path belongs to.
pub fn staged_by(path: &Path) -> Option<u32> {
    paths::file_name(path).strip_prefix('.')?.strip_suffix(".tmp")?.rsplit_once('.')?.1.parse().ok()
}

/// Deletes what killed processes had staged for `path`, as far as that is allowed.
pub fn sweep_staged(path: &Path) {
    let start = format!(".{}.", paths::file_name(path));
    for other in search(path.parent().unwrap_or(path)) {
        if paths::file_name(&other).starts_with(&start) && staged_by(&other).is_some_and(|pid| !os::is_alive(pid)) {
            let _ = std::fs::remove_file(other);
        }
    }
}

/// Writes a new file in place of whatever is there, without the cost of `write_atomic`.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>, is_executable: bool) -> Result<()> {
    make_room(path)?;
    fs_err::write(path, contents)?;
    Ok(os::set_mode(path, is_executable, true)?)
}

/// A writable copy that shares nothing with `source`. It keeps the time, by which Python judges its bytecode.
pub fn copy_private(source: &Path, destination: &Path) -> Result<()> {
    let about = fs_err::metadata(source)?;
    reflink_copy::reflink(source, destination).or_else(|_| fs_err::copy(source, destination).map(drop))?;
    os::let_owner_write(destination, about.permissions())?;
    Ok(fs_err::OpenOptions::new().write(true).open(destination)?.set_modified(about.modified()?)?)
}

/// Makes a file writable, and parts it from any other name that it has.
pub fn unshare(path: &Path) -> Result<()> {
    let Some(about) = if_present(fs_err::symlink_metadata(path))?.filter(|about| about.is_file()) else {
        return Ok(());
    };
    if os::stored(path).is_some_and(|stored| stored.links == 1) {
        return Ok(os::let_owner_write(path, about.permissions())?);
    }
    let staged = staging_path(path);
    let replaced = copy_private(path, &staged).and_then(|()| Ok(os::rename(&staged, path)?));
    replaced.inspect_err(|_| drop(std::fs::remove_file(&staged)))
}

/// Creates the parent folder and unlinks any file at `path`.
pub fn make_room(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs_err::create_dir_all(folder)?;
    }
    if_present(fs_err::remove_file(path))?;
    Ok(())
}

/// Removes a file or a tree. Links are removed, never followed.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    if_present(if is_folder { fs_err::remove_dir_all(path) } else { fs_err::remove_file(path) })?;
    Ok(())
}

/// Deletes most of a large tree quickly, and leaves what it cannot to `remove`, which says why.
fn clear_quickly(tree: &Path) {
    /// More than there are cores, since each waits for the disk much of the time.
    const THREADS: usize = 8;
    fn clear(folder: &Path) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let is_folder = |entry: &std::fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        let inner: Vec<_> = entries.filter(is_folder).map(|entry| entry.path()).collect();
        inner.par_iter().for_each(|inner| clear(inner));
        let _ = std::fs::remove_dir_all(folder);
    }
    if tree.symlink_metadata().is_ok_and(|about| about.is_dir())
        && let Ok(pool) = ThreadPoolBuilder::new().num_threads(THREADS).build()
    {
        pool.install(|| clear(tree));
    }
}

pub fn remove_if_empty(folder: &Path) {
    let _ = std::fs::remove_dir(folder);
}

/// Like `remove`, but a file that Windows will not delete while a program has it loaded is moved to `trash`.
///
/// That goes for all its hard links, so a Python that runs in another environment is enough.
pub fn discard(path: &Path, trash: &Path) -> Result<()> {
    clear_quickly(path);
    if cfg!(windows) && remove(path).is_err() {
        for file in files_under(path)? {
            if remove(&file).is_err() {
                fs_err::create_dir_all(trash)?;
                os::rename(&file, &tempfile::tempdir_in(trash)?.keep().join("file"))?;
            }
        }
    }
    remove(path)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// `None` where the operation failed because its file does not exist.
pub fn if_present<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(if_present(fs_err::metadata(path))?.is_some())
}

/// False only for what is known to be absent, and so true where a folder cannot be read.
pub fn may_exist(path: &Path) -> bool {
    exists(path).unwrap_or(true)
}

/// The text of a file that a program wrote.
pub fn read_if_present(path: &Path) -> Result<Option<String>> {
    Ok(if_present(fs_err::read(path))?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// A folder's entries, in order.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in if_present(fs_err::read_dir(folder))?.into_iter().flatten() {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Like `entries`, for a look around folders that belong to others, such as `/opt`. A closed one is logged.
pub fn search(folder: &Path) -> Vec<PathBuf> {
    entries(folder).unwrap_or_else(|error| {
        tracing::info!("not searched: {error}");
        Vec::new()
    })
}

/// Everything in a tree that is not a folder. Links are not followed.
pub fn files_under(tree: &Path) -> Result<Vec<PathBuf>> {
    let entries = walked(walkdir::WalkDir::new(tree).follow_root_links(false))?;
    Ok(entries.into_iter().filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path).collect())
}

/// The entries of a walk, less those that were deleted meanwhile.
pub fn walked(walk: impl IntoIterator<Item = walkdir::Result<walkdir::DirEntry>>) -> Result<Vec<walkdir::DirEntry>> {
    let mut entries = Vec::new();
    for entry in walk {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(error) if error.io_error().is_some_and(is_absent) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(entries)
}

/// Tells whoever watches the file's time. One that is absent or read-only stays as it is.
pub fn touch(path: &Path) {
    let _ = std::fs::File::options()
        .append(true)
        .open(path)
        .and_then(|file| file.set_modified(std::time::SystemTime::now()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacing_a_hard_link_leaves_its_twin_alone() {
        let folder = tempfile::tempdir().unwrap();
        let cached = folder.path().join("cached");
        let linked = folder.path().join("linked");
        std::fs::write(&cached, "old").unwrap();
        std::fs::hard_link(&cached, &linked).unwrap();
        replace(&linked, "new", false).unwrap();
        assert_eq!(std::fs::read_to_string(cached).unwrap(), "old");
    }

    #[test]
    #[cfg(unix)]
    fn an_absent_folder_is_empty_and_an_unreadable_one_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        assert!(entries(&folder.path().join("absent")).unwrap().is_empty());
        // Unlike a mode, this stops root too.
        let circle = folder.path().join("circle");
        os::symlink(&circle, &circle).unwrap();
        assert!(entries(&circle).unwrap_err().to_string().contains("circle"));
        assert!(files_under(&circle.join("inside")).is_err());
    }
}
