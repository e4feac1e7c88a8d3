//! One reader for each of the other tools' formats.

pub mod any_format;
pub mod declared;
pub mod environment_yml;
pub mod instructions;
pub mod line_formats;
pub mod pipfile;
pub mod pixi;
pub mod poetry;
pub mod poetry_range;
pub mod prefix;
pub mod pyproject;
pub mod python_locks;
pub mod setup_cfg;
pub mod setup_py;
pub mod toml_file;
