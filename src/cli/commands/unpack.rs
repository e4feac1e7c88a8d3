//! `cuenv unpack`.

use std::path::PathBuf;

use crate::{
    cli::{app::App, flags::CheckFlags, render::change_text::ChangeReport},
    model::error::Result,
    ops,
};

/// Build and check an environment from a pack, with no network
#[derive(clap::Args)]
pub struct Arguments {
    /// A file from `cuenv pack`
    file: PathBuf,
    /// [default: the name that it was packed under]
    name: Option<String>,
    #[command(flatten)]
    checks: CheckFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let options = self.checks.options();
        let outcome = ops::unpack::unpack(&app.session, &self.file, self.name.as_deref(), options)?;
        ChangeReport::new(&outcome, "Unpacked", options).show(app)
    }
}
