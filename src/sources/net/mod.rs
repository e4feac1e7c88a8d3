//! HTTP: clients, downloads and the pages of package indexes.

pub mod download;
pub mod extra_indexes;
pub mod http_error;
pub mod index_page;
pub mod middleware;
pub mod network;
pub mod spool;
