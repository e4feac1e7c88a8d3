//! Reads Python code without running it: what each file takes from elsewhere, and what an entry point reaches.

pub mod notebook;
pub mod own_modules;
pub mod reach;
pub mod script;
pub mod syntax;
