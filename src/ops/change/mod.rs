//! The one way that an environment changes: plan, stage, check, commit. Start at `steps`.

pub mod by_hand;
pub mod candidate;
pub mod checking;
pub mod freshness;
pub mod held;
pub mod planning;
pub mod request;
pub mod reuse;
pub mod steps;
