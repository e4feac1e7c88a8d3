//! Runs a project's tasks in deno's task shell, which is the same on every system.

use std::{collections::HashMap, ffi::OsString, path::Path, time::Duration};

use deno_task_shell::{
    KillSignal, SignalKind,
    parser::{self, SequentialList},
};

use crate::{
    env::store::project,
    model::{
        error::Result,
        errors::usage::UsageError,
        tasks::{self, Tasks},
    },
    ops::session::Session,
    util::{interrupt, os},
};

const SIGNAL_POLL: Duration = Duration::from_millis(20);
/// The parser recurses into brackets and chains of commands.
const TEXT_LIMIT: usize = 4096;

/// A task that is ready to run.
pub struct Step<'a> {
    name: &'a str,
    text: &'a str,
    commands: SequentialList,
}

pub fn of_project(session: &Session, project: &Path) -> Result<Tasks> {
    if !project::outline(project).has_tasks {
        return Ok(Tasks::new());
    }
    Ok(project::read_manifest(project, session.catalog())?.tasks)
}

/// A variable carries each argument, so that the shell never reads it.
fn argument_variable(index: usize) -> String {
    format!("CUENV_ARGUMENT_{}", index + 1)
}

/// All that `name` takes, so that a mistake in the last does not show only after the first has run.
pub fn steps<'a>(all: &'a Tasks, name: &'a str, argument_count: usize) -> Result<Vec<Step<'a>>, UsageError> {
    let mut steps = Vec::new();
    for step in tasks::in_order(all, name)? {
        let invalid = |reason: String| UsageError::InvalidTask { name: step.into(), reason };
        let text = all[step].run.as_str();
        let count = if step == name { argument_count } else { 0 };
        if text.is_empty() && count > 0 {
            return Err(UsageError::invalid_argument(
                format!("the task `{step}` has no command to take arguments"),
                "give it a `run:`",
            ));
        }
        if text.len() > TEXT_LIMIT {
            return Err(invalid(format!("it is longer than {TEXT_LIMIT} bytes")));
        }
        if text.is_empty() {
            continue;
        }
        let parse = |text: &str| parser::parse(text).map_err(|error| invalid(error.to_string()));
        let arguments: String = (0..count).map(|index| format!(" \"${}\"", argument_variable(index))).collect();
        let bare = parse(text)?;
        let commands = parse(&format!("{text}{arguments}"))?;
        if count > 0 && (commands == bare || commands.items.len() != bare.items.len()) {
            return Err(invalid("it ends in a comment or a separator, so arguments cannot follow".into()));
        }
        steps.push(Step { name: step, text, commands });
    }
    Ok(steps)
}

/// In the project's folder, under this process's variables. Gives the status of the first that fails.
pub fn run(session: &Session, project: &Path, name: &str, arguments: &[OsString]) -> Result<u8> {
    let all = of_project(session, project)?;
    let steps = steps(&all, name, arguments.len())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    interrupt::install_for_forwarding();
    for step in steps {
        let mut variables: HashMap<_, _> = std::env::vars_os().collect();
        if step.name == name {
            variables.extend(
                arguments.iter().enumerate().map(|(index, word)| (argument_variable(index).into(), word.clone())),
            );
        }
        session.reporter().step(&format!("{}: {}", step.name, step.text));
        let (status, was_stopped) =
            tokio::task::LocalSet::new().block_on(&runtime, execute(step.commands, variables, project));
        if status != 0 || was_stopped {
            // A stop leaves the later tasks undone, however well this one ended.
            return Ok(u8::try_from(status).unwrap_or(1).max(1));
        }
    }
    Ok(0)
}

/// Gives the status, and whether the user asked for a stop.
async fn execute(commands: SequentialList, variables: HashMap<OsString, OsString>, folder: &Path) -> (i32, bool) {
    let signals = KillSignal::default();
    let mut running =
        std::pin::pin!(deno_task_shell::execute(commands, variables, folder.into(), HashMap::new(), signals.clone()));
    let mut was_stopped = false;
    loop {
        let ended = tokio::time::timeout(SIGNAL_POLL, &mut running).await;
        if let Some(signal) = interrupt::take() {
            was_stopped |= os::asks_to_stop(signal);
            if !os::reaches_children(signal) {
                signals.send(SignalKind::from(signal));
            }
        }
        if let Ok(status) = ended {
            return (status, was_stopped);
        }
    }
}
