//! `bisect`. Start at `hunt`: it takes the `steps` between two ends, and `halving` picks those for `trial` to run.

pub mod halving;
pub mod hunt;
pub mod steps;
pub mod trial;
