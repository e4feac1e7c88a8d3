//! `cuenv tree`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::NameFlag, render::tree_text},
    model::error::Result,
    ops::questions::{solution::Solution, trees},
};

/// Show the locked packages under what needs them
#[derive(clap::Args)]
pub struct Arguments {
    /// Start from this package
    #[arg(value_name = "PKG")]
    package: Option<String>,
    #[command(flatten)]
    named: NameFlag,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let branches = trees::tree(&Solution::of(&app.session, self.named.name())?, self.package.as_deref())?;
        app.answer(json!({"packages": branches}), || tree_text::draw(&branches, "as"))
    }
}
