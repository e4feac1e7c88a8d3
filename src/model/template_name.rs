//! How a template is named, and how a user points at one.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

use crate::regex;

/// A template's name or alias, such as `torch-1.12-cu113` or `torch112`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TemplateName(String);

impl TemplateName {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Users may type a name in any letter case.
    pub fn is(&self, other: &str) -> bool {
        self.0.eq_ignore_ascii_case(other)
    }

    pub fn names_a_patch_release(&self) -> bool {
        self.0.matches('.').count() >= 2
    }

    pub fn names_its_cuda(&self) -> bool {
        self.0.contains("-cu")
    }

    /// Such as `torch-2.8` or `torch28`, which leave the build open.
    pub fn names_just_a_release(&self) -> bool {
        regex!(r"(?i)^[a-z]+-?[0-9.]+$").is_match(&self.0)
    }
}

impl fmt::Display for TemplateName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum TemplateRef {
    Name(TemplateName),
    /// As written, so perhaps relative.
    File(String),
}

pub fn is_template_file(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

impl From<&str> for TemplateRef {
    fn from(text: &str) -> Self {
        if is_template_file(text.as_ref()) { Self::File(text.into()) } else { Self::Name(TemplateName::new(text)) }
    }
}

impl fmt::Display for TemplateRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::File(path) => f.write_str(path),
        }
    }
}
