//! Reads uv's answer, a `pylock.toml`, and writes earlier choices in the same form for it to keep.

use std::{collections::BTreeMap, path::Path};

use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::{
    model::{
        error::Result,
        errors::{conflict::Conflict, solve::SolveError},
        pip_input::PipInput,
        pypi_package::{Location, PypiPackage},
        wheel_name::{self, WheelName},
    },
    resolve::wheel_choice::WheelTarget,
    util::{paths, redact},
};

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: Option<String>,
    #[serde(default)]
    wheels: Vec<File>,
    sdist: Option<File>,
    archive: Option<File>,
    directory: Option<File>,
    vcs: Option<Repository>,
}

#[derive(Deserialize)]
struct File {
    url: Option<Url>,
    path: Option<String>,
    size: Option<u64>,
    #[serde(rename = "upload-time")]
    uploaded: Option<toml::value::Datetime>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Repository {
    url: Url,
    commit_id: String,
    subdirectory: Option<String>,
}

impl File {
    fn name(&self) -> String {
        match (&self.url, &self.path) {
            (Some(url), _) => wheel_name::file_name_in(url),
            (None, path) => path.as_deref().unwrap_or_default().rsplit('/').next().unwrap_or_default().into(),
        }
    }

    /// uv's paths start from `folder`, and the result's from `base`.
    fn location(&self, folder: &Path, base: &Path) -> Option<Location> {
        let by_url = self.url.as_ref().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        match by_url.or_else(|| Some(folder.join(self.path.as_ref()?))) {
            Some(path) => Some(Location::Path(paths::relative_text(&path, base))),
            None => self.url.clone().map(Location::Archive),
        }
    }
}

impl Repository {
    fn location(&self) -> Option<Location> {
        let inside = self.subdirectory.as_ref().map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
        format!("git+{}@{}{inside}", redact::without_login(&self.url), self.commit_id).parse().ok().map(Location::Git)
    }
}

impl Package {
    fn best_wheel(&self, target: &WheelTarget) -> Option<&File> {
        let fitting =
            self.wheels.iter().filter_map(|wheel| Some((target.fit(&WheelName::parse(&wheel.name())?)?, wheel)));
        fitting.max_by_key(|(fit, _)| *fit).map(|(_, wheel)| wheel)
    }

    fn locked(&self, folder: &Path, base: &Path, target: &WheelTarget, input: &PipInput) -> Option<Resolved> {
        if let Some(repository) = &self.vcs {
            let package = PypiPackage::new(&self.name, self.version.clone(), repository.location()?);
            return Some(Resolved { package, uploaded: None });
        }
        let wheel = if input.is_from_source(&self.name) { None } else { self.best_wheel(target) };
        let file = wheel.or(self.sdist.as_ref()).or(self.archive.as_ref()).or(self.directory.as_ref())?;
        let version = if self.directory.is_some() { None } else { self.version.clone() };
        let package = PypiPackage::new(&self.name, version, file.location(folder, base)?);
        Some(Resolved {
            package: PypiPackage { sha256: file.hashes.get("sha256").cloned(), size: file.size, ..package },
            uploaded: file.uploaded.and_then(|time| time.to_string().parse().ok()),
        })
    }
}

pub struct Resolved {
    pub package: PypiPackage,
    pub uploaded: Option<Timestamp>,
}

/// Each package with the one file that suits the target. Local paths come out relative to `base`.
pub fn read(path: &Path, base: &Path, target: &WheelTarget, input: &PipInput) -> Result<Vec<Resolved>> {
    let document: Document = toml::from_str(&fs_err::read_to_string(path)?)
        .map_err(|error| SolveError::UnreadableAnswer(error.to_string()))?;
    let mut packages = Vec::new();
    for package in document.packages {
        let no_file = || Conflict::NoFile {
            name: package.name.clone(),
            python: target.python.series(),
            platform: target.machine.platform,
        };
        packages.push(package.locked(path.parent().unwrap_or(path), base, target, input).ok_or_else(no_file)?);
    }
    Ok(packages)
}

/// `requirements` is the text that uv is given.
pub fn preferences(packages: &[PypiPackage], requirements: &str) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut entries = String::new();
    for package in packages {
        let Some(version) = &package.version else { continue };
        entries += &format!("[[packages]]\nname = {}\nversion = {}\n", quoted(&package.name), quoted(version));
        if let Some(git) = package.location.git_commit() {
            // uv keeps a commit only for the branch or tag that it was locked for.
            let asked = requirements
                .split_once(git.repository)
                .and_then(|(_, rest)| rest.strip_prefix('@')?.split(['#', '\n', ' ']).next());
            let revision =
                asked.map(|revision| format!(", requested-revision = {}", quoted(revision))).unwrap_or_default();
            entries += &format!(
                "vcs = {{ type = \"git\", url = {}, commit-id = {}{revision} }}\n",
                quoted(git.repository),
                quoted(git.commit)
            );
        }
    }
    format!(
        "lock-version = \"1.0\"\ncreated-by = \"uv\"\n{}",
        if entries.is_empty() { "packages = []\n" } else { &entries }
    )
}
