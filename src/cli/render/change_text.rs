//! The report of a change to an environment.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::{
    cli::{
        app::{self, App},
        render::report_text,
        terminal,
    },
    discover::repairs::Repairs,
    model::error::Result,
    ops::{
        change::{
            request::{ChangeOptions, Conclusion, Outcome},
            steps::Preview,
        },
        mend::rounds::Mended,
        questions::outdated::Behind,
        report::{Overall, Report},
    },
    resolve::resolution::PassedOver,
    util::text,
};

const MOST_CHANGES_SHOWN: usize = 24;

/// A change's report, with what only some commands add to it.
pub struct ChangeReport<'a> {
    pub outcome: &'a Outcome,
    /// Such as `Created`.
    pub verb: &'a str,
    pub require_gpu: bool,
    pub repairs: Option<&'a Repairs>,
    /// The files that `repair` found gone or modified.
    pub restored: Option<&'a [PathBuf]>,
}

impl<'a> ChangeReport<'a> {
    pub fn new(outcome: &'a Outcome, verb: &'a str, options: ChangeOptions) -> Self {
        Self { outcome, verb, require_gpu: options.require_gpu, repairs: None, restored: None }
    }

    /// Prints it, and gives the status to exit with.
    pub fn show(&self, app: &App) -> Result<u8> {
        show(app, self.outcome.report.is_acceptable(self.require_gpu), self.data(), || self.text())
    }

    pub fn data(&self) -> Value {
        let outcome = self.outcome;
        let mut fields = report_text::data(&outcome.report);
        fields["prefix"] = json!(outcome.environment.prefix(outcome.generation).to_string_lossy());
        fields["generation"] = json!(outcome.generation);
        fields["switched"] = json!(outcome.has_switched());
        fields["passed_over"] = json!(outcome.passed_over);
        fields["changes"] = json!(outcome.changes);
        if let Some(repairs) = self.repairs {
            fields["repairs"] = json!(repairs);
        }
        if let Some(restored) = self.restored {
            fields["restored"] = restored.iter().map(|file| file.to_string_lossy()).collect();
        }
        fields
    }

    pub fn text(&self) -> String {
        let Outcome { environment, report, conclusion, generation, .. } = self.outcome;
        let heading = report_text::heading(report);
        let lead = match conclusion {
            Conclusion::UpToDate if !report.is_anything_checked() => {
                return format!("{} is up to date: {}", environment.name, report_text::summary(report));
            }
            Conclusion::Returned => {
                return format!(
                    "{} to generation {generation} of {heading}\n{}",
                    self.verb,
                    text::indent(&self.outcome.changes.join("\n"), 2)
                );
            }
            Conclusion::UpToDate => "Checked",
            Conclusion::Refused => "Did not change",
            Conclusion::Built => self.verb,
        };
        let body = if report.is_anything_checked() {
            report_text::body(report, self.require_gpu)
        } else {
            format!("{}Nothing was checked.\n", report_text::findings(report))
        };
        let details =
            [passed_over(&self.outcome.passed_over), self.changes(), self.restored.map(restored).unwrap_or_default()]
                .concat();
        format!("{lead} {heading}\n{details}\n{body}{}", self.next_step())
    }

    fn changes(&self) -> String {
        let mut lines = self.outcome.changes.clone();
        if lines.len() > MOST_CHANGES_SHOWN {
            let hidden = lines.split_off(MOST_CHANGES_SHOWN - 4).len();
            lines.push(format!("… and {hidden} more; see `cuenv history{}`", self.outcome.environment.selector()));
        }
        lines.iter().map(|line| format!("  {line}\n")).collect()
    }

    fn next_step(&self) -> String {
        let report = &self.outcome.report;
        let selector = self.outcome.environment.selector();
        if self.outcome.conclusion == Conclusion::Refused {
            "The change breaks a check that passed, so nothing was changed. \
            Apply the fix and run this again, or switch anyway with --keep-failed."
                .into()
        } else if report.overall() == Overall::Fail {
            format!("The environment is kept, to be diagnosed: cuenv doctor{selector}")
        } else if !report.is_anything_checked() {
            format!("Next: cuenv check{selector}")
        } else if report.python().is_some() {
            format!("Next: cuenv run{selector} -- python")
        } else {
            format!("Next: cuenv shell{selector}")
        }
    }
}

/// The same for a change that cuenv mended on its way, with what it changed.
pub fn show_mended(app: &App, mended: &Mended, verb: &str, options: ChangeOptions) -> Result<u8> {
    let (data, text) = mended_data_and_text(mended, verb, options);
    show(app, mended.outcome.report.is_acceptable(options.require_gpu), data, || text)
}

/// With the packages that were named and are still not at their newest.
pub fn show_updated(app: &App, mended: &Mended, options: ChangeOptions, held_back: &[Behind]) -> Result<u8> {
    let (data, text) = mended_data_and_text(mended, "Updated", options);
    let data = terminal::merged(data, json!({"held_back": held_back}));
    show(app, mended.outcome.report.is_acceptable(options.require_gpu), data, || held_back_text(held_back) + &text)
}

pub fn show_preview(app: &App, preview: &Preview, held_back: &[Behind]) -> Result<u8> {
    let download_bytes = preview.estimate.download_bytes;
    let data = json!({
        "dry_run": true,
        "switched": false,
        "changes": preview.changes,
        "download_bytes": download_bytes,
        "held_back": held_back,
    });
    app.answer(data, || {
        let changes = match preview.changes.join("\n") {
            none if none.is_empty() => "No package would change.".into(),
            lines => format!(
                "This would change, with {} to download:\n{}",
                text::bytes(download_bytes),
                text::indent(&lines, 2)
            ),
        };
        format!("{}{changes}\nNothing was changed.", held_back_text(held_back))
    })
}

fn held_back_text(held_back: &[Behind]) -> String {
    let line = |one: &Behind| {
        format!(
            "{} stays at {}, and {} is out: {}\n",
            one.name,
            one.version,
            one.newest,
            match one.held_by.join("; ") {
                none if none.is_empty() =>
                    "it needs other versions of packages that were not named, or another variant cannot have it".into(),
                holders => holders,
            }
        )
    };
    held_back.iter().map(line).collect()
}

fn mended_data_and_text(mended: &Mended, verb: &str, options: ChangeOptions) -> (Value, String) {
    let Mended { outcome, rounds, gave_up, .. } = mended;
    let report = ChangeReport { repairs: Some(&mended.repairs), ..ChangeReport::new(outcome, verb, options) };
    let data = terminal::merged(report.data(), json!({"rounds": rounds, "gave_up": gave_up}));
    let choices =
        if mended.repairs.0.is_empty() { String::new() } else { format!("Choices:\n{}\n", repairs(&mended.repairs)) };
    let stop = match gave_up {
        Some(why) => format!("\nMending stopped after {}: {why}.", text::count(*rounds, "round")),
        None => String::new(),
    };
    (data, format!("{choices}{}{stop}", report.text()))
}

fn show(app: &App, is_acceptable: bool, data: Value, text: impl FnOnce() -> String) -> Result<u8> {
    if is_acceptable {
        return app.acknowledge(data, text);
    }
    app.answer(data, text)?;
    Ok(app::CHECK_FAILED)
}

fn restored(files: &[PathBuf]) -> String {
    if files.is_empty() {
        return "  no file that has a recorded hash was modified\n".into();
    }
    let some = text::join(files.iter().take(5).map(|file| file.display()), ", ");
    format!("  restored {}: {some}{}\n", text::count(files.len(), "file"), if files.len() > 5 { ", …" } else { "" })
}

pub fn passed_over(routes: &[PassedOver]) -> String {
    let line = |passed: &PassedOver| {
        format!(
            "  not by {} ({}): {}\n",
            passed.route,
            passed.platform,
            text::join(passed.reason.lines().take(4), "\n    ")
        )
    };
    routes.iter().map(line).collect()
}

/// What was changed in another tool's file, with each reason once.
pub fn repairs(repairs: &Repairs) -> String {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for repair in &repairs.0 {
        by_reason.entry(&repair.reason).or_default().push(repair.change.as_str());
    }
    let group = |(reason, changes): (_, Vec<_>)| {
        format!("  {}\n      {}\n", in_a_row(&changes), console::style(format!("why: {reason}")).dim())
    };
    by_reason.into_iter().map(group).collect()
}

/// `dropped a, b, c` rather than the verb three times.
fn in_a_row(changes: &[&str]) -> String {
    let mut follows_a_drop = false;
    let mut shortened = Vec::new();
    for change in changes {
        shortened.push(if follows_a_drop { change.trim_start_matches("dropped ") } else { change });
        follows_a_drop = change.starts_with("dropped ");
    }
    shortened.join(", ")
}

/// For the commands that sync a project first, and keep stdout for something else.
pub fn on_stderr(app: &App) -> impl Fn(&Report) {
    |report| app.terminal.remark(&report_text::body(report, false))
}
