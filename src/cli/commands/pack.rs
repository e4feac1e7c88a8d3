//! `cuenv pack`.

use std::path::PathBuf;

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    model::error::Result,
    ops,
    ops::pack::Packed,
    util::text,
};

/// Write an environment into one file, to install where there is no network
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    /// The pack to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// One of the locked platforms [default: this machine's]
    #[arg(long)]
    platform: Option<Subdir>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let confirm = |question: &str| app.terminal.confirm(question);
        let Packed { name, path, platform, archives, bytes, sha256 } =
            ops::pack::pack(&app.session, self.environment.name(), &self.output, self.platform, &confirm)?;
        let data = json!({
            "name": name,
            "path": path.to_string_lossy(),
            "platform": platform,
            "archives": archives,
            "bytes": bytes,
            "sha256": sha256,
        });
        app.acknowledge(data, || {
            let wrote =
                format!("Wrote {}: {} for {platform}, read back and verified", path.display(), text::bytes(bytes));
            format!("{wrote}\n  sha256 {sha256}\nNext, with no network: cuenv unpack {}", text::shell_word(&path))
        })
    }
}
