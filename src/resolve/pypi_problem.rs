//! What uv is asked to resolve, on top of what conda provides.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::{
    model::{pip_input::PipInput, pip_requirement::PipRequirement, pypi_package::PypiPackage, version::Version},
    resolve::{
        local_index,
        toolbox::Toolbox,
        wheel_choice::{PickedWheel, WheelTarget},
    },
    sources::settings::addresses::Sources,
    util::variables::Variables,
};

/// A Python package that conda installs.
#[derive(Debug, Clone)]
pub struct Provided {
    pub name: String,
    pub version: Version,
    /// Whether uv may choose another version, which tells what conda should leave to pip.
    pub may_change: bool,
}

impl Provided {
    pub fn stub_version(&self) -> String {
        format!("{}{}", self.version.public(), local_index::FROM_CONDA)
    }
}

/// A build script that runs in the Python's own environment, and not in an empty one.
#[derive(Debug, Clone, PartialEq)]
pub enum Unisolated {
    Package(String),
    /// uv did not say whose script failed.
    All,
}

#[derive(Clone)]
pub struct PypiProblem<'a> {
    pub toolbox: Toolbox<'a>,
    pub sources: &'a Sources,
    /// Where local paths start from.
    pub base: &'a Path,
    pub input: PipInput,
    pub target: WheelTarget,
    pub python: PathBuf,
    /// What build scripts run with.
    pub variables: Variables,
    pub wheels: Vec<PickedWheel>,
    pub provided: Vec<Provided>,
    pub bounds: Vec<PipRequirement>,
    pub preferred: &'a [PypiPackage],
    pub as_of: Option<Timestamp>,
    pub unisolated: Vec<Unisolated>,
}

impl PypiProblem<'_> {
    pub fn picked(&self, name: &str) -> Option<&PickedWheel> {
        self.wheels.iter().find(|wheel| wheel.name == name)
    }

    /// The place, among the requirements, of the one that asks for this package.
    pub fn position_of(&self, package: &PypiPackage) -> Option<usize> {
        self.input.requirements.iter().position(|requirement| package.answers(requirement, self.base))
    }
}
