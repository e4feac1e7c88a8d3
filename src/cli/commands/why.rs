//! `cuenv why`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::NameFlag, render::tree_text},
    model::error::Result,
    ops::questions::{solution::Solution, trees},
};

/// Show what needs a package, up to what was asked for
#[derive(clap::Args)]
pub struct Arguments {
    /// A conda or PyPI package
    #[arg(value_name = "PKG")]
    package: String,
    #[command(flatten)]
    named: NameFlag,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let branches = trees::why(&Solution::of(&app.session, self.named.name())?, &self.package)?;
        app.answer(json!({"packages": branches}), || {
            let is_unexplained = branches.iter().all(|branch| branch.children.is_empty() && branch.asked_by.is_empty());
            let remark = if is_unexplained {
                "No package or list names it: cuenv added it, as it does pip, a toolchain and missing CUDA libraries."
            } else {
                ""
            };
            tree_text::draw(&branches, "needs") + remark
        })
    }
}
