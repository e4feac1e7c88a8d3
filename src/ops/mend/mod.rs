//! Changes a manifest until its environment works. `up`, `update --gpu` and `bisect` share this. Start at `rounds`.
//!
//! A `Draft` is the manifest so far. `solving` and `after_build` give way where it does not install, `after_check` applies
//! the fixes of the findings, and `moving` takes it to another template.

pub mod after_build;
pub mod after_check;
pub mod draft;
pub mod moving;
pub mod other_release;
pub mod rounds;
pub mod solving;
pub mod unreachable;
