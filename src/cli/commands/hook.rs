//! `cuenv hook`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::ShellName},
    model::error::Result,
    ops,
};

/// Print the code that makes a shell follow `cd`, and gives it `activate` and `deactivate`
#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read the code
    shell: ShellName,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let script = ops::hook::code(self.shell.into())?;
        app.answer(json!({"script": script}), || script)
    }
}
