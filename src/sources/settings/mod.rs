//! Where things are kept, and where packages may come from.

pub mod addresses;
pub mod certificates;
pub mod condarc;
pub mod credentials;
pub mod default_addresses;
pub mod folders;
pub mod hosts;
pub mod pip_settings;
