//! Reads a whole repository into a manifest. Start at `reading`.
//!
//! `evidence` gathers what its files say, `entries` and `dating` find its scripts and its day, `packages` and `builds`
//! weigh all that, and `obstacles` lists what no environment can supply.

pub mod builds;
pub mod dating;
pub mod entries;
pub mod evidence;
pub mod obstacles;
pub mod own_packages;
pub mod packages;
pub mod reading;
