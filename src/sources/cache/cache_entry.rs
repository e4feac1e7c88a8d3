//! One unpacked archive in the cache, and noticing when it was modified, usually by an edit through a hard link.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use rattler_conda_types::package::{PackageFile, PathType, PathsJson};
use rayon::prelude::*;

use crate::{
    catalog::libraries,
    discover::installed,
    model::error::Result,
    sources::{archive::unpack, cache::wheel_record, checksum::Checksum, net::spool::SpoolReader},
    util::{binary::executable_stack, error::SystemError, files, os, paths},
};

/// Beside the package's own files: each one's size, time and name when it was unpacked.
const FILE_LIST: &str = ".cuenv-files-1";

/// How closely an entry is looked at before it is used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scrutiny {
    /// Every file has the size and time that it was unpacked with.
    SizesAndTimes,
    /// Also, every file has the hash that its package records.
    Hashes,
}

fn size_and_time(metadata: &std::fs::Metadata) -> String {
    let age = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    format!("{} {}", metadata.len(), age.unwrap_or_default().as_secs())
}

/// Turns an archive into a folder that is ready to become an entry.
pub fn unpack(archive: SpoolReader, file_name: &str, destination: &Path) -> Result<()> {
    files::remove(destination)?;
    unpack::unpack(archive, file_name, destination).map_err(|error| error.at(format!("cannot unpack {file_name}")))?;
    seal(destination, &[])
}

/// Makes an entry that no one uses yet read-only, and records what it holds. `patched` were edited after unpacking.
pub fn seal(entry: &Path, patched: &[PathBuf]) -> Result<()> {
    files::remove(&entry.join(FILE_LIST))?;
    let mut patched = patched.to_vec();
    // Here, where all environments share the result; in a prefix it would take a private copy.
    for path in files::files_under(entry)? {
        if libraries::is_guarded(&paths::file_name(&path)) && !path.is_symlink() && executable_stack::clear(&path)? {
            patched.push(path);
        }
    }
    wheel_record::correct(entry, &patched)?;
    let mut list = String::new();
    for file in walkdir::WalkDir::new(entry) {
        let file = file.map_err(SystemError::from)?;
        if !file.file_type().is_file() {
            continue;
        }

        os::set_mode(file.path(), os::is_executable(file.path()), false)?;
        if let Ok(name) = file.path().strip_prefix(entry)
            && name.to_str().is_some_and(|name| !name.contains('\n'))
        {
            let metadata = file.metadata().map_err(SystemError::from)?;
            list += &format!("{}\t{}\n", size_and_time(&metadata), paths::with_slashes(name));
        }
    }
    Ok(fs_err::write(entry.join(FILE_LIST), list)?)
}

/// The regular files of a sealed entry, relative to it, with their sizes. In order, and so the same on any disk.
pub fn files_of(entry: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let file = |line: &str| Some((line.split_once('\t')?.1.into(), line.split_once(' ')?.0.parse().ok()?));
    let mut listed: Vec<(PathBuf, u64)> =
        fs_err::read_to_string(entry.join(FILE_LIST))?.lines().filter_map(file).collect();
    listed.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    Ok(listed)
}

/// Whether cuenv made this folder.
pub fn is_entry(folder: &Path) -> bool {
    folder.join(FILE_LIST).exists()
}

/// An entry that cannot be read is not intact, and so is fetched again.
pub fn is_intact(entry: &Path, scrutiny: Scrutiny) -> bool {
    let Ok(list) = std::fs::read_to_string(entry.join(FILE_LIST)) else { return false };
    let sealed = entry.join(FILE_LIST).metadata().and_then(|about| about.modified()).ok();
    // The list has whole seconds, which hide an edit in the second after it was made.
    let is_just_after_sealing = |found: &std::fs::Metadata| {
        let since = found.modified().ok().zip(sealed).and_then(|(edited, sealed)| edited.duration_since(sealed).ok());
        since.is_some_and(|since| !since.is_zero() && since.as_secs() == 0)
    };
    let is_unchanged = |(recorded, name): (&str, &str)| {
        entry
            .join(name)
            .metadata()
            .is_ok_and(|found| size_and_time(&found) == recorded && !is_just_after_sealing(&found))
    };
    if list.is_empty() || !list.par_lines().all(|line| line.split_once('\t').is_some_and(is_unchanged)) {
        return false;
    }
    scrutiny == Scrutiny::SizesAndTimes
        || recorded_hashes(entry)
            .is_ok_and(|hashes| hashes.par_iter().all(|(path, hash)| has_hash(&entry.join(path), hash)))
}

/// Whether a file has this SHA-256, or had it before its executable-stack flag was cleared.
pub fn has_hash(path: &Path, hash: &str) -> bool {
    let is_it = |found: Result<Checksum>| found.is_ok_and(|found| found.hex() == hash);
    is_it(Checksum::sha256_of(path)) || executable_stack::as_published(path).map(Checksum::sha256).is_some_and(is_it)
}

fn recorded_hashes(entry: &Path) -> Result<Vec<(PathBuf, String)>> {
    if let Ok(listed) = PathsJson::from_package_directory(entry) {
        let regular = listed.paths.into_iter().filter(|path| path.path_type == PathType::HardLink);
        return Ok(regular.filter_map(|path| Some((path.relative_path, hex::encode(path.sha256?)))).collect());
    }
    let mut hashes = Vec::new();
    for wheel in installed::distributions_in(entry)? {
        hashes.extend(wheel.recorded_files()?.into_iter().filter_map(|file| Some((file.path, file.sha256?))));
    }
    Ok(hashes)
}
