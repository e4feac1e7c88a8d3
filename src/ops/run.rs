//! `run`, and the launcher that editors and kernels use.

use std::{
    convert::Infallible,
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::Command,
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
    model::{
        error::{Error, Result},
        tasks::{Tasks, suggestion},
    },
    ops::{
        session::Session,
        sync::{self, IfStale},
        tasks,
    },
    prefix::{guards, layout},
    regex,
    util::{interrupt, os, paths, variables::Variables},
};

const POLL: Duration = Duration::from_millis(5);

/// An environment that is ready to run commands.
pub struct Runnable {
    pub name: String,
    pub variables: Variables,
    prefix: PathBuf,
    has_python: bool,
    /// The project's folder, and its tasks.
    tasks: Option<(PathBuf, Tasks)>,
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
        generation.require_complete()?;
        // On Windows this process lasts as long as its command does.
        uses::begin(generation, cfg!(windows).then(std::process::id));
        let variables = activate::variables(&session.context, generation, chosen, Purpose::Command)?;
        Ok(Self {
            name: generation.environment.name.clone(),
            variables,
            prefix: generation.prefix(),
            has_python: generation.python().is_some(),
            tasks: None,
        })
    }

    /// After any sync that is due.
    pub fn named(session: &Session, name: Option<&str>, if_stale: IfStale) -> Result<Self> {
        let environment = session.environment(name)?;
        let project = environment.project.clone();
        let tasks =
            project.map(|project| tasks::of_project(session, &project).map(|all| (project, all))).transpose()?;
        let generation = sync::ready(session, environment, if_stale)?;
        let chosen =
            if name.is_none() && generation.environment.project.is_some() { Chosen::ByFolder } else { Chosen::ByName };
        Ok(Self { tasks, ..Self::of(session, &generation, chosen)? })
    }

    /// The program and the arguments that these words mean. A task is run by a cuenv of its own, in the environment.
    ///
    /// After `--` a program outranks a task of its name; otherwise the task does.
    pub fn meaning_of(
        &self,
        word: &OsStr,
        arguments: &[OsString],
        follows_dashes: bool,
    ) -> Result<(OsString, Vec<OsString>)> {
        if let Some((project, all)) = &self.tasks
            && let Some(name) = word.to_str().filter(|name| all.contains_key(*name))
            && !(follows_dashes && self.variables.which(name).is_some())
        {
            let arguments = arguments.strip_prefix(&["--".into()]).unwrap_or(arguments);
            tasks::steps(all, name, arguments)?;
            let words = ["__task".into(), project.into(), name.into()].into_iter().chain(arguments.iter().cloned());
            return Ok((os::own_program()?.into(), words.collect()));
        }
        Ok((word.into(), arguments.into()))
    }

    /// Becomes the environment's Python, as its launcher.
    pub fn launch(session: &Session, folder: &Path, program: &OsStr, arguments: &[OsString]) -> Result<Infallible> {
        let mut runnable = Self::in_folder(session, folder)?;
        // This is how an editor asks for the path to keep.
        // A script gets the real one, so that its workers stay in its generation.
        if arguments
            .iter()
            .take_while(|word| word.as_encoded_bytes().starts_with(b"-"))
            .any(|word| regex!(r"^-[A-Za-z]*c$").is_match(&word.to_string_lossy()))
        {
            runnable.variables.set(guards::LAUNCHER_VARIABLE, Environment::open(folder)?.launcher());
        }
        Err(runnable.exec(program, arguments))
    }

    /// The current generation of the environment in this folder, as it is.
    pub fn in_folder(session: &Session, folder: &Path) -> Result<Self> {
        let environment = Environment::open(folder)?;
        let chosen = if environment.project.is_some() { Chosen::ByFolder } else { Chosen::ByName };
        Self::of(session, &Generation::require_current(&environment)?, chosen)
    }

    /// Becomes the command, and so returns only if that cannot start.
    pub fn exec(&self, program: &OsStr, arguments: &[OsString]) -> Error {
        match self.command(program) {
            Ok(mut command) => self.cannot_start(program, os::exec(command.args(arguments))),
            Err(error) => error,
        }
    }

    /// The environment's own program of that name.
    fn own(&self, program: &OsStr) -> Option<PathBuf> {
        let name = program.to_str().filter(|name| !paths::is_path(name) && !name.is_empty())?;
        let mut places = layout::program_folders(&self.prefix).into_iter().map(|folder| folder.join(os::program(name)));
        places.find(|path| path.symlink_metadata().is_ok_and(|about| !about.is_dir()))
    }

    /// The system's search would pass over a program of the environment's that is broken, and take the next on `PATH`.
    fn command(&self, program: &OsStr) -> Result<Command> {
        match self.own(program) {
            Some(own) if !self.is_shadowed(program, &own) => Ok(self.variables.command(own)),
            None if self.has_python && is_python_or_pip(program) => {
                Err(Error::NotInEnvironment { program: program.display().to_string() })
            }
            _ => Ok(self.variables.command(program)),
        }
    }

    /// `variables:` or an activation script may put another folder first.
    fn is_shadowed(&self, program: &OsStr, own: &Path) -> bool {
        let earlier =
            self.variables.paths("PATH").into_iter().take_while(|folder| Some(folder.as_path()) != own.parent());
        earlier.map(|folder| folder.join(program)).any(|path| os::is_executable(&path))
    }

    fn cannot_start(&self, program: &OsStr, reason: io::Error) -> Error {
        let is_own = self.own(program).is_some();
        let program = program.display().to_string();
        let hint = match reason.kind() {
            ErrorKind::NotFound if !is_own => {
                let hint = match &self.tasks {
                    Some((_, all)) if !all.is_empty() => {
                        format!("{}. `cuenv add` installs a program", suggestion(all, &program))
                    }
                    _ => "install it with `cuenv add`".into(),
                };
                return Error::CommandNotFound { program, hint };
            }
            ErrorKind::NotFound => "the environment has it, but not the interpreter that it names; run `cuenv repair`",
            _ => "check that it is executable; run a script as `python FILE`",
        };
        Error::CommandNotRunnable { program, reason, hint }
    }

    /// Passes signals on to the command, once `interrupt::install_for_forwarding` has been called.
    pub fn supervise(&self, program: &OsStr, arguments: &[OsString], supervision: Supervision) -> Result<Ran> {
        let watch = if supervision.watches_gpus { Some(Watch::start(&self.variables)?) } else { None };
        let start = |mut command: Command| {
            if supervision.sends_stdout_to_stderr {
                command.stdout(io::stderr());
            }
            command.args(arguments).spawn().map_err(|error| self.cannot_start(program, error))
        };
        let started = Instant::now();
        let mut was_stopped = false;
        let status = match self.command(program).and_then(start) {
            Err(error) => Err(error),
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

/// Such as `python3.8` or `pip3`.
fn is_python_or_pip(program: &OsStr) -> bool {
    let name =
        program.to_str().unwrap_or_default().trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    name == "python" || name == "pip"
}
