//! The CUDA toolkits on this machine, and the nvcc that a build would use.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{
    model::{cuda::CudaVersion, version::Version},
    prefix::compilers::msvc::Msvc,
    regex,
    util::{files, os, paths, process, system_root, variables::Variables},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Toolkit {
    pub path: PathBuf,
    pub version: Option<CudaVersion>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Nvcc {
    pub path: PathBuf,
    pub version: CudaVersion,
    /// What led to it: a variable's name, or `default`.
    pub found_by: String,
    /// The newest host compilers that its own header accepts; MSVC as `_MSC_VER`.
    pub gcc_limit: Option<u32>,
    pub msvc_limit: Option<u32>,
    pub gcc: Option<Gcc>,
    /// Present on Windows: the installed compilers.
    pub msvc: Option<Vec<Msvc>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gcc {
    pub path: PathBuf,
    pub major: u32,
}

/// A toolkit's files vary with its release, and it is of use without any one of them.
fn read_optional(path: PathBuf) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

pub fn toolkits(variables: &Variables) -> Vec<Toolkit> {
    let mut folders = Vec::new();
    if cfg!(unix) {
        for parent in ["usr/local", "opt"] {
            folders.extend(files::search(&system_root::path(variables).join(parent)));
        }
        folders.retain(|path| paths::file_name(path).starts_with("cuda"));
    }
    let installed = variables.iter().filter(|(name, _)| name.to_string_lossy().starts_with("CUDA_PATH_V"));
    folders.extend(installed.map(|(_, path)| path.into()));
    folders.extend(["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(|name| variables.path(name)));
    let distinct: BTreeSet<_> = folders.iter().filter(|path| path.is_dir()).map(|path| paths::real(path)).collect();
    let toolkit = |path: PathBuf| {
        let stated = [
            read_optional(path.join("version.json")),
            read_optional(path.join("version.txt")),
            paths::file_name(&path),
        ]
        .concat();
        let version = regex!(r"[0-9]+\.[0-9]+").find(&stated).and_then(|found| CudaVersion::parse(found.as_str()));
        Toolkit { path, version }
    };
    distinct.into_iter().map(toolkit).collect()
}

pub fn in_toolkit(home: &Path) -> PathBuf {
    home.join("bin").join(os::program("nvcc"))
}

pub fn toolkit_of(nvcc: &Path) -> Option<PathBuf> {
    Some(paths::real(nvcc).parent()?.parent()?.into())
}

pub fn version_of(nvcc: &Path, variables: &Variables) -> Option<CudaVersion> {
    if !os::is_executable(nvcc) {
        return None;
    }
    let printed = process::output_of(variables.command(nvcc).arg("--version"))?;
    CudaVersion::parse(&regex!(r"release ([0-9]+\.[0-9]+)").captures(&printed)?[1])
}

impl Nvcc {
    /// The one that torch would compile extensions with.
    pub fn find(variables: &Variables) -> Option<Self> {
        let by_variable =
            ["CUDA_HOME", "CUDA_PATH"].into_iter().find_map(|name| Some((in_toolkit(&variables.path(name)?), name)));
        let (path, found_by) = by_variable
            .or_else(|| Some((variables.which("nvcc")?, "PATH")))
            .unwrap_or_else(|| (system_root::path(variables).join("usr/local/cuda/bin/nvcc"), "default"));
        let version = version_of(&path, variables)?;
        let home = toolkit_of(&path)?;
        let header = ["include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"]
            .map(|folder| read_optional(home.join(folder).join("crt/host_config.h")))
            .concat();
        let number_in = |pattern: &Regex| pattern.captures(&header)?[1].parse::<u32>().ok();
        Some(Self {
            path,
            version,
            found_by: found_by.into(),
            gcc_limit: number_in(regex!(r"__GNUC__ > ([0-9]+)")),
            msvc_limit: number_in(regex!(r"_MSC_VER >= ([0-9]{4})"))
                .map(|first_refused| first_refused.saturating_sub(1)),
            gcc: if cfg!(unix) { Gcc::find(variables) } else { None },
            msvc: cfg!(windows).then(|| Msvc::installed(variables)),
        })
    }
}

impl Gcc {
    fn find(variables: &Variables) -> Option<Self> {
        let named = variables.text("CC").unwrap_or("gcc");
        if named.contains("clang") {
            return None;
        }
        let path = if named.contains('/') { named.into() } else { variables.which(named)? };
        let version = process::output_of(variables.command(&path).arg("-dumpversion"))?;
        Some(Self { path, major: Version::of(version).major() })
    }
}
