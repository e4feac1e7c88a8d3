//! `cuenv export`.

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    model::error::Result,
    ops,
    ops::export::{ExportFormat, Exported},
};

/// Write an environment in another tool's format
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    #[arg(long, short)]
    format: FormatName,
    /// One of the locked platforms [default: this machine's]
    #[arg(long)]
    platform: Option<Subdir>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let format = match self.format {
            FormatName::Environment => ExportFormat::Environment,
            FormatName::Explicit => ExportFormat::Explicit,
            FormatName::Requirements => ExportFormat::Requirements,
        };
        let Exported { name, platform, contents } =
            ops::export::export(&app.session, self.environment.name(), format, self.platform)?;
        app.answer(json!({"name": name, "platform": platform, "contents": contents}), || contents)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    #[value(name = "environment.yml", aliases = ["environment", "environment-yml", "conda", "yaml", "yml"])]
    Environment,
    #[value(alias = "conda-explicit")]
    Explicit,
    #[value(name = "requirements.txt", aliases = ["requirements", "requirements-txt", "pip"])]
    Requirements,
}
