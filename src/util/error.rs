//! What can go wrong with files, processes and the user's input, whatever they are for.

use std::{
    error::Error as StdError,
    io::{self, ErrorKind},
    path::PathBuf,
};

use miette::Diagnostic;

pub type Result<T, E = SystemError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SystemError {
    #[error("interrupted")]
    #[diagnostic(code("interrupted"))]
    Interrupted,

    #[error(transparent)]
    #[diagnostic(transparent)]
    Input(#[from] InputError),

    #[error("{0}")]
    #[diagnostic(code("io"))]
    Io(String),

    #[error("{0}")]
    #[diagnostic(code("io"), help("check who owns that path, or set CUENV_HOME to a folder you can write to"))]
    PermissionDenied(String),

    #[error("{0}")]
    #[diagnostic(
        code("disk-full"),
        help("free some space, or set CUENV_HOME to a larger disk; finished downloads are kept")
    )]
    DiskFull(String),

    #[error("the disk filled up during a build or a download: {0}")]
    #[diagnostic(
        code("disk-full"),
        help("free some space, or set CUENV_HOME and TMPDIR to a larger disk; finished downloads are kept")
    )]
    DiskFullInBuild(String),

    #[error("cannot make a temporary file in {}: {reason}", folder.display())]
    #[diagnostic(code("io"), help("create that folder, or set TMPDIR (TEMP on Windows) to one that you can write to"))]
    NoTemporaryFolder { folder: PathBuf, reason: ErrorKind },

    #[error("cannot write to standard output: {0}")]
    #[diagnostic(code("io"), help("check where the output is redirected to; the command's own work was not undone"))]
    Stdout(io::Error),

    #[error("cannot start {program}: {reason}")]
    #[diagnostic(code("cannot-start"))]
    CannotStart { program: String, reason: io::Error },

    #[error("{} is damaged: {reason}", path.display())]
    #[diagnostic(code("damaged-state"), help("remove the environment and create it again"))]
    DamagedState { path: PathBuf, reason: String },

    #[error("{0}")]
    #[diagnostic(code("internal"), help("this is a bug in cuenv; please report it"))]
    Internal(String),
}

/// A file or a setting of the user's is wrong.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum InputError {
    #[error("cannot read {}: {reason}", path.display())]
    #[diagnostic(code("unreadable-file"), help("check the path"))]
    Unreadable { path: PathBuf, reason: io::Error },

    #[error("{file} is larger than the limit of {} MiB", limit >> 20)]
    #[diagnostic(code("file-too-large"), help("check that this is the right file"))]
    TooLarge { file: String, limit: u64 },

    #[error("{problem}")]
    #[diagnostic(code("invalid-file"))]
    InvalidFile {
        problem: String,
        #[help]
        hint: String,
    },

    #[error("{problem}")]
    #[diagnostic(code("invalid-setting"))]
    InvalidSetting {
        problem: String,
        #[help]
        hint: String,
    },

    #[error("{file}:{line}: git left merge-conflict markers here")]
    #[diagnostic(code("merge-conflict"), help("{hint}"))]
    MergeConflict { file: String, line: usize, hint: &'static str },

    #[error("{file} has format version {found}, and this cuenv reads up to {known}")]
    #[diagnostic(code("newer-format"), help("upgrade cuenv"))]
    NewerFormat { file: String, found: u64, known: u32 },
}

impl InputError {
    pub fn invalid_file(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::InvalidFile { problem: problem.into(), hint: hint.into() }
    }

    pub fn invalid_setting(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::InvalidSetting { problem: problem.into(), hint: hint.into() }
    }
}

impl SystemError {
    /// A library's failure to read or write, told apart by what the user can do about it.
    pub fn from_library(error: &(dyn StdError + 'static)) -> Self {
        let message = describe(error);
        if is_disk_full(error) {
            Self::DiskFull(message)
        } else if io_kinds(error).any(|kind| kind == ErrorKind::PermissionDenied) {
            Self::PermissionDenied(message)
        } else {
            Self::Io(message)
        }
    }
}

impl From<io::Error> for SystemError {
    fn from(error: io::Error) -> Self {
        Self::from_library(&error)
    }
}

impl From<walkdir::Error> for SystemError {
    fn from(error: walkdir::Error) -> Self {
        Self::from_library(&error)
    }
}

pub fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn io_kinds(error: &(dyn StdError + 'static)) -> impl Iterator<Item = ErrorKind> {
    causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind)
}

pub fn is_disk_full(error: &(dyn StdError + 'static)) -> bool {
    let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    io_kinds(error).any(is_full) || tells_of_full_disk(&describe(error))
}

/// Some libraries flatten an I/O error into text, and other programs can only print theirs.
pub fn tells_of_full_disk(text: &str) -> bool {
    ["No space left on device", "quota exceeded", "not enough space on the disk"].iter().any(|sign| text.contains(sign))
}

/// An error and its causes on one line, without the repeats that wrappers add.
pub fn describe(error: &(dyn StdError + 'static)) -> String {
    let mut text = error.to_string();
    for cause in causes(error).skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
