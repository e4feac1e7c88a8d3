//! Reads shared libraries without loading them.

pub mod elf;
pub mod fatbin;
pub mod loader;
