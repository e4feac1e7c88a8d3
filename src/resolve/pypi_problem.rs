//! What uv is asked to resolve, on top of what conda provides.

use std::path::{Path, PathBuf};

use crate::{
    model::{pip_input::PipInput, pip_requirement::PipRequirement, pypi_package::PypiPackage, version::Version},
    resolve::{
        build_tools::BuildTools,
        date_limits::DateLimits,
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
    pub firmness: Firmness,
    /// The lines of its metadata about extras, once something asks for one.
    pub extras: Option<String>,
}

/// Whether uv may choose another version, which tells what conda should leave to pip.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Firmness {
    /// The user lists it, or it is the framework.
    Fixed,
    /// Only where there is no solution otherwise.
    PulledIn,
    /// The user gives pip their own source for it.
    Replaced,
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
    /// Installed whatever else is asked for.
    pub wheels: Vec<PickedWheel>,
    /// Built for this torch, and taken before PyPI's where something needs them.
    pub offers: Vec<PickedWheel>,
    pub provided: Vec<Provided>,
    pub frees_pulled_in: bool,
    pub bounds: Vec<PipRequirement>,
    pub preferred: &'a [PypiPackage],
    /// Another variant's versions, taken where nothing else decides.
    pub shared: Vec<(String, Version)>,
    pub dates: DateLimits,
    pub unisolated: Vec<Unisolated>,
    pub build_tools: BuildTools,
}

impl PypiProblem<'_> {
    /// The wheel that cuenv itself put before uv, if that is what this package is.
    pub fn picked(&self, package: &PypiPackage) -> Option<&PickedWheel> {
        let pinned = self.wheels.iter().find(|wheel| wheel.name == package.name);
        pinned.or_else(|| self.offers.iter().find(|wheel| wheel.file.name == package.file_name()))
    }

    pub fn may_change(&self, provided: &Provided) -> bool {
        provided.firmness == Firmness::Replaced || (provided.firmness == Firmness::PulledIn && self.frees_pulled_in)
    }

    /// The place, among the requirements, of the one that asks for this package.
    pub fn position_of(&self, package: &PypiPackage) -> Option<usize> {
        self.input.requirements.iter().position(|requirement| package.answers(requirement, self.base))
    }
}
