//! nvcc and its host compilers. They are below `resolve`, since resolving can run a package's build script.

pub mod msvc;
pub mod nvcc;
pub mod toolchain;
