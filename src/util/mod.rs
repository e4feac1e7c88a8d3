//! Files, processes, the operating system, YAML, ELF and PE. Nothing here knows of packages.

pub mod binary;
pub mod conflict_markers;
pub mod digest;
pub mod disk_use;
pub mod error;
pub mod file_lock;
pub mod files;
pub mod interrupt;
pub mod os;
pub mod paths;
pub mod pattern;
pub mod process;
#[cfg(test)]
pub mod recorded;
pub mod redact;
pub mod stored;
pub mod system_root;
pub mod temporary;
pub mod text;
pub mod text_file;
pub mod users_file;
pub mod variables;
pub mod yaml;
