//! What is known of an environment and its machine, as plain data. It can be saved, and judged anywhere.

pub mod all;
pub mod facts_file;
pub mod from_deep;
pub mod from_disk;
pub mod from_driver;
pub mod from_packages;
pub mod from_project;
pub mod from_python;
pub mod from_system;
pub mod probe_run;
pub mod subject;
