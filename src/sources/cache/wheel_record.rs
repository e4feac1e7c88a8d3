//! A wheel's `RECORD`: the list of its files, by which it is verified and uninstalled.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rayon::prelude::*;

use crate::{
    discover::installed::{self, RecordedFile},
    model::error::Result,
    sources::checksum::Checksum,
    util::{error::SystemError, files, paths},
};

/// A larger file is believed if it has the listed size: hashing all of torch again would cost seconds.
const ALWAYS_HASHED: u64 = 1 << 20;

/// Makes an unpacked wheel's list true of its files: publishers edit wheels and forget it. `changed` are files that
/// cuenv itself has patched.
pub fn correct(entry: &Path, changed: &[PathBuf]) -> Result<()> {
    let mut wheels = installed::distributions_in(entry)?.into_iter();
    let Some(wheel) = wheels.find(|found| paths::has_extension(&found.path, "dist-info")) else { return Ok(()) };
    let own_path = wheel.path.join("RECORD");
    let listed: HashMap<_, _> = wheel.recorded_files()?.into_iter().map(|file| (file.path.clone(), file)).collect();
    let as_it_is = |path: PathBuf| {
        let size = fs_err::metadata(&path)?.len();
        let believed = listed
            .get(&path)
            .filter(|file| size > ALWAYS_HASHED && file.size == Some(size) && !changed.contains(&path));
        let sha256 = match believed.and_then(|file| file.sha256.clone()) {
            Some(hash) => hash,
            None => Checksum::sha256_of(&path)?.hex().into(),
        };
        Ok(RecordedFile { path, size: Some(size), sha256: Some(sha256) })
    };
    let present = files::files_under(entry)?.into_par_iter().filter(|path| *path != own_path);
    let mut rows = present.map(as_it_is).collect::<Result<Vec<_>>>()?;
    rows.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    rows.push(RecordedFile { path: own_path.clone(), size: None, sha256: None });
    Ok(files::replace(&own_path, render(&rows, entry)?, false)?)
}

pub fn render(installed: &[RecordedFile], site_packages: &Path) -> Result<Vec<u8>> {
    let mut rows = csv::Writer::from_writer(Vec::new());
    for file in installed {
        let hash = file.sha256.as_ref().and_then(|hash| hex::decode(hash).ok());
        let hash = hash.map(|hash| format!("sha256={}", URL_SAFE_NO_PAD.encode(hash)));
        let path = paths::with_slashes(&paths::relative_to(&file.path, site_packages));
        rows.serialize((path, hash, file.size)).map_err(|error| SystemError::from_library(&error))?;
    }
    Ok(rows.into_inner().map_err(|error| SystemError::from_library(&error))?)
}
