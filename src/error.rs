//! The one error type: a stable code, the cause, and the next step.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const EXIT_FAILED: u8 = 1;
pub const EXIT_USAGE: u8 = 2;
pub const EXIT_CHECK: u8 = 3;
pub const EXIT_INTERRUPTED: u8 = 130;

/// A command could not do its job. A problem *with an environment* is a finding instead.
#[derive(Debug, Clone)]
pub struct Error {
    pub code: &'static str,
    pub message: String,
    pub hint: Option<String>,
    pub status: u8,
    /// Extra fields for the JSON form.
    pub data: Option<Box<serde_json::Value>>,
}

impl Error {
    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, status: EXIT_FAILED, data: None }
    }

    pub fn usage(code: &'static str, message: impl Into<String>) -> Self {
        Self::failed(code, message).status(EXIT_USAGE)
    }

    /// A stored file that a later cuenv wrote.
    pub fn newer_format(what: impl fmt::Display, found: u64, known: u32) -> Self {
        Self::usage("newer-format", format!("{what} has format version {found}, and this cuenv reads up to {known}"))
            .hint("upgrade cuenv")
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn status(mut self, status: u8) -> Self {
        self.status = status;
        self
    }

    pub fn data(mut self, data: serde_json::Value) -> Self {
        self.data = Some(Box::new(data));
        self
    }

    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Whether another route is worth trying. A bad hash, a bad certificate or an overloaded
    /// server must not change what gets installed, so they are not among these.
    pub fn passes_route_over(&self) -> bool {
        matches!(self.code, "source-disallowed" | "source-unreachable" | "source-missing" | "unsolvable")
    }

    /// Wraps a library's error, keeping its chain of causes and recognising a full disk.
    pub fn caused_by(code: &'static str, error: &(dyn std::error::Error + 'static)) -> Self {
        let message = describe(error);
        let kinds: Vec<_> =
            causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind).collect();
        // Some libraries flatten the I/O error into text.
        let full = kinds.iter().any(|kind| {
            matches!(kind, io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge)
        }) || message.contains("No space left on device")
            || message.contains("quota exceeded");
        if full {
            Self::disk_full(message)
        } else if kinds.contains(&io::ErrorKind::PermissionDenied) {
            Self::failed(code, message).hint("check who owns that path, or set CUENV_HOME to a folder you can write to")
        } else {
            Self::failed(code, message)
        }
    }

    pub fn disk_full(message: impl Into<String>) -> Self {
        Self::failed("disk-full", message)
            .hint("free some space, or set CUENV_HOME to a larger disk; finished downloads are kept")
    }
}

pub fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

/// An error and its causes on one line, without the repeats that wrappers add.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for part in causes(error).map(ToString::to_string) {
        if text.is_empty() {
            text = part;
        } else if !text.contains(&part) {
            text = format!("{text}: {part}");
        }
    }
    text
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::caused_by("io", &error)
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::caused_by("io", &error)
    }
}
