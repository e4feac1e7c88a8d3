//! Environments on disk: their generations, installing into one, and the variables to use one under.

pub mod activation;
pub mod by_hand;
pub mod install;
pub mod store;
