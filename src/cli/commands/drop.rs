//! `cuenv drop`.

use crate::{
    cli::{
        app::App,
        flags::EditFlags,
        render::{change_text, change_text::ChangeReport},
    },
    model::error::Result,
    ops,
    ops::change::steps,
};

/// Take packages out
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: EditFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let edit = self.flags.edit(&app.edited_groups);
        if self.flags.dry_run {
            return change_text::show_preview(app, &ops::drop::drop(&app.session, &edit, steps::preview)?, &[]);
        }
        ChangeReport::new(&ops::drop::drop(&app.session, &edit, steps::apply)?, "Changed", edit.options).show(app)
    }
}
