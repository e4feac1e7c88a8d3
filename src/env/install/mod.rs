//! From a lock to a generation that is ready to be checked. Nothing is resolved here.

pub mod built_wheels;
pub mod bytecode;
pub mod checkout;
pub mod cuda_builds;
pub mod describe;
pub mod direct_url;
pub mod fill;
pub mod installation;
pub mod local_sources;
pub mod patches;
pub mod source_builds;
pub mod source_tree;
pub mod templates;
