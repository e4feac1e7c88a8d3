//! `cuenv activate`.

use crate::{
    cli::{
        app::{self, App},
        flags::{CallerFlags, EnvironmentFlags},
        terminal,
    },
    model::error::Result,
    ops,
};

/// Use an environment in this shell
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    #[command(flatten)]
    caller: CallerFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let generation = app.session.current_generation(self.environment.name())?;
        terminal::print(&ops::hook::activate(&app.session, self.caller.calling_shell()?, &generation)?)?;
        Ok(app::SUCCESS)
    }
}
