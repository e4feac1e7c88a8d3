//! The changes that were made to another tool's file, each with its reason.

use std::fmt;

use serde::Serialize;

use crate::{model::version::Version, util::redact};

#[derive(Debug, Clone, Serialize)]
pub struct Repair {
    pub change: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Repairs(pub Vec<Repair>);

/// The reason for a change of version, with a word of warning if it leaves the major version.
pub fn with_caution(reason: &str, from_and_to: Option<(Version, Version)>) -> String {
    match from_and_to {
        Some((from, to)) if !from.has_major_of(&to) => {
            format!("{reason}; this is another major version, so code may break")
        }
        _ => reason.into(),
    }
}

pub const OPTIONAL_PART: &str = "it is optional; add what you need from it with `cuenv add`";
pub const PROJECT_ITSELF: &str = "`cuenv add --pip -- '-e .'` does that";

impl Repair {
    /// Where a whole repository is read, its code decides on these.
    pub fn is_about_optional_part(&self) -> bool {
        [OPTIONAL_PART, PROJECT_ITSELF].contains(&self.reason.as_str())
    }
}

impl Repairs {
    pub fn add(&mut self, change: impl AsRef<str>, reason: impl AsRef<str>) {
        self.0.push(Repair { change: redact::text(change.as_ref()), reason: redact::text(reason.as_ref()) });
    }

    /// Records that `old` became `new`, or was dropped if there is none.
    pub fn replace(&mut self, old: impl fmt::Display, new: Option<impl fmt::Display>, reason: impl AsRef<str>) {
        match new {
            Some(new) => self.add(format!("{old} -> {new}"), reason),
            None => self.drop(old, reason),
        }
    }

    pub fn drop(&mut self, what: impl fmt::Display, reason: impl AsRef<str>) {
        self.add(format!("dropped {what}"), reason);
    }
}
