//! The kinds of `Error`. Each variant carries its message, the stable code that scripts see, and the next step.

pub mod conflict;
pub mod environment;
pub mod install;
pub mod misfit;
pub mod solve;
pub mod source;
pub mod usage;
