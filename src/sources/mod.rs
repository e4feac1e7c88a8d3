//! Where packages come from and where they are kept: settings, HTTP, archives, container images and the cache.

pub mod archive;
pub mod cache;
pub mod checksum;
pub mod context;
pub mod net;
pub mod oci;
pub mod settings;
pub mod tasks;
