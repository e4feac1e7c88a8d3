//! `cuenv remove`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    model::{error::Result, errors::usage::UsageError},
    ops,
    ops::remove::Removed,
};

/// Delete an environment
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let unnamed = || {
            UsageError::arguments(
                "say which environment to remove",
                "`cuenv remove NAME`, or `cuenv remove .` for this project's",
            )
        };
        let name = self.environment.name().ok_or_else(unnamed)?;
        let Removed { name, kept } =
            ops::remove::remove(&app.session, name, &|question| app.terminal.confirm(question))?;
        let kept: Vec<_> = kept.iter().map(|path| path.to_string_lossy()).collect();
        app.acknowledge(json!({"name": name, "removed": true, "kept": kept}), || {
            let left: String =
                kept.iter().map(|path| format!("\nLeft {path}: it holds files that cuenv did not make.")).collect();
            format!("Removed {name}.{left}")
        })
    }
}
