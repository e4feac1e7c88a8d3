//! `cuenv drop`.

use crate::{
    cli::{app::App, flags::EditFlags, render::change_text::ChangeReport},
    model::error::Result,
    ops,
};

/// Take packages out
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: EditFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let edit = self.flags.edit();
        ChangeReport::new(&ops::drop::drop(&app.session, &edit)?, "Changed", edit.options).show(app)
    }
}
