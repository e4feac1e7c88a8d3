//! `cuenv completions`.

use serde_json::json;

use crate::{cli::app::App, model::error::Result};

/// Print completions for a shell
#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read the code
    shell: clap_complete::Shell,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let mut bytes = Vec::new();
        clap_complete::generate(self.shell, &mut (app.definition)(), "cuenv", &mut bytes);
        let script = String::from_utf8_lossy(&bytes).into_owned();
        app.answer(json!({"script": script}), || script)
    }
}
