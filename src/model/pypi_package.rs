//! A locked Python package that conda does not provide.

use std::path::Path;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    model::{pip_input::PipInput, pip_requirement::PipRequirement, wheel_name},
    util::paths,
};

#[derive(Debug, Clone, PartialEq)]
pub struct PypiPackage {
    pub name: String,
    /// Absent for a local source tree, whose version can change at any time.
    pub version: Option<String>,
    pub location: Location,
    pub sha256: Option<String>,
    pub size: Option<u64>,
    /// Whose mirror setting applies; absent for a direct URL or another index.
    pub index: Option<IndexKind>,
    pub is_editable: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    /// A wheel or a source archive.
    Archive(Url),
    /// `git+URL@COMMIT`, perhaps with `#subdirectory=`.
    Git(Url),
    /// A tree or an archive, relative to the project.
    Path(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum IndexKind {
    Pypi,
    /// A folder of the PyTorch wheel index, such as `cu113`.
    Torch(String),
    /// The site of an extension's maker.
    Prebuilt,
}

pub struct GitCommit<'a> {
    pub repository: &'a str,
    pub commit: &'a str,
    pub subdirectory: Option<&'a str>,
}

impl Location {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Archive(url) | Self::Git(url) => url.as_str(),
            Self::Path(path) => path,
        }
    }

    pub fn git_commit(&self) -> Option<GitCommit<'_>> {
        let Self::Git(url) = self else { return None };
        let (address, subdirectory) = match url.as_str().split_once("#subdirectory=") {
            Some((address, inside)) => (address, Some(inside)),
            None => (url.as_str(), None),
        };
        let (repository, commit) = address.strip_prefix("git+")?.rsplit_once('@')?;
        Some(GitCommit { repository, commit, subdirectory })
    }
}

impl PypiPackage {
    /// With no hash, size or index.
    pub fn new(name: &str, version: Option<String>, location: Location) -> Self {
        Self { name: name.into(), version, location, sha256: None, size: None, index: None, is_editable: false }
    }

    pub fn file_name(&self) -> String {
        match &self.location {
            Location::Archive(url) => wheel_name::file_name_in(url),
            other => other.as_str().rsplit('/').next().unwrap_or_default().into(),
        }
    }

    pub fn is_wheel(&self) -> bool {
        self.file_name().ends_with(".whl")
    }

    pub fn is_local(&self) -> bool {
        matches!(self.location, Location::Path(_))
    }

    /// A local archive has a hash.
    pub fn is_local_tree(&self) -> bool {
        self.is_local() && self.sha256.is_none()
    }

    /// Whether this is the build that PyPI has: from there, or under a plain version from the index in its place.
    pub fn is_as_on_pypi(&self, pip: &PipInput) -> bool {
        let is_direct =
            pip.requirements.iter().any(|asked| asked.is_direct() && asked.likely_name().as_ref() == Some(&self.name));
        let is_plain = self.version.as_ref().is_some_and(|version| !version.contains('+'));
        let is_mirrored =
            pip.index.is_some() && matches!(self.location, Location::Archive(_)) && is_plain && !is_direct;
        self.index.as_ref().map_or(is_mirrored, |index| *index == IndexKind::Pypi)
    }

    /// Whether this is the package that a requirement asks for. Local paths start from `base`.
    pub fn answers(&self, requirement: &PipRequirement, base: &Path) -> bool {
        match (&self.location, requirement.local_path()) {
            (Location::Path(locked), Some((path, _))) => *locked == paths::relative_text(&base.join(path), base),
            (Location::Git(_), _) if requirement.name().is_none() => self.location.git_commit().is_some_and(|git| {
                requirement.as_str().contains(git.repository.rsplit("://").next().unwrap_or_default())
            }),
            _ => requirement.likely_name().as_ref() == Some(&self.name),
        }
    }
}

impl From<String> for IndexKind {
    fn from(text: String) -> Self {
        match text.strip_prefix("torch/") {
            Some(folder) => Self::Torch(folder.into()),
            None if text == "prebuilt" => Self::Prebuilt,
            None => Self::Pypi,
        }
    }
}

impl From<IndexKind> for String {
    fn from(index: IndexKind) -> Self {
        match index {
            IndexKind::Pypi => "pypi".into(),
            IndexKind::Torch(folder) => format!("torch/{folder}"),
            IndexKind::Prebuilt => "prebuilt".into(),
        }
    }
}
