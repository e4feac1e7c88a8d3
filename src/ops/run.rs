//! `run`, and the launcher that editors and kernels use.

use std::{
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    path::Path,
    time::{Duration, Instant},
};

use crate::{
    diagnose::probes::gpu_usage::{GpuUsage, Watch},
    env::{
        activation::{
            activate::{self, Purpose},
            state::Chosen,
        },
        store::{environment::Environment, generation::Generation, uses},
    },
    model::error::{Error, Result},
    ops::{
        session::Session,
        sync::{self, IfStale},
    },
    util::{interrupt, os, variables::Variables},
};

const POLL: Duration = Duration::from_millis(5);

/// An environment that is ready to run commands.
pub struct Runnable {
    pub name: String,
    pub variables: Variables,
}

/// How to run a command that cuenv waits for.
#[derive(Clone, Copy)]
pub struct Supervision {
    pub watches_gpus: bool,
    /// So that stdout is left to cuenv's own answer.
    pub sends_stdout_to_stderr: bool,
}

pub struct Ran {
    pub name: String,
    /// Its exit status, or why it did not start.
    pub status: Result<u8>,
    pub seconds: f64,
    pub gpus: Option<Vec<GpuUsage>>,
    /// Whether the user asked for it to stop.
    pub was_stopped: bool,
}

impl Runnable {
    pub fn of(session: &Session, generation: &Generation, chosen: Chosen) -> Result<Self> {
        if !generation.is_complete() {
            return Err(generation.environment.files_lost());
        }
        // On Windows this process lasts as long as its command does.
        uses::begin(generation, cfg!(windows).then(std::process::id));
        let variables = activate::variables(&session.context, generation, chosen, Purpose::Command)?;
        Ok(Self { name: generation.environment.name.clone(), variables })
    }

    /// After any sync that is due.
    pub fn named(session: &Session, name: Option<&str>, if_stale: IfStale) -> Result<Self> {
        let generation = sync::ready(session, session.environment(name)?, if_stale)?;
        let chosen =
            if name.is_none() && generation.environment.project.is_some() { Chosen::ByFolder } else { Chosen::ByName };
        Self::of(session, &generation, chosen)
    }

    /// The current generation of the environment in this folder, as it is.
    pub fn in_folder(session: &Session, folder: &Path) -> Result<Self> {
        let environment = Environment::open(folder)?;
        let chosen = if environment.project.is_some() { Chosen::ByFolder } else { Chosen::ByName };
        Self::of(session, &Generation::require_current(&environment)?, chosen)
    }

    /// Becomes the command, and so returns only if that cannot start.
    pub fn exec(&self, program: &OsStr, arguments: &[OsString]) -> Error {
        cannot_start(program, os::exec(self.variables.command(program).args(arguments)))
    }

    /// Passes signals on to the command, once `interrupt::install_for_forwarding` has been called.
    pub fn supervise(&self, program: &OsStr, arguments: &[OsString], supervision: Supervision) -> Result<Ran> {
        let watch = if supervision.watches_gpus { Some(Watch::start(&self.variables)?) } else { None };
        let mut command = self.variables.command(program);
        if supervision.sends_stdout_to_stderr {
            command.stdout(io::stderr());
        }
        let started = Instant::now();
        let mut was_stopped = false;
        let status = match command.args(arguments).spawn() {
            Err(error) => Err(cannot_start(program, error)),
            Ok(mut child) => loop {
                let signal = interrupt::take();
                was_stopped |= signal.is_some_and(os::asks_to_stop);
                if let Some(status) = child.try_wait()? {
                    break Ok(os::exit_code(status));
                }
                if let Some(signal) = signal {
                    os::forward_signal(&child, signal);
                }
                std::thread::sleep(POLL);
            },
        };
        Ok(Ran {
            name: self.name.clone(),
            status,
            seconds: started.elapsed().as_secs_f64(),
            gpus: watch.map(Watch::finish),
            was_stopped,
        })
    }
}

fn cannot_start(program: &OsStr, reason: io::Error) -> Error {
    let program = program.display().to_string();
    if reason.kind() == ErrorKind::NotFound {
        return Error::CommandNotFound { program, hint: "install it with `cuenv add`" };
    }
    Error::CommandNotRunnable { program, reason, hint: "check that it is executable; run a script as `python FILE`" }
}
