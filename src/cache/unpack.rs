//! Turns a checked archive into a cache entry.

use std::{
    io::{BufReader, Read, Write},
    path::Path,
};

use rattler_package_streaming::fs::{extract_conda, extract_tar_bz2};
use rayon::prelude::*;

use super::verify;
use crate::{
    error::{Error, Result},
    support::{interrupt, os},
};

pub fn unpack(archive: &Path, file_name: &str, destination: &Path) -> Result<()> {
    fs_err::create_dir_all(destination)?;
    if file_name.ends_with(".conda") {
        extract_conda(archive, destination).map_err(|error| damaged(&error))?;
    } else if file_name.ends_with(".tar.bz2") {
        extract_tar_bz2(archive, destination).map_err(|error| damaged(&error))?;
    } else if file_name.ends_with(".whl") {
        unzip(archive, destination)?;
    } else {
        // A source archive stays packed: its builder unpacks it.
        fs_err::copy(archive, destination.join(file_name))?;
    }
    verify::seal(destination)
}

fn damaged(error: &(dyn std::error::Error + 'static)) -> Error {
    let error = Error::caused_by("bad-archive", error);
    if error.hint.is_some() {
        error
    } else {
        error.hint("the file matches its hash, so it was published damaged; ask for another version")
    }
}

/// Members are independent, so each thread takes its own, the largest first.
fn unzip(archive: &Path, destination: &Path) -> Result<()> {
    // SAFETY: the archive is locked against other cuenv processes, and nothing else writes to it.
    let bytes = unsafe { memmap2::Mmap::map(fs_err::File::open(archive)?.file()) }?;
    let mut zip = zip::ZipArchive::new(std::io::Cursor::new(&bytes[..])).map_err(|error| damaged(&error))?;
    let mut members: Vec<_> = (0..zip.len()).collect();
    members.sort_by_cached_key(|index| std::cmp::Reverse(zip.by_index_raw(*index).map_or(0, |member| member.size())));
    members.into_iter().par_bridge().try_for_each_with(zip, |zip, index| {
        let member = zip.by_index(index).map_err(|error| damaged(&error))?;
        let outside = || {
            Error::failed("unsafe-archive", "a member's path leaves the archive's folder")
                .hint("do not install this package")
        };
        let path = destination.join(member.enclosed_name().ok_or_else(outside)?);
        if member.is_dir() {
            return Ok(());
        }
        fs_err::create_dir_all(path.parent().unwrap_or(destination))?;
        let executable = member.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
        copy(member, &mut fs_err::File::create(&path)?)?;
        Ok(os::set_mode(&path, executable, true)?)
    })
}

fn copy(member: impl Read, file: &mut impl Write) -> Result<()> {
    let mut member = BufReader::with_capacity(1 << 18, member);
    while std::io::copy(&mut member.by_ref().take(32 << 20), file).map_err(|error| damaged(&error))? > 0 {
        interrupt::check()?;
    }
    Ok(())
}
