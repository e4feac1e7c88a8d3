//! `cuenv doctor`.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    cli::{
        app::{self, App},
        flags::{AnyEnvironmentFlags, ScopeFlags},
        render::{markdown, report_text},
    },
    model::error::Result,
    ops,
};

/// Name the cause and the fix, in any environment
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: AnyEnvironmentFlags,
    /// Print Markdown for a forum post, without user name, host name or tokens
    #[arg(long)]
    report: bool,
    #[command(flatten)]
    flags: ScopeFlags,
    /// Also save all that the probes found, as JSON
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// Judge the facts in a file from --facts, and probe nothing
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["environment", "name", "prefix", "python", "extension", "deep", "facts"])]
    replay: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let session = &app.session;
        let report = match &self.replay {
            Some(file) => ops::doctor::replay(session, file)?,
            None => {
                ops::doctor::doctor(session, self.environment.examined(), &self.flags.scope(), self.facts.as_deref())?
            }
        };
        let mut data = report_text::data(&report);
        let text = if self.report {
            let page = markdown::render(&report, &session.context.variables);
            data["markdown"] = json!(page);
            page
        } else {
            report_text::whole(&report, self.flags.require_gpu)
        };
        app.answer(data, || text)?;
        Ok(app::status_of_checks(report.is_acceptable(self.flags.require_gpu)))
    }
}
