//! Arguments and rendering: the only layer that prints. Start at `entry`.

pub mod app;
pub mod commands;
pub mod entry;
pub mod flags;
pub mod internal;
pub mod logging;
pub mod nodes;
pub mod parser;
pub mod render;
pub mod terminal;
