//! The commands that cuenv runs of itself: as the shell hook, the launcher, a task's shell, and a probe's child.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
    sync::Arc,
};

use crate::{
    cli::{
        app, nodes,
        render::error_text,
        terminal::{self, Terminal},
    },
    diagnose::probes::{driver_calls, gpu_usage},
    env::{
        activation::{package_scripts, shells::Shell},
        store::{environment::Environment, generation::Generation, launcher},
    },
    model::{error::Result, errors::usage::UsageError},
    ops::{self, hook::CallingShell, run::Runnable, session::Session},
    util::variables::Variables,
};

/// `None` if the arguments are a user's. These come ahead of the parser, since some run at every prompt.
pub fn run(arguments: &[OsString]) -> Option<u8> {
    let terminal = Arc::new(Terminal::default());
    let session = || Session::new(terminal.clone(), true);
    // If the parent has stopped reading, the child is about to be killed.
    let send = |text: &str| {
        let _ = terminal::print(text);
    };
    let after_program = arguments.get(1..)?;
    let word = after_program.first().and_then(|word| word.to_str()).unwrap_or_default();
    let result = match (word, after_program.get(1..).unwrap_or_default()) {
        ("__variables", []) => {
            terminal::print(&package_scripts::listing(&Variables::of_this_process())).map(|()| app::SUCCESS)
        }
        _ if let Some(folder) = launcher::launched() => {
            session().and_then(|session| launch(&session, &folder, "python".as_ref(), after_program))
        }
        ("__launch", [folder, program, rest @ ..]) => {
            session().and_then(|session| launch(&session, folder.as_ref(), program, rest))
        }
        ("__task", [project, name, rest @ ..]) => {
            session().and_then(|session| ops::tasks::run(&session, project.as_ref(), &name.to_string_lossy(), rest))
        }
        ("__activate", [folder, shell, process]) => {
            session().and_then(|session| activate(&session, folder.as_ref(), shell, process))
        }
        ("__hook", [shell, seen, process]) => session().and_then(|session| on_prompt(&session, shell, seen, process)),
        ("__node", [folder, port @ ..]) => {
            let port = port.first().and_then(|port| port.to_str()?.parse().ok());
            session().and_then(|session| nodes::answer_on_node(&session, folder.as_ref(), port))
        }
        ("__driver", [library, first_gpu @ ..]) => {
            driver_calls::serve(library.as_ref(), first_gpu.first().and_then(|gpu| gpu.to_str()?.parse().ok()), &send);
            Ok(app::SUCCESS)
        }
        ("__usage", []) => {
            gpu_usage::serve(&send);
            Ok(app::SUCCESS)
        }
        _ => return None,
    };
    Some(result.unwrap_or_else(|error| error_text::show(&terminal, &error)))
}

fn launch(session: &Session, folder: &Path, program: &OsStr, arguments: &[OsString]) -> Result<u8> {
    match Runnable::launch(session, folder, program, arguments)? {}
}

fn calling_shell(shell: &OsStr, process: &OsStr) -> Result<CallingShell> {
    let shell = Shell::named(&shell.to_string_lossy())
        .ok_or_else(|| UsageError::arguments("unknown shell", "see `cuenv hook --help`"))?;
    Ok(CallingShell { shell, process: process.to_str().and_then(|id| id.parse().ok()) })
}

fn activate(session: &Session, folder: &Path, shell: &OsStr, process: &OsStr) -> Result<u8> {
    let generation = Generation::require_current(&Environment::open(folder)?)?;
    terminal::print(&ops::hook::activate(session, calling_shell(shell, process)?, &generation)?)?;
    Ok(app::SUCCESS)
}

fn on_prompt(session: &Session, shell: &OsStr, seen: &OsStr, process: &OsStr) -> Result<u8> {
    let caller = calling_shell(shell, process)?;
    terminal::print(&ops::hook::on_prompt(session, caller, &seen.to_string_lossy())?)?;
    Ok(app::SUCCESS)
}
