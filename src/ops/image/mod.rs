//! `image`, and the recipes that `export` writes for other builders. `build.rs` has the steps in order.

pub mod base_choice;
pub mod build;
pub mod built_here;
pub mod bytecode;
pub mod grouping;
pub mod layers;
pub mod masking;
pub mod place;
pub mod program;
pub mod recipe_text;
pub mod recipes;
pub mod settings;
pub mod stage;
