//! Microsoft's compiler, which no channel may ship: the installed one that an nvcc accepts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        cuda::CudaVersion,
        error::{Error, Result},
        errors::install::InstallError,
        version::Version,
    },
    regex,
    util::{files, paths, process, text, variables::Variables},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Msvc {
    /// The `vcvars64.bat` that sets it up.
    pub script: PathBuf,
    /// Such as 14.29.30133; one Visual Studio can hold several.
    pub toolset: Version,
}

impl Msvc {
    /// The oldest first.
    pub fn installed(variables: &Variables) -> Vec<Self> {
        let roots: Vec<_> = ["ProgramFiles", "ProgramFiles(x86)"]
            .iter()
            .filter_map(|name| Some(variables.path(name)?.join("Microsoft Visual Studio")))
            .collect();
        let usual = roots.iter().flat_map(|root| files::search(root)).flat_map(|year| files::search(&year));
        // vswhere knows the ones on other drives, and a developer prompt names its own.
        let ask = |root: &PathBuf| {
            process::output_of(variables.command(root.join(r"Installer\vswhere.exe")).args([
                "-products",
                "*",
                "-property",
                "installationPath",
                "-utf8",
            ]))
        };
        let listed = roots.iter().find_map(ask).unwrap_or_default();
        let studios: indexmap::IndexSet<_> =
            usual.chain(listed.lines().map(PathBuf::from)).chain(variables.path("VSINSTALLDIR")).collect();
        let toolsets = |studio: &PathBuf| {
            let script = paths::normalize(&studio.join("VC/Auxiliary/Build/vcvars64.bat"));
            let whole = files::search(&studio.join("VC/Tools/MSVC"))
                .into_iter()
                .filter(|toolset| toolset.join("bin/Hostx64/x64/cl.exe").is_file());
            whole.map(move |toolset| Self { script: script.clone(), toolset: paths::file_name(&toolset).into() })
        };
        let mut found: Vec<_> = studios
            .iter()
            .flat_map(toolsets)
            .filter(|msvc| msvc.script.is_file() && regex!(r"^14\.[0-9]{2}\.[0-9]+$").is_match(msvc.toolset.as_str()))
            .collect();
        found.sort_by(|a, b| a.toolset.cmp(&b.toolset));
        found
    }

    /// `_MSC_VER`, by which nvcc judges it: 1929 for 14.29.
    pub fn number(&self) -> u32 {
        1900 + self.toolset.minor()
    }

    /// The newest of `installed` that is not past `limit`.
    pub fn choose(installed: &[Self], nvcc: CudaVersion, limit: u32) -> Result<Self, NoMsvc> {
        if let Some(accepted) = installed.iter().rfind(|msvc| msvc.number() <= limit) {
            return Ok(accepted.clone());
        }
        let here = match installed {
            [] => "none is installed".into(),
            all => format!("this machine has {}", text::join(all.iter().map(|msvc| &msvc.toolset), " and ")),
        };
        let component = match limit {
            ..1916 => "\"VC++ 2017 version 15.4 v14.11 toolset\", which Visual Studio 2017 has and CUDA 9 accepts",
            1916..1920 => "\"MSVC v141 build tools\"",
            1920..1940 => "\"MSVC v142 build tools\"",
            _ => "\"MSVC v143 build tools\"",
        };
        let newest = limit.saturating_sub(1900);
        Err(NoMsvc {
            is_any_installed: !installed.is_empty(),
            problem: format!("nvcc {nvcc} needs Microsoft's C++ compiler up to 14.{newest}, and {here}"),
            hint: format!(
                "in the Visual Studio Installer, add \"Desktop development with C++\" and the component {component}"
            ),
        })
    }
}

/// An error while installing a toolchain, and a finding while examining one.
pub struct NoMsvc {
    pub is_any_installed: bool,
    pub problem: String,
    pub hint: String,
}

impl From<NoMsvc> for Error {
    fn from(NoMsvc { is_any_installed, problem, hint }: NoMsvc) -> Self {
        if is_any_installed {
            InstallError::MsvcTooNew { problem, hint }.into()
        } else {
            InstallError::MsvcMissing { problem, hint }.into()
        }
    }
}
