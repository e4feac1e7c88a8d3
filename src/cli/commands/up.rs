//! `cuenv up`.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    cli::{
        app::{self, App},
        flags::CheckFlags,
        render::{change_text, error_text},
    },
    discover::repository::obstacles::Obstacle,
    model::error::Result,
    ops::{
        self,
        up::{Plan, UpRequest},
    },
    util::{redact, text},
};

/// Set a repository up: read it, install what it needs, and mend that until its code starts
#[derive(clap::Args)]
pub struct Arguments {
    /// [default: this project, else this folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// A GPU that it is to run on [default: this machine's]
    #[arg(long = "gpu", value_name = "G")]
    gpus: Vec<String>,
    /// A script or notebook that has to start [default: those that the README runs, and the main scripts]
    #[arg(long = "entry", value_name = "FILE")]
    entries: Vec<PathBuf>,
    /// A shell command that has to succeed too, run in the repository
    #[arg(long = "try", value_name = "CMD", conflicts_with = "no_check")]
    command: Option<String>,
    /// Take unpinned packages as they were on this day [default: when the code was written]
    #[arg(long, value_name = "DAY")]
    as_of: Option<jiff::civil::Date>,
    /// Show the plan; write nothing, and run none of the repository's code
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    checks: CheckFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let request = UpRequest {
            folder: self.folder.as_deref(),
            gpus: &self.gpus,
            entries: &self.entries,
            command: self.command.as_deref(),
            as_of: self.as_of,
            options: self.checks.options(),
        };
        if self.dry_run {
            return show_plan(app, ops::up::dry_run(&app.session, &request)?);
        }
        change_text::show_mended(app, &ops::up::up(&app.session, &request)?, "Set up", request.options)
    }
}

fn show_plan(app: &App, plan: Plan) -> Result<u8> {
    let Plan { manifest, template, as_of, entries, repairs, mut obstacles, losses, solution } = plan;
    obstacles.extend(losses.into_iter().map(|loss| Obstacle { code: loss.code, message: loss.message }));
    let manifest = redact::text(&manifest);
    let solved = solution.as_ref().ok();
    let problem = solution.as_ref().err();
    let data = json!({
        "manifest": manifest,
        "template": template,
        "as_of": as_of,
        "entry": entries,
        "repairs": repairs,
        "needs": obstacles,
        "route": solved.map(|(locked, _)| locked.route),
        "packages": solved.map(|(locked, _)| locked.packages()),
        "estimate": solved.map(|(_, estimate)| estimate),
        "problem": problem.map(|error| json!({"code": error.stable_code(), "message": redact::text(&error.to_string())})),
    });
    app.answer(data, || {
        let mut parts = vec![format!("cuenv.yaml would be:\n\n{}\n", text::indent(manifest.trim_end(), 2))];
        if !repairs.0.is_empty() {
            parts.push(format!("With these choices:\n{}", change_text::repairs(&repairs)));
        }
        if !obstacles.is_empty() {
            let lines: String = obstacles.iter().map(|obstacle| format!("  {}\n", obstacle.message)).collect();
            parts.push(format!("It may need more:\n{lines}"));
        }
        parts.push(match &solution {
            Ok((locked, estimate)) => format!(
                "{}, and {} to download, besides what is built from source. Nothing was written or run.",
                text::count(locked.package_count(), "package"),
                text::bytes(estimate.download_bytes)
            ),
            Err(error) => {
                redact::text(&format!("It does not lock: {error}\n{}", error_text::hint(error).unwrap_or_default()))
            }
        });
        parts.join("\n")
    })?;
    Ok(match problem {
        Some(error) if !ops::mend::rounds::is_a_dead_end(error) => app::status_of(error),
        _ => app::status_of_checks(problem.is_none()),
    })
}
