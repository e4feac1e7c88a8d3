//! Turns another tool's file into a manifest that installs today, and says what it changed and why.
//!
//! `reading` needs no network and runs nothing from the file. `settling` then asks the sources.

pub mod groups;
pub mod loosen_conda;
pub mod loosen_pip;
pub mod template_search;

pub mod reading;
pub mod repository;
pub mod settling;
