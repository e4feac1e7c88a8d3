//! `cuenv sync`.

use crate::{
    cli::{
        app::App,
        flags::{ChangeFlags, NameFlag},
        render::change_text::ChangeReport,
    },
    model::error::Result,
    ops,
};

/// Make the project's environment match its lock
#[derive(clap::Args)]
pub struct Arguments {
    /// Fail rather than change the lock
    #[arg(long, conflicts_with = "adopt")]
    locked: bool,
    #[command(flatten)]
    named: NameFlag,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let options = self.change.options();
        let outcome = ops::sync::sync(&app.session, self.named.name(), self.locked, options)?;
        ChangeReport::new(&outcome, "Synced", options).show(app)
    }
}
