//! A project's variants: which there are (`builds`), which one a machine takes (`choice`), and what that installs (`view`).

pub mod builds;
pub mod choice;
pub mod cover;
pub mod view;
