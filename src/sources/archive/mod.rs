//! Unpacks conda packages and wheels, also while they are still arriving. Nothing lands outside the destination.

pub mod bzip2_block;
pub mod bzip2_stream;
pub mod file_writer;
pub mod tar_archive;
pub mod unpack;
pub mod zip_archive;
