//! cuenv's own JSON files. `read` refuses one whose `format` is newer than it knows.

use std::{fmt, path::Path};

use serde::{Serialize, de::DeserializeOwned};

use crate::util::{
    error::{InputError, Result, SystemError},
    files,
};

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::write_atomic(path, render(value)?)
}

pub fn render(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec_pretty(value).map_err(|error| SystemError::from_library(&error))
}

pub fn read<T: DeserializeOwned>(path: &Path, known_format: u32) -> Result<T> {
    let damaged = |error: serde_json::Error| SystemError::DamagedState { path: path.into(), reason: error.to_string() };
    let value: serde_json::Value = serde_json::from_slice(&fs_err::read(path)?).map_err(damaged)?;
    require_known_format(path.display(), value["format"].as_u64(), known_format)?;
    serde_json::from_value(value).map_err(damaged)
}

pub fn require_known_format(file: impl fmt::Display, found: Option<u64>, known: u32) -> Result<(), InputError> {
    match found {
        Some(found) if found > known.into() => Err(InputError::NewerFormat { file: file.to_string(), found, known }),
        _ => Ok(()),
    }
}
