//! The inside of the `cuenv` command.
//!
//! This library is internal: it may change in any release. Scripts should use the command line
//! and its JSON. `docs/architecture.md` says how the layers fit together.

// The layers, lowest first. Each uses only those above it in this list, and a test holds it to that.
pub mod util;

pub mod model;

pub mod catalog;

pub mod discover;

pub mod sources;

pub mod prefix;

pub mod resolve;

pub mod env;

pub mod diagnose;

pub mod ops;

pub mod cli;
