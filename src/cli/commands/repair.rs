//! `cuenv repair`.

use crate::{
    cli::{
        app::App,
        flags::{ChangeFlags, EnvironmentFlags},
        render::change_text::ChangeReport,
    },
    model::error::Result,
    ops,
    ops::repair::Repaired,
};

/// Check every file against its hash, and rebuild an environment from its lock
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let options = self.change.options();
        let Repaired { outcome, restored } = ops::repair::repair(&app.session, self.environment.name(), options)?;
        ChangeReport { restored: restored.as_deref(), ..ChangeReport::new(&outcome, "Rebuilt", options) }.show(app)
    }
}
