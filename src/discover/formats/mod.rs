//! One reader for each of the other tools' formats.

pub mod any_format;
pub mod declared;
pub mod line_formats;
pub mod pixi;
pub mod pyproject;
pub mod toml_file;
