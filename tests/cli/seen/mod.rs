//! What users see: each scenario runs once for its text and once for its JSON, and both are kept as snapshots.
//!
//! After a deliberate change, `INSTA_UPDATE=always cargo test --test cli seen` rewrites them; read the diff.

mod catalogue;
mod diagnosis;
mod environments;
mod projects;
mod transcript;
