//! The variables under which a generation is used, and how to take them back.

pub mod activate;
mod kept_results;
pub mod package_scripts;
pub mod package_variables;
pub mod shells;
pub mod state;
pub mod views;
