//! `cuenv export`.

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    model::{error::Result, errors::usage::UsageError},
    ops,
    ops::{
        export::{ExportFormat, Exported},
        image::recipes::{self, Builder},
    },
};

/// Write an environment in another tool's format
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    /// The kind of file to print
    #[arg(long, short)]
    format: FormatName,
    /// One of the locked platforms [default: this machine's]
    #[arg(long)]
    platform: Option<Subdir>,
    /// For a recipe: the image that it starts from [default: a slim Debian that suits the lock]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let name = self.environment.name();
        let list = |format| {
            if self.base.is_some() {
                let hint = "leave it out, or use --format dockerfile or apptainer";
                return Err(UsageError::arguments("--base is only for a recipe", hint).into());
            }
            ops::export::export(&app.session, name, format, self.platform)
        };
        let recipe = |builder| recipes::export(&app.session, name, builder, self.platform, self.base.as_deref());
        let Exported { name, platform, contents } = match self.format {
            FormatName::Environment => list(ExportFormat::Environment),
            FormatName::Explicit => list(ExportFormat::Explicit),
            FormatName::Requirements => list(ExportFormat::Requirements),
            FormatName::Dockerfile => recipe(Builder::Docker),
            FormatName::Apptainer => recipe(Builder::Apptainer),
        }?;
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
    #[value(aliases = ["docker", "containerfile"])]
    Dockerfile,
    #[value(aliases = ["singularity", "def"])]
    Apptainer,
}
