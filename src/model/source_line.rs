//! Where in a user's file something was written, for messages.

use std::{fmt, sync::Arc};

#[derive(Debug, Clone, PartialEq)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub number: usize,
}

impl SourceLine {
    pub fn new(file: &str, number: usize) -> Self {
        Self { file: file.into(), number }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.number)
    }
}

/// ` (cuenv.yaml:5)`, to follow the thing itself in a message; nothing for what was typed or generated.
pub fn cite(line: &Option<SourceLine>) -> String {
    line.as_ref().map(|line| format!(" ({line})")).unwrap_or_default()
}

/// A value, and the line that it was read from if there is one.
#[derive(Debug, Clone)]
pub struct Located<T> {
    pub value: T,
    pub line: Option<SourceLine>,
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, line: None }
    }
}
