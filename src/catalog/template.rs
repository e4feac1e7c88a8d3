//! A template in full: the form that users write, and that a lock records.

use std::{fmt, path::Path, str::FromStr};

use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};

use super::cuda;
use crate::{
    error::{Error, Result},
    spec,
    support::{text, version::is_dotted, yaml},
};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    #[serde(default = "format")]
    pub format: u32,
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framework: Option<Framework>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released: Option<jiff::civil::Date>,
    pub cuda: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cudnn: Option<String>,
    pub python: String,
    /// The Python versions that the framework has builds for, where known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pythons: Vec<String>,
    #[serde(default = "Template::default_glibc")]
    pub glibc: String,
    pub routes: Vec<Recipe>,
}

fn format() -> u32 {
    FORMAT
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framework {
    /// `torch`, `tensorflow` or `jax`.
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    #[default]
    Channels,
    Wheels,
    CondaForge,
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
    pub conda: Vec<String>,
    /// conda packages that are left out, with a note, when no build matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<WheelPin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pip: Vec<String>,
    #[serde(default, skip_serializing_if = "Bounds::is_empty")]
    pub bounds: Bounds,
    /// The CUDA that the framework was compiled with, where that is not the runtime's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_with: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<GpuCode>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WheelPin {
    pub name: String,
    pub version: String,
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
    pub conda: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pip: Vec<String>,
}

/// The GPU code in a build, as SM numbers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpuCode {
    pub native: Vec<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptx: Option<u32>,
    /// Taken from a neighbouring build, since no list for this one was found.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub assumed: bool,
}

impl GpuCode {
    pub fn runs_natively(&self, gpu: u32) -> bool {
        self.native.iter().any(|code| cuda::native_code_runs(*code, gpu))
    }
}

impl Bounds {
    fn is_empty(&self) -> bool {
        self.conda.is_empty() && self.pip.is_empty()
    }
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Channels, Self::Wheels, Self::CondaForge];

    pub fn name(self) -> &'static str {
        match self {
            Self::Channels => "channels",
            Self::Wheels => "wheels",
            Self::CondaForge => "conda-forge",
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Route {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|route| route.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("`{name}` is not a route; the routes are {}", text::join(Self::ALL, ", ")))
    }
}

impl Template {
    pub fn default_glibc() -> String {
        "2.28".into()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (file, text) = (path.display().to_string(), text::read(path, text::INPUT_LIMIT)?);
        let found = yaml::parse(&file, &text)?.get("format").and_then(|node| node.text()?.parse::<u64>().ok());
        if let Some(found) = found.filter(|found| *found > FORMAT.into()) {
            return Err(Error::newer_format(&file, found, FORMAT));
        }
        let template: Self = serde_yaml::from_str(&text).map_err(|error| {
            Error::usage("invalid-file", format!("{file}: {error}"))
                .hint("`cuenv templates torch14 --yaml` prints a template to start from")
        })?;
        template.validate().map_err(|error| error.within(&file))?;
        Ok(template)
    }

    pub fn validate(&self) -> Result<()> {
        let invalid = |message: String| Err(Error::usage("invalid-file", message).hint("correct the template"));
        if let Some(version) =
            [&self.cuda, &self.python, &self.glibc].into_iter().find(|version| !is_dotted(version, 3))
        {
            return invalid(format!("`{version}` is not a version"));
        }
        if self.name.trim().is_empty() || self.routes.is_empty() {
            return invalid("a template needs a name and at least one route".into());
        }
        for recipe in &self.routes {
            for text in recipe.conda.iter().chain(&recipe.companions).chain(&recipe.bounds.conda) {
                spec::conda::parse(text)?;
            }
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.aliases).map(String::as_str)
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.names().any(|known| known.eq_ignore_ascii_case(name))
    }

    /// False for an earlier patch release, which has to be named in full.
    pub fn is_listed(&self) -> bool {
        self.name.matches('.').count() < 2
    }

    pub fn recipes(&self, platform: Subdir) -> impl Iterator<Item = &Recipe> {
        self.routes.iter().filter(move |recipe| recipe.platforms.is_empty() || recipe.platforms.contains(&platform))
    }

    pub fn recipe(&self, platform: Subdir, route: Route) -> Option<&Recipe> {
        self.recipes(platform).find(|recipe| recipe.route == route)
    }

    /// `torch 1.4.0 on CUDA 10.1`.
    pub fn summary(&self) -> String {
        match &self.framework {
            Some(Framework { name, version }) => format!("{name} {version} on CUDA {}", self.cuda),
            None => format!("CUDA {}", self.cuda),
        }
    }
}
