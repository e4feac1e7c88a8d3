//! Container images: their layers, archives and registries. Nothing here knows of environments.

pub mod archive_reader;
pub mod archive_writer;
pub mod base;
pub mod base_files;
pub mod blob;
pub mod blob_cache;
pub mod compression;
pub mod image;
pub mod layer_writer;
pub mod logins;
pub mod registry;
