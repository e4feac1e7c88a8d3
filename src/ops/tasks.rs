//! Runs a project's tasks in deno's task shell, which is the same on every system.

use std::{collections::HashMap, ffi::OsString, future::poll_fn, path::Path, pin::pin, task::Poll, time::Duration};

use deno_task_shell::{
    KillSignal, SignalKind,
    parser::{self, Command, CommandInner, PipelineInner, Sequence, SequentialList, SimpleCommand, Word},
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

const INTERRUPTED: i32 = 130;
const SIGNAL_POLL: Duration = Duration::from_millis(20);
/// The parser recurses into brackets and chains of commands.
const TEXT_LIMIT: usize = 4096;
const BRACKET_LIMIT: usize = 64;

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

/// All that `name` takes, so that a mistake in the last does not show only after the first has run.
pub fn steps<'a>(all: &'a Tasks, name: &'a str, arguments: &[OsString]) -> Result<Vec<Step<'a>>, UsageError> {
    let mut steps = Vec::new();
    for step in tasks::in_order(all, name)? {
        let invalid = |reason: String| UsageError::InvalidTask { name: step.into(), reason };
        let text = all[step].run.as_str();
        let arguments = if step == name { arguments } else { &[] };
        if text.is_empty() && !arguments.is_empty() {
            return Err(UsageError::invalid_argument(
                format!("the task `{step}` has no command to take arguments"),
                "give it a `run:`",
            ));
        }
        if text.len() > TEXT_LIMIT || text.matches(['(', '`']).count() > BRACKET_LIMIT {
            return Err(invalid(format!("it is past the limit of {TEXT_LIMIT} bytes or {BRACKET_LIMIT} brackets")));
        }
        if text.is_empty() {
            continue;
        }
        let mut commands = parser::parse(text).map_err(|error| invalid(error.to_string()))?;
        for argument in arguments {
            let last = last_command(&mut commands).filter(|command| !command.args.is_empty());
            let last = last.ok_or_else(|| invalid("it does not end in a command that arguments can follow".into()))?;
            last.args.push(as_word(argument)?);
        }
        steps.push(Step { name: step, text, commands });
    }
    Ok(steps)
}

/// It joins the parsed command, so the shell never reads it.
fn as_word(argument: &OsString) -> Result<Word, UsageError> {
    let not_text = || {
        UsageError::invalid_argument(
            format!("`{}` is not valid UTF-8", argument.display()),
            "a task takes only text; use `cuenv run -- CMD`",
        )
    };
    Ok(Word::new_string(argument.to_str().ok_or_else(not_text)?))
}

fn last_command(commands: &mut SequentialList) -> Option<&mut SimpleCommand> {
    let mut sequence = &mut commands.items.last_mut()?.sequence;
    let mut pipeline = loop {
        match sequence {
            Sequence::ShellVar(_) => return None,
            Sequence::BooleanList(list) => sequence = &mut list.next,
            Sequence::Pipeline(pipeline) => break &mut pipeline.inner,
        }
    };
    loop {
        match pipeline {
            PipelineInner::PipeSequence(pipe) => pipeline = &mut pipe.next,
            PipelineInner::Command(Command { inner: CommandInner::Simple(command), .. }) => return Some(command),
            PipelineInner::Command(_) => return None,
        }
    }
}

/// In the project's folder, under this process's variables. Gives the status of the first that fails.
pub fn run(session: &Session, project: &Path, name: &str, arguments: &[OsString]) -> Result<u8> {
    let all = of_project(session, project)?;
    let steps = steps(&all, name, arguments)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    interrupt::install_for_forwarding();
    let mut status = 0;
    for step in steps {
        session.reporter().step(&format!("{}: {}", step.name, step.text));
        status = tokio::task::LocalSet::new().block_on(&runtime, execute(step.commands, project));
        if status != 0 {
            break;
        }
    }
    // One of the shell's own commands may still wait for input.
    runtime.shutdown_background();
    Ok(u8::try_from(status).unwrap_or(1))
}

/// A task that was told to stop has failed, however well its program took that.
async fn execute(commands: SequentialList, folder: &Path) -> i32 {
    let signals = KillSignal::default();
    let variables = std::env::vars_os().collect();
    let mut running =
        pin!(deno_task_shell::execute(commands, variables, folder.into(), HashMap::new(), signals.clone()));
    let mut stop = None;
    let mut ticks = tokio::time::interval(SIGNAL_POLL);
    // Signals are looked at before each step of the shell, so that it cannot start the next command after one.
    let status = poll_fn(|context| {
        match interrupt::take() {
            // The programs have it already, and a second would cut short their saving.
            Some(signal) if os::reaches_children(signal) => {
                wait_for_programs();
                return Poll::Ready(INTERRUPTED);
            }
            Some(signal) => {
                stop = stop.or(os::asks_to_stop(signal).then_some(signal));
                signals.send(for_the_shell(signal));
            }
            None => {}
        }
        while ticks.poll_tick(context).is_ready() {}
        running.as_mut().poll(context)
    })
    .await;
    stop.filter(|_| status == 0).map_or(status, |signal| 128 + signal)
}

/// The shell takes no further step, so later signals go straight to its programs.
fn wait_for_programs() {
    while os::has_running_children() {
        if let Some(signal) = interrupt::take() {
            os::forward_to_children(signal);
        }
        std::thread::sleep(SIGNAL_POLL);
    }
}

/// The shell would go on after a hang-up.
fn for_the_shell(signal: i32) -> SignalKind {
    match SignalKind::from(signal) {
        kind if os::asks_to_stop(signal) && !kind.causes_abort() => SignalKind::SIGTERM,
        kind => kind,
    }
}
