//! Reads the tables that are compiled in. Tests read them all, so a mistake in one never reaches a user.

use serde::de::DeserializeOwned;

use crate::{model::version::Version, util::yaml};

pub fn tsv<T: DeserializeOwned>(text: &str) -> Vec<T> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b'\t').comment(Some(b'#')).from_reader(text.as_bytes());
    reader.deserialize().map(|row| row.expect("an embedded table is valid")).collect()
}

pub fn yaml<T: DeserializeOwned>(text: &str) -> T {
    yaml::from_str(text).expect("an embedded table is valid")
}

/// Every minor version in a range such as `3.7-3.10`.
pub fn python_range(range: &str) -> Vec<Version> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    (Version::of(first).minor()..=Version::of(last).minor()).map(|minor| Version::from_numbers(&[3, minor])).collect()
}
