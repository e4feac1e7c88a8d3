//! `cuenv search`.

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, render::columns},
    model::error::Result,
    ops::questions::search::{self, Found},
};

const VERSIONS_SHOWN: usize = 6;

/// Show the versions of a package in the channels and on PyPI
#[derive(clap::Args)]
pub struct Arguments {
    /// A package's name
    name: String,
    /// Also look in this channel
    #[arg(long = "channel", short, value_name = "C")]
    channels: Vec<String>,
    /// Such as linux-64 or win-64
    #[arg(long, value_name = "P")]
    platform: Option<Subdir>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let found = search::search(&app.session, &self.name, &self.channels, self.platform)?;
        let limit = if app.terminal.options.verbose { usize::MAX } else { VERSIONS_SHOWN };
        let row = |one: &Found| {
            let (shown, hidden) = one.versions.split_at(limit.min(one.versions.len()));
            let more = if hidden.is_empty() { String::new() } else { format!(" and {} older (-v)", hidden.len()) };
            vec![one.name.clone(), one.source.clone(), shown.join(", ") + &more]
        };
        app.answer(json!({"packages": found}), || {
            columns::table(&["PACKAGE", "SOURCE", "VERSIONS"], found.iter().map(row))
        })
    }
}
