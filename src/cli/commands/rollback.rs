//! `cuenv rollback`.

use crate::{
    cli::{app::App, flags::EnvironmentFlags, render::change_text::ChangeReport},
    model::error::Result,
    ops,
    ops::change::request::ChangeOptions,
};

/// Go back to the generation before
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    /// A generation's number, from `cuenv history`
    #[arg(long, value_name = "N")]
    to: Option<u32>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let outcome = ops::rollback::rollback(&app.session, self.environment.name(), self.to)?;
        ChangeReport::new(&outcome, "Rolled back", ChangeOptions::default()).show(app)
    }
}
