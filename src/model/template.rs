//! A template in full: the form that users write, and that a lock records.

use jiff::civil::Date;
use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};

use crate::model::{
    conda_requirement::CondaRequirement, cuda::CudaVersion, framework::Framework, gpu_code::ListedCode,
    pip_requirement::PipRequirement, route::Route, target, template_name::TemplateName, version::Version,
};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    #[serde(default = "current_format")]
    pub format: u32,
    pub name: TemplateName,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<TemplateName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framework: Option<Framework>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released: Option<Date>,
    /// `null` for a CPU build. The key is required, so that none is made by leaving it out.
    #[serde(deserialize_with = "Option::deserialize")]
    pub cuda: Option<CudaVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cudnn: Option<Version>,
    pub python: Version,
    /// The Python versions that the framework has builds for, where known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pythons: Vec<Version>,
    #[serde(default = "target::usual_glibc")]
    pub glibc: Version,
    pub routes: Vec<Recipe>,
}

fn current_format() -> u32 {
    FORMAT
}

/// One way to get the framework on some platforms.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub route: Route,
    /// Empty means every platform.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub platforms: Vec<Subdir>,
    /// In order of priority; conda-forge always follows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<CondaRequirement>,
    /// conda packages that are left out, with a note, when no build matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<CondaRequirement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<WheelPin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pip: Vec<PipRequirement>,
    #[serde(default, skip_serializing_if = "Bounds::is_empty")]
    pub bounds: Bounds,
    /// The CUDA that the framework was compiled with, where that is not the runtime's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_with: Option<CudaVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ListedCode>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WheelPin {
    pub name: String,
    pub version: Version,
    /// A folder of the PyTorch wheel index, such as `cu113`; PyPI when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub companion: bool,
}

/// Limits on packages, which apply only if something asks for them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<CondaRequirement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pip: Vec<PipRequirement>,
}

impl Bounds {
    pub fn extend(&mut self, more: Self) {
        self.conda.extend(more.conda);
        self.pip.extend(more.pip);
    }
    fn is_empty(&self) -> bool {
        self.conda.is_empty() && self.pip.is_empty()
    }
}

impl Recipe {
    pub fn needs_torch_index(&self) -> bool {
        self.wheels.iter().any(|pin| pin.index.is_some())
    }

    /// Whether the framework's own wheel is PyPI's.
    pub fn is_on_pypi(&self) -> bool {
        self.wheels.first().is_some_and(|pin| pin.index.is_none())
    }
}

impl Template {
    /// What is wrong with one that was read from a file.
    pub fn problem(&self) -> Option<String> {
        if let Some(version) = [&self.python, &self.glibc].into_iter().find(|version| !version.is_plain()) {
            return Some(format!("`{version}` is not a version"));
        }
        let is_incomplete = self.name.as_str().trim().is_empty() || self.routes.is_empty();
        is_incomplete.then(|| "a template needs a name and at least one route".into())
    }

    pub fn names(&self) -> impl Iterator<Item = &TemplateName> {
        std::iter::once(&self.name).chain(&self.aliases)
    }

    pub fn is_called(&self, name: &TemplateName) -> bool {
        self.names().any(|known| known.is(name.as_str()))
    }

    /// Whether this is the build that a short alias such as `torch112` picks.
    pub fn is_default_build(&self) -> bool {
        self.aliases.len() > 1
    }

    pub fn is_for_cpu(&self) -> bool {
        self.cuda.is_none()
    }

    pub fn has_build_for(&self, platform: Subdir) -> bool {
        self.recipes(platform).next().is_some()
    }

    pub fn is_of(&self, framework: &str) -> bool {
        self.framework.as_ref().is_some_and(|own| own.name == framework)
    }

    pub fn recipes(&self, platform: Subdir) -> impl Iterator<Item = &Recipe> + Clone {
        self.routes.iter().filter(move |recipe| recipe.platforms.is_empty() || recipe.platforms.contains(&platform))
    }

    pub fn routes_on(&self, platform: Subdir) -> Vec<Route> {
        self.recipes(platform).map(|recipe| recipe.route).collect()
    }

    pub fn recipe(&self, platform: Subdir, route: Route) -> Option<&Recipe> {
        self.recipes(platform).find(|recipe| recipe.route == route)
    }

    /// The version of a companion, such as torchvision, that goes with this torch.
    pub fn companion(&self, name: &str) -> Option<&Version> {
        let mut wheels = self.routes.iter().flat_map(|recipe| &recipe.wheels);
        wheels.find(|wheel| wheel.companion && wheel.name == name).map(|wheel| &wheel.version)
    }

    /// Of its framework, or of a companion.
    pub fn version_of(&self, package: &str) -> Option<&Version> {
        let own = self.framework.as_ref().filter(|own| own.name == package);
        own.map(|own| &own.version).or_else(|| self.companion(package))
    }

    /// `torch 1.4.0 on CUDA 10.1`.
    pub fn summary(&self) -> String {
        let accelerator = self.cuda.map_or("the CPU".into(), |cuda| format!("CUDA {cuda}"));
        match &self.framework {
            Some(framework) => format!("{framework} on {accelerator}"),
            None => accelerator,
        }
    }
}
