//! What a loader reads from a shared library, in either format.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// DLLs that are loaded at their first use.
    pub delayed: Vec<String>,
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
    /// Where the stack's flags are in the file.
    pub stack_flags: Option<u64>,
    pub has_executable_stack: bool,
    /// Where the GPU code is in the file.
    pub fatbin: Option<Range<u64>>,
}

#[derive(Debug, Default)]
pub struct Symbols {
    pub defined: Vec<String>,
    /// Weak ones are left out, since a library loads without them.
    pub required: Vec<String>,
}

/// Why a file cannot be used as a library.
#[derive(Debug, Clone, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Damage {
    #[error("it is truncated: {length} bytes of at least {needed}")]
    Truncated { length: u64, needed: u64 },
    #[error("it is truncated, or its headers are damaged")]
    Headers,
    #[error("its table of names is damaged")]
    Names,
    #[error("its GPU code is damaged at byte {0}")]
    GpuCode(u64),
    #[error("it is not {0}")]
    WrongFormat(String),
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

impl Damage {
    pub fn unreadable(reason: impl fmt::Display) -> Self {
        Self::Unreadable(reason.to_string())
    }

    pub fn is_truncation(&self) -> bool {
        matches!(self, Self::Truncated { .. } | Self::Headers)
    }
}
