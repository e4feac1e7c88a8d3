//! Fills folders with packages from the cache; and the tools that cuenv itself runs, uv and the compilers.

pub mod compilers;
pub mod conda_packages;
pub mod containment;
pub mod guards;
pub mod layout;
pub mod link;
pub mod link_scripts;
pub mod linker;
pub mod rpath;
pub mod tools;
pub mod wheel_installer;
