//! `cuenv allow`.

use serde_json::json;

use crate::{cli::app::App, model::error::Result, ops};

/// Let the shell hook activate this project
#[derive(clap::Args)]
pub struct Arguments {}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let project = ops::allow::allow(&app.session)?;
        let data = json!({"project": project.to_string_lossy(), "allowed": true});
        app.acknowledge(data, || format!("The shell hook will activate {}.", project.display()))
    }
}
