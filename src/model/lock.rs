//! The exact packages of an environment, or of one variant of a project, for each platform.

use std::collections::BTreeMap;

use rattler_conda_types::{PackageRecord, RepoDataRecord, Subdir};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    model::{
        code::Code,
        cuda::CudaVersion,
        error::Result,
        errors::usage::UsageError,
        framework::{self, Framework},
        groups::{GroupPackages, Installed},
        manifest::Manifest,
        package_list::PackageSummary,
        package_names,
        pypi_package::PypiPackage,
        requests::Requests,
        route::Route,
        template::{Recipe, Template},
        version::Version,
    },
    util::text,
};

pub const FILE_NAME: &str = "cuenv.lock";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lock {
    pub requests: Requests,
    /// As in `Inputs`. The first release did not record them.
    pub build_inputs: Option<BTreeMap<String, String>>,
    /// The template as it was when locking, so that a later catalogue changes nothing.
    pub template: Option<Template>,
    pub platforms: BTreeMap<Subdir, Locked>,
}

/// One platform's part of a lock.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Locked {
    pub route: Option<Route>,
    /// Such as `__glibc=2.17`: what a machine must offer.
    pub virtual_packages: Vec<String>,
    pub channels: Vec<Url>,
    pub conda: Vec<RepoDataRecord>,
    /// In the order of installation.
    pub pypi: Vec<PypiPackage>,
    pub notes: Vec<Note>,
    /// What each Python distribution requires, by its name; for one from conda, just what its extras do. Format 1 lacks this.
    pub requires: Option<BTreeMap<String, Vec<String>>>,
    pub groups: BTreeMap<String, GroupPackages>,
}

/// What the manifest and its template ask for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listed {
    /// Of conda and PyPI packages.
    pub names: Vec<String>,
    /// Then a package need not be its namesake on PyPI.
    pub has_own_index: bool,
}

/// Something that was decided for the user, and that they should know.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub code: Code,
    pub message: String,
}

impl Note {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl Lock {
    pub fn platform(&self, platform: Subdir) -> Result<&Locked, UsageError> {
        let not_locked =
            || UsageError::PlatformNotLocked { locked: text::join(self.platforms.keys(), " and "), platform };
        self.platforms.get(&platform).ok_or_else(not_locked)
    }

    /// The template's recipe for the route that was taken.
    pub fn recipe(&self, platform: Subdir) -> Option<&Recipe> {
        self.template.as_ref()?.recipe(platform, self.platforms.get(&platform)?.route?)
    }

    pub fn listed(&self) -> Listed {
        let mut names = self.requests.package_names();
        for recipe in self.platforms.keys().filter_map(|platform| self.recipe(*platform)) {
            names.extend(recipe.conda.iter().map(|asked| asked.name().to_string()));
            names.extend(recipe.pip.iter().map(|asked| asked.identity().to_string()));
        }
        // A pack or an image asks for these by their files.
        let carried = self.platforms.values().flat_map(|locked| &locked.pypi).filter(|package| package.is_local());
        names.extend(carried.filter(|package| package.is_wheel()).map(|package| package.name.clone()));
        Listed { names: text::unique(names), has_own_index: self.requests.names_an_index() }
    }

    /// Less the packages that only groups which are not installed need.
    pub fn less_unwanted_groups(mut self, installed: &Installed) -> Self {
        for locked in self.platforms.values_mut() {
            let (kept, left_out): (Vec<_>, Vec<_>) =
                locked.groups.iter().partition(|(name, _)| installed.get(*name) != Some(&false));
            let goes = |name: &str, half: fn(&GroupPackages) -> &Vec<String>| {
                let is_needed =
                    |(_, group): &(&String, &GroupPackages)| half(group).iter().any(|needed| needed == name);
                left_out.iter().any(is_needed) && !kept.iter().any(is_needed)
            };
            locked.conda.retain(|record| !goes(record.package_record.name.as_normalized(), |group| &group.conda));
            locked.pypi.retain(|package| !goes(&package.name, |group| &group.pypi));
        }
        self
    }
}

/// With none listed, a teammate's platforms are kept beside this machine's.
pub fn platforms_to_lock(manifest: &Manifest, previous: Option<&Lock>, default_platform: Subdir) -> Vec<Subdir> {
    if !manifest.platforms.is_empty() {
        return manifest.platforms.clone();
    }
    let kept =
        previous.into_iter().filter(|lock| !lock.requests.names_platforms()).flat_map(|lock| lock.platforms.keys());
    text::unique(kept.copied().chain([default_platform]))
}

impl Locked {
    pub fn conda_package(&self, name: &str) -> Option<&RepoDataRecord> {
        self.conda.iter().find(|record| record.package_record.name.as_normalized() == name)
    }

    pub fn conda_version(&self, name: &str) -> Option<Version> {
        Some(Version::of(&self.conda_package(name)?.package_record.version))
    }

    /// The conda package that installs the Python distribution of this name.
    pub fn conda_provider(&self, pypi_name: &str) -> Option<&PackageRecord> {
        let mut packages = self.conda.iter().map(|record| &record.package_record);
        packages.find(|package| package_names::provided_by(package).iter().any(|name| name == pypi_name))
    }

    pub fn pypi_package(&self, name: &str) -> Option<&PypiPackage> {
        self.pypi.iter().find(|package| package.name == name)
    }

    /// The version of a Python distribution, whichever half installs it.
    pub fn distribution_version(&self, name: &str) -> Option<Version> {
        match self.pypi_package(name) {
            Some(package) => package.version.as_ref().map(Version::of),
            None => Some(Version::of(&self.conda_provider(name)?.version)),
        }
    }

    /// The frameworks that it holds, the main one first.
    pub fn frameworks(&self) -> Vec<Framework> {
        let found = |name: &str| {
            let version =
                ["", "-gpu", "-cpu"].iter().find_map(|end| self.distribution_version(&format!("{name}{end}")))?;
            Some(Framework::new(name, version))
        };
        framework::ALL.into_iter().filter_map(found).collect()
    }

    /// The CUDA that NVIDIA's wheels in it are from.
    pub fn cuda_of_wheels(&self) -> Option<CudaVersion> {
        let runtime = self.pypi.iter().find(|package| package.name.starts_with("nvidia-cuda-runtime"))?;
        Some(CudaVersion::of_package(&Version::of(runtime.version.as_ref()?)))
    }

    pub fn python_version(&self) -> Option<Version> {
        self.conda_version("python")
    }

    fn virtual_package(&self, name: &str) -> Option<&str> {
        self.virtual_packages.iter().find_map(|package| package.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn glibc(&self) -> Option<Version> {
        self.virtual_package("__glibc").map(Version::of)
    }

    /// The driver that the solve assumed.
    pub fn cuda(&self) -> Option<CudaVersion> {
        CudaVersion::parse(self.virtual_package("__cuda")?)
    }

    pub fn package_count(&self) -> usize {
        self.conda.len() + self.pypi.len()
    }

    pub fn packages(&self) -> Vec<PackageSummary> {
        let mut packages: Vec<_> =
            self.conda.iter().map(PackageSummary::from).chain(self.pypi.iter().map(PackageSummary::from)).collect();
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        packages
    }
}
