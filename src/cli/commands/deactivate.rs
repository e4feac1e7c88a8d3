//! `cuenv deactivate`.

use crate::{
    cli::{
        app::{self, App},
        flags::CallerFlags,
        terminal,
    },
    model::error::Result,
    ops,
};

/// Stop using an environment in this shell
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    caller: CallerFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        terminal::print(&ops::hook::deactivate(&app.session, self.caller.calling_shell()?))?;
        Ok(app::SUCCESS)
    }
}
