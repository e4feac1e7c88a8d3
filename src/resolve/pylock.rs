//! Reads uv's answer, a `pylock.toml`, and writes earlier choices in the same form for it to keep.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use url::Url;

use crate::{
    error::{Error, Result},
    lock::{Location, PypiPackage},
    net::file_name_in,
    packages::wheel_name::{WheelName, WheelTarget},
    spec::pip::rebase,
    support::redact,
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
        self.url
            .as_ref()
            .map(file_name_in)
            .or_else(|| Some(self.path.as_ref()?.rsplit('/').next()?.into()))
            .unwrap_or_default()
    }
}

/// Each package with the one file that suits the target. Local paths come out relative to `base`.
pub fn read(
    path: &Path,
    base: &Path,
    target: &WheelTarget,
    from_source: impl Fn(&str) -> bool,
) -> Result<Vec<PypiPackage>> {
    let document: Document =
        toml::from_str(&fs_err::read_to_string(path)?).map_err(|error| Error::caused_by("resolve-failed", &error))?;
    let folder = path.parent().unwrap_or(path);
    let convert = |package: Package| {
        let unusable = || {
            Error::failed(
                "unsolvable",
                format!("{} has no file for Python {} on {}", package.name, target.python.series(), target.platform),
            )
        };
        let (name, version) = (package.name.clone(), package.version.clone());
        if let Some(repository) = &package.vcs {
            let inside =
                repository.subdirectory.as_ref().map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
            let url = format!("git+{}@{}{inside}", redact::url(&repository.url), repository.commit_id)
                .parse()
                .map_err(|_| unusable())?;
            return Ok(PypiPackage {
                name,
                version,
                location: Location::Git(url),
                sha256: None,
                size: None,
                index: None,
                editable: false,
            });
        }
        let fitting = package
            .wheels
            .iter()
            .filter(|_| !from_source(&name))
            .filter_map(|wheel| Some((WheelName::parse(&wheel.name())?.fit(target)?, wheel)));
        let wheel = fitting.max_by_key(|(fit, _)| *fit).map(|(_, wheel)| wheel);
        let file = wheel
            .or(package.sdist.as_ref())
            .or(package.archive.as_ref())
            .or(package.directory.as_ref())
            .ok_or_else(unusable)?;
        let local = file
            .url
            .as_ref()
            .filter(|url| url.scheme() == "file")
            .and_then(|url| url.to_file_path().ok())
            .or_else(|| Some(folder.join(file.path.as_ref()?)));
        let location = match (local, &file.url) {
            (Some(path), _) => Location::Path(rebase(".", &path, base)),
            (None, url) => Location::Archive(url.clone().ok_or_else(unusable)?),
        };
        let version = version.filter(|_| package.directory.is_none());
        Ok(PypiPackage {
            name,
            version,
            location,
            sha256: file.hashes.get("sha256").cloned(),
            size: file.size,
            index: None,
            editable: false,
        })
    };
    document.packages.into_iter().map(convert).collect()
}

/// The repository, the commit and the folder inside it, of a locked git location.
pub fn git_parts(url: &Url) -> Option<(&str, &str, Option<&str>)> {
    let (address, inside) = url
        .as_str()
        .split_once("#subdirectory=")
        .map_or((url.as_str(), None), |(address, inside)| (address, Some(inside)));
    let (repository, commit) = address.strip_prefix("git+")?.rsplit_once('@')?;
    Some((repository, commit, inside))
}

pub fn preferences(packages: &[PypiPackage], requirements: &str) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut text = String::from("lock-version = \"1.0\"\ncreated-by = \"uv\"\n");
    for package in packages {
        let Some(version) = &package.version else { continue };
        text += &format!("[[packages]]\nname = {}\nversion = {}\n", quoted(&package.name), quoted(version));
        if let Location::Git(url) = &package.location
            && let Some((repository, commit, _)) = git_parts(url)
        {
            let asked = requirements
                .split_once(repository)
                .and_then(|(_, rest)| rest.strip_prefix('@')?.split(['#', '\n', ' ']).next());
            let revision =
                asked.map(|revision| format!(", requested-revision = {}", quoted(revision))).unwrap_or_default();
            text += &format!(
                "vcs = {{ type = \"git\", url = {}, commit-id = {}{revision} }}\n",
                quoted(repository),
                quoted(commit)
            );
        }
    }
    if text.contains("[[packages]]") { text } else { text + "packages = []\n" }
}
