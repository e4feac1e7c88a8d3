//! The shared package cache: each archive is downloaded, checked and unpacked once.
//!
//! An entry appears by rename, so it is whole or absent. Its files are read-only, since environments hard-link them.

pub mod artifact;
pub mod cache_entry;
pub mod fetch;
pub mod space;
pub mod unhashed;
pub mod wheel_record;
