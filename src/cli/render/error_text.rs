//! An error, as text and as JSON.

use console::style;
use serde_json::{Value, json};

use crate::{
    cli::{
        app,
        render::{finding_text, fix_text::FixWriter},
        terminal::{self, Terminal},
    },
    model::{
        error::{Error, RouteFailure},
        errors::{conflict::Conflict, install::InstallError, solve::SolveError},
    },
    util::{error::SystemError, redact},
};

/// Shows it, and gives the status to exit with.
pub fn show(terminal: &Terminal, error: &Error) -> u8 {
    // Where stdout is what failed, stderr is all that is left.
    let is_about_stdout = matches!(error, Error::System(SystemError::Stdout(_)));
    if !terminal.options.json || is_about_stdout || terminal.answer(json!({"error": data(error)}), String::new).is_err()
    {
        terminal.remark(&format!("{} {error}", style("error:").for_stderr().red().bold()));
        if let Some(hint) = hint(error) {
            terminal.remark(&format!("{} {hint}", style("hint:").for_stderr().cyan().bold()));
        }
    }
    app::status_of(error)
}

pub fn hint(error: &Error) -> Option<String> {
    match error.root() {
        Error::Misfit(misfit) => Some(format!(
            "{}\n{}",
            FixWriter::without_environment(misfit.is_in_project).lines(&misfit.cause.fixes),
            misfit.way_around
        )),
        _ => error.hint(),
    }
}

fn data(error: &Error) -> Value {
    let fields = json!({"code": error.stable_code(), "message": error.to_string(), "hint": hint(error)});
    let mut fields = terminal::merged(fields, details(error.root()));
    redact::json(&mut fields);
    fields
}

/// The further fields that some errors have for scripts.
fn details(error: &Error) -> Value {
    match error {
        Error::Unsolvable { conflict, .. } => match &**conflict {
            Conflict::CondaUnavailable { requirement, .. } => json!({"conda": [requirement.name()]}),
            Conflict::Conda { requested, .. } => json!({"conda": requested}),
            Conflict::Pypi { report, .. } => json!({"pip": report.requested, "building": null}),
            _ => Value::Null,
        },
        Error::Pypi(failure) => json!({"pip": failure.requested, "building": failure.building}),
        Error::Install(
            InstallError::BuildFailed { package, .. } | InstallError::BuildNeedsEnvironment { package, .. },
        ) => json!({"building": package}),
        Error::NoRoute { failures, nearest, .. } => {
            json!({"routes": failures.iter().map(route_failure).collect::<Value>(), "alternatives": nearest})
        }
        Error::Solve(SolveError::StaleLock { changes }) => json!({"changed": changes}),
        Error::Solve(SolveError::NightlyGone { nearest, .. }) => json!({"alternatives": nearest.as_slice()}),
        Error::Misfit(misfit) => {
            let findings = finding_text::data(&misfit.findings, &FixWriter::without_environment(misfit.is_in_project));
            json!({"findings": findings, "alternatives": misfit.alternatives})
        }
        _ => Value::Null,
    }
}

fn route_failure(failure: &RouteFailure) -> Value {
    json!({"route": failure.route, "code": failure.error.stable_code(), "reason": failure.error.to_string()})
}
