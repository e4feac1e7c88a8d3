//! Reads shared libraries without loading them, and models how each system's loader finds them.

pub mod dll_search;
pub mod elf;
pub mod executable_stack;
pub mod fatbin;
pub mod image;
pub mod inspect;
pub mod library_name;
pub mod loader;
pub mod pe;
