//! What someone added to a generation, or changed in it. cuenv deletes only what it can rebuild, so all of this is
//! carried into the next generation, or keeps its own on disk.

pub mod adoption;
pub mod carry;
pub mod relocation;
pub mod retention;
pub mod unmanaged;
