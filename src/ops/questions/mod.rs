//! Questions about packages. None changes anything, and only `outdated` and `search` use the network.

pub mod outdated;
pub mod search;
pub mod solution;
pub mod trees;
