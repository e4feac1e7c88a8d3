//! `cuenv bisect`.

use std::ffi::OsString;

use serde_json::json;

use crate::{
    cli::{app::App, flags::NameFlag},
    model::error::Result,
    ops::bisect::hunt::{self, Found, Hunt},
    util::text,
};

/// Find the release of the framework, or of a package, at which a command starts to fail
#[derive(clap::Args)]
pub struct Arguments {
    /// A template or a day with which the command succeeds
    #[arg(long, value_name = "A")]
    good: String,
    /// A template or a day with which it fails
    #[arg(long, value_name = "B")]
    bad: String,
    #[command(flatten)]
    named: NameFlag,
    /// Its status 0 means good, 125 skip, any other below 128 bad; a higher one stops the search
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let hunt = Hunt { environment: self.named.name(), good: &self.good, bad: &self.bad, command: &self.command };
        let confirm = |question: &str| !app.terminal.can_ask() || app.terminal.confirm(question);
        let Found { culprits, last_good, first_bad, changes, trials } = hunt::bisect(&app.session, &hunt, &confirm)?;
        let data = json!({"culprits": culprits, "last_good": last_good, "first_bad": first_bad, "changes": changes, "trials": trials});
        app.answer(data, || {
            let lead = match &culprits[..] {
                [culprit] => format!("The first bad release is {culprit}."),
                [] => "No package is newer on the bad side: one is gone, or the command does not always do the same."
                    .into(),
                several => format!(
                    "The first bad release is one of these, which could not be tried apart: {}.",
                    several.join(", ")
                ),
            };
            format!("{lead}\nFrom {last_good} to {first_bad}:\n{}", text::indent(&changes.join("\n"), 2))
        })
    }
}
