//! The one way that an environment changes: plan, stage, check, commit. Start at `steps`.

pub mod candidate;
pub mod held;
pub mod planning;
pub mod request;
pub mod steps;
