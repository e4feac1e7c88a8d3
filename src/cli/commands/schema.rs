//! `cuenv schema`.

use crate::{
    cli::{
        app::{self, App},
        terminal,
    },
    discover::manifest_schema,
    model::error::Result,
};

/// Print the JSON schema of cuenv.yaml, for editors
#[derive(clap::Args)]
pub struct Arguments {}

impl Arguments {
    pub fn run(self, _: &App) -> Result<u8> {
        terminal::print(&format!("{:#}\n", manifest_schema::generate()))?;
        Ok(app::SUCCESS)
    }
}
