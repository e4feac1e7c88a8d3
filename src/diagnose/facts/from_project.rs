//! What became of the modules and names that a project's entry points take from elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::{from_packages::Blame, probe_run::Failure},
    discover::{python::reach::Reference, repository::obstacles::MissingSubmodule},
    model::fix::Owner,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectRun {
    pub entries: Vec<String>,
    /// How many modules and names the entry points reach.
    pub wanted: usize,
    /// How many of those were found. `None` if the probe did not get that far.
    pub found: Option<usize>,
    pub faults: Vec<Fault>,
    /// The files that cannot be read, each with the reason.
    pub unreadable: BTreeMap<String, String>,
    pub bad_syntax: Vec<BadSyntax>,
    pub submodules: Vec<MissingSubmodule>,
    pub gpu_call_at_import: Option<Reference>,
    pub compilation_at_import: Option<Reference>,
    /// The user's own command, if it was run.
    pub command: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    /// `None` where the user's command failed, or the probe itself.
    pub reference: Option<Reference>,
    pub failure: Failure,
    /// The installed package that lacks something, or that raised the error.
    pub package: Option<Owner>,
    pub blame: Option<Blame>,
}

/// A file that the environment's Python does not compile.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BadSyntax {
    pub file: String,
    pub line: usize,
    pub error: String,
    /// The Pythons that would, such as `>=3.10`.
    pub pythons: Option<String>,
    pub is_python_2: bool,
}
