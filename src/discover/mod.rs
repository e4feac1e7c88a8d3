//! Reads `cuenv.yaml`, other tools' files and installed packages. No network is used, and none of their code is run.

pub mod build_inputs;
pub mod foreign_file;
pub mod formats;
pub mod input_files;
pub mod install_line;
pub mod installed;
pub mod intent;
pub mod manifest_edits;
pub mod manifest_file;
pub mod manifest_outline;
pub mod manifest_schema;
pub mod manifest_text;
pub mod manifest_values;
pub mod needless;
pub mod python;
pub mod repairer;
pub mod repairs;
pub mod repository;
pub mod requirements_file;
pub mod tree;
