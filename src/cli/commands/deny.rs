//! `cuenv deny`.

use serde_json::json;

use crate::{cli::app::App, model::error::Result, ops};

/// Take back `allow`
#[derive(clap::Args)]
pub struct Arguments {}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let project = ops::allow::deny(&app.session)?;
        let data = json!({"project": project.to_string_lossy(), "allowed": false});
        app.acknowledge(data, || format!("The shell hook will not activate {}.", project.display()))
    }
}
