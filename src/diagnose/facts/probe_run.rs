//! What one probe's process gave, however it ended.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::regex;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProbeRun<T> {
    pub facts: T,
    pub failures: Vec<Failure>,
    /// The fields that could not be read, each with the reason. `facts` has their defaults.
    pub malformed: Vec<String>,
    pub stderr: String,
    /// Where it was not run again: the generation in which it gave this answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_generation: Option<u32>,
}

impl<T> From<T> for ProbeRun<T> {
    fn from(facts: T) -> Self {
        Self { facts, failures: Vec::new(), malformed: Vec::new(), stderr: String::new(), from_generation: None }
    }
}

/// A step of a probe that did not end well.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub step: String,
    pub error: String,
    /// The file and line that raised it.
    pub place: String,
    /// The files of its traceback, the outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<PathBuf>,
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[default]
    Raised,
    Crashed,
    Hung,
}

impl Failure {
    pub fn new(step: &str, ending: Ending, error: impl Into<String>) -> Self {
        Self { step: step.into(), error: error.into(), ending, ..Self::default() }
    }

    pub fn gpu(&self) -> Option<usize> {
        gpu_in(&self.step)
    }

    /// The probes that load files name each step after its file.
    pub fn is_about(&self, file: &Path) -> bool {
        file.as_os_str() == self.step.as_str()
    }
}

/// The GPU's number in a step or a device's name, such as `matmul on cuda:1`.
pub fn gpu_in(text: &str) -> Option<usize> {
    regex!(r"(?:cuda|gpu):([0-9]+)$").captures(text)?[1].parse().ok()
}

/// Nothing for a probe that was not run.
pub fn failures_of<T>(run: &Option<ProbeRun<T>>) -> &[Failure] {
    run.as_ref().map_or(&[], |run| &run.failures)
}
