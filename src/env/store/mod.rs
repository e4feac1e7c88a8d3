//! Environments on disk. Each is a folder of generations and a pointer to the current one:
//!
//! ```text
//! environment.json   marks the folder as cuenv's
//! current            the current generation's number, then the previous one's
//! 3/                 a generation: a conda prefix
//! history/3/         its manifest, its lock, its record, the list of its files and what its probes found
//! uses/3/            who has used it
//! extensions/        what torch has compiled just in time
//! bin/python         a launcher whose path never changes
//! bin/activate       what editors expect beside it
//! ```

pub mod editables;
pub mod environment;
pub mod file_list;
pub mod footprint;
pub mod generation;
pub mod inventory;
pub mod journal;
pub mod launcher;
pub mod lifecycle;
#[cfg(test)]
mod lifecycle_tests;
pub mod package_records;
pub mod project;
pub mod record;
pub mod registry;
#[cfg(test)]
pub mod sample;
pub mod scan;
pub mod spare;
pub mod stamp;
pub mod trust;
pub mod uses;
#[cfg(test)]
mod uses_tests;
