//! What every command is given, and the statuses that it can end with.

use std::sync::Arc;

use crate::{
    cli::terminal::Terminal,
    model::error::{Error, Result},
    ops::session::Session,
};

pub const SUCCESS: u8 = 0;
pub const FAILURE: u8 = 1;
pub const BAD_USAGE: u8 = 2;
pub const CHECK_FAILED: u8 = 3;
/// `run` keeps the statuses below this for its command, as `env` and `docker run` do.
pub const RUN_FAILED: u8 = 125;
pub const NOT_RUNNABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;
pub const INTERRUPTED: u8 = 130;

pub struct App {
    pub session: Session,
    pub terminal: Arc<Terminal>,
    /// What `--group` names for `add` and `drop`.
    pub edited_groups: Vec<String>,
    /// The whole command line, which `completions` describes.
    pub definition: fn() -> clap::Command,
}

impl App {
    pub fn new(terminal: Arc<Terminal>, is_offline: bool, definition: fn() -> clap::Command) -> Result<Self> {
        Ok(Self {
            session: Session::new(terminal.clone(), is_offline)?,
            terminal,
            edited_groups: Vec::new(),
            definition,
        })
    }

    /// Prints a command's answer, and gives the status for success.
    pub fn answer(&self, data: serde_json::Value, text: impl FnOnce() -> String) -> Result<u8> {
        self.terminal.answer(data, text)?;
        Ok(SUCCESS)
    }

    /// The same, for text that `-q` leaves out.
    pub fn acknowledge(&self, data: serde_json::Value, text: impl FnOnce() -> String) -> Result<u8> {
        self.terminal.acknowledge(data, text)?;
        Ok(SUCCESS)
    }
}

pub fn status_of_checks(are_acceptable: bool) -> u8 {
    if are_acceptable { SUCCESS } else { CHECK_FAILED }
}

pub fn status_of(error: &Error) -> u8 {
    match error.root() {
        Error::Usage(_) | Error::Input(_) => BAD_USAGE,
        Error::Misfit(_) | Error::NoVariantFits { .. } | Error::GaveUp(_) | Error::BenchFailed { .. } => CHECK_FAILED,
        Error::CommandNotRunnable { .. } => NOT_RUNNABLE,
        Error::CommandNotFound { .. } | Error::NotInEnvironment { .. } => NOT_FOUND,
        Error::Interrupted => INTERRUPTED,
        _ => FAILURE,
    }
}
