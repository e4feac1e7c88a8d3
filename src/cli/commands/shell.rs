//! `cuenv shell`.

use crate::{
    cli::{app::App, flags::EnvironmentFlags, render::change_text},
    model::error::Result,
    ops,
    ops::sync::IfStale,
};

/// Start a shell in an environment
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let Err(error) = ops::shell::shell(
            &app.session,
            self.environment.name(),
            IfStale::Sync { show: &change_text::on_stderr(app) },
        );
        Err(error)
    }
}
