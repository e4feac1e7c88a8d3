//! What to do about a finding, as data. `cli` writes it as a command for the environment and the shell at hand.

use std::{ffi::OsString, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    model::{channel, cuda::CudaVersion, gpu::Arch, route::Route, template_name::TemplateName, version::Version},
    util::variables::Variables,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Fix {
    pub action: Action,
    /// A remark to show beside it.
    pub why: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Installs a package, or bounds it to `versions` such as `<2`.
    Install {
        installer: Installer,
        name: String,
        versions: String,
    },
    /// Installs conda packages that only these channels have. `cuda` is the driver for conda to assume.
    InstallFrom {
        channels: Vec<&'static str>,
        requirements: Vec<String>,
        cuda: Option<CudaVersion>,
    },
    Reinstall {
        package: Owner,
        with_dependencies: bool,
    },
    Uninstall {
        installer: Installer,
        name: String,
    },
    /// Compiles a PyPI package against the environment's torch; for `arch`, if the default would not do.
    BuildFromSource {
        package: Owner,
        arch: Option<Arch>,
    },
    SetVariable(VariableChange),
    /// Takes another template: a project moves to it, and any other environment is made anew.
    UseTemplate(TemplateName),
    /// The same, but any of cuenv's environments moves, since its other packages are the reason.
    MoveToTemplate(TemplateName),
    /// Reads a file again, with this template in place of the framework that it names.
    InitWithTemplate(TemplateName),
    UseRoute {
        template: TemplateName,
        route: Route,
    },
    /// Takes an earlier or a later release of a package, where it is not known which has what is missing.
    OtherRelease(String),
    /// Puts a project's folder on Python's path.
    AddPath(String),
    // These four are for cuenv's own environments.
    AddToolchain,
    Repair,
    Sync,
    Update(Vec<&'static str>),
    /// Runs the checks again, where there is a GPU.
    CheckOnGpu,
    /// A command of the system's, which cuenv never runs itself.
    Run(String),
    /// The same, for root on Linux.
    RunAsRoot(String),
    Advice(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Installer {
    Conda,
    Pip,
}

/// An installed package, which files belong to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub installer: Installer,
    pub name: String,
    pub version: Version,
}

impl Owner {
    pub fn new(installer: Installer, name: &str, version: &Version) -> Self {
        Self { installer, name: name.into(), version: version.clone() }
    }

    pub fn is_conda(&self) -> bool {
        self.installer == Installer::Conda
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VariableChange {
    pub name: String,
    /// `None` unsets it.
    pub value: Option<String>,
}

impl VariableChange {
    pub fn set(name: &str, value: impl ToString) -> Self {
        Self { name: name.into(), value: Some(value.to_string()) }
    }

    pub fn unset(name: &str) -> Self {
        Self { name: name.into(), value: None }
    }

    pub fn apply(&self, variables: &mut Variables) {
        variables.put(self.name.clone().into(), self.value.clone().map(OsString::from));
    }
}

impl Action {
    pub fn advice(text: impl Into<String>) -> Self {
        Self::Advice(text.into())
    }

    pub fn run(command: impl Into<String>) -> Self {
        Self::Run(command.into())
    }

    pub fn run_as_root(command: impl Into<String>) -> Self {
        Self::RunAsRoot(command.into())
    }

    pub fn set_variable(name: &str, value: impl ToString) -> Self {
        Self::SetVariable(VariableChange::set(name, value))
    }

    pub fn from_conda_forge(requirement: impl Into<String>) -> Self {
        Self::all_from_conda_forge(&[requirement.into()])
    }

    pub fn all_from_conda_forge(requirements: &[impl ToString]) -> Self {
        let requirements = requirements.iter().map(ToString::to_string).collect();
        Self::InstallFrom { channels: vec![channel::CONDA_FORGE], requirements, cuda: None }
    }

    pub fn from_pypi(name: &str, versions: &str) -> Self {
        Self::Install { installer: Installer::Pip, name: name.into(), versions: versions.into() }
    }

    pub fn why(self, remark: impl Into<String>) -> Fix {
        Fix { action: self, why: Some(remark.into()) }
    }
}

impl From<Action> for Fix {
    fn from(action: Action) -> Self {
        Self { action, why: None }
    }
}
