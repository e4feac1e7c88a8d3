//! A stored list of files, each as it was at some moment.
//!
//! It is a line with the format and the prefix's file number, then `SIZE TIME NUMBER SHA256 PATH` and a NUL for each
//! file. That takes any name, and is several times quicker to read than JSON.

use std::{
    fs::{DirEntry, Metadata},
    io::Write,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use rayon::prelude::*;

use crate::{
    model::error::Result,
    util::{files, os, stored},
};

const FORMAT: u32 = 1;
const SECOND: u64 = 1_000_000_000;

/// What tells, without reading a file, that it was not touched.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Look {
    pub size: u64,
    /// In nanoseconds.
    time: u64,
    pub number: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Listed {
    pub look: Option<Look>,
    /// Of its contents, or of a link's target. Empty where it is not known.
    pub sha256: String,
}

impl Look {
    pub fn of(path: &Path) -> Option<Self> {
        Self::of_metadata(&path.symlink_metadata().ok()?)
    }

    /// Quicker, as the path is not followed again. What Windows lists for a hard link can be out of date.
    pub fn of_entry(entry: &DirEntry) -> Option<Self> {
        if cfg!(windows) { Self::of(&entry.path()) } else { Self::of_metadata(&entry.metadata().ok()?) }
    }

    fn of_metadata(about: &Metadata) -> Option<Self> {
        let time = about.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        Some(Self { size: about.len(), time, number: os::file_number(about) })
    }

    pub fn is_still(self, now: Self) -> bool {
        // tar, and so a container image, keeps only whole seconds.
        let is_same_time = now.time == self.time || now.time == self.time / SECOND * SECOND;
        now.size == self.size && is_same_time && (self.number == 0 || now.number == self.number)
    }
}

/// With no hashes. `files` are relative to `prefix`.
pub fn as_they_are(prefix: &Path, files: Vec<PathBuf>) -> Vec<(PathBuf, Listed)> {
    let listed = |file: &Path| Listed { look: Look::of(&prefix.join(file)), ..Listed::default() };
    files.into_iter().map(|file| (file.clone(), listed(&file))).collect()
}

pub fn write(list: &Path, prefix: &Path, listed: &[(PathBuf, Listed)]) -> Result<()> {
    let mut bytes = format!("{FORMAT} {}\n", Look::of(prefix).unwrap_or_default().number).into_bytes();
    for (path, Listed { look, sha256 }) in listed {
        let Look { size, time, number } = look.unwrap_or_default();
        write!(bytes, "{size} {time} {number} {sha256} ")?;
        bytes.extend(path.as_os_str().as_encoded_bytes());
        bytes.push(0);
    }
    Ok(files::write_atomic(list, bytes)?)
}

/// The files whose lines `is_wanted` takes; a line ends with the path. `None` if the list is absent or damaged.
pub fn read(list: &Path, prefix: &Path, is_wanted: fn(&[u8]) -> bool) -> Result<Option<Vec<(PathBuf, Listed)>>> {
    let bytes = files::if_present(fs_err::read(list))?.unwrap_or_default();
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let mut header = parts.next().unwrap_or_default().split(|byte| *byte == b' ').map(number);
    stored::require_known_format(list.display(), header.next().flatten(), FORMAT)?;
    // In a copy of the prefix, every file has another number.
    let is_original = header.next().flatten() == Look::of(prefix).map(|look| look.number);
    let entry = |line: &[u8]| {
        let mut fields = line.splitn(5, |byte| *byte == b' ');
        let look =
            Look { size: number(fields.next()?)?, time: number(fields.next()?)?, number: number(fields.next()?)? };
        let look = Some(if is_original { look } else { Look { number: 0, ..look } });
        let sha256 = str::from_utf8(fields.next()?).ok()?.into();
        Some((os::string_from_bytes(fields.next()?).into(), Listed { look, sha256 }))
    };
    let Some(body) = parts.next() else { return Ok(None) };
    Ok(body.par_split(|byte| *byte == 0).filter(|line| !line.is_empty() && is_wanted(line)).map(entry).collect())
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
