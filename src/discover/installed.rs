//! What is installed in a prefix, read from the records that conda and pip leave.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rayon::prelude::*;
use serde::Deserialize;
use url::Url;

use crate::{
    model::{error::Result, package_names, version::Version},
    regex,
    util::{files, paths},
};

/// A Python distribution: a `.dist-info`, `.egg-info` or `.egg-link`.
#[derive(Debug, Clone, PartialEq)]
pub struct Distribution {
    pub name: String,
    pub version: String,
    pub path: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RecordedFile {
    pub path: PathBuf,
    pub size: Option<u64>,
    pub sha256: Option<String>,
}

/// From `direct_url.json`: where something came from that was not looked up on an index.
pub struct DirectUrl {
    pub url: Url,
    /// The kind of repository, such as `git`, and the commit.
    pub commit: Option<(String, String)>,
    pub subdirectory: Option<String>,
    pub is_editable: bool,
}

pub fn distributions_in(folder: &Path) -> Result<Vec<Distribution>> {
    Ok(files::entries(folder)?.into_iter().filter_map(Distribution::at).collect())
}

impl Distribution {
    /// Judged by the path's name alone.
    pub fn at(path: PathBuf) -> Option<Self> {
        let file_name = paths::file_name(&path);
        let (name, rest) = match file_name.rsplit_once('.')? {
            (stem, "egg-link") => (stem, ""),
            (stem, "dist-info" | "egg-info" | "egg") => stem.split_once('-').unwrap_or((stem, "")),
            _ => return None,
        };
        // pip renames what it is replacing to `~orch`, and an interrupted run leaves that behind.
        if name.starts_with('~') {
            return None;
        }
        Some(Self {
            name: package_names::normalize(name),
            version: rest.split('-').next().unwrap_or_default().into(),
            path,
        })
    }

    pub fn folder_name(&self) -> String {
        paths::file_name(&self.path)
    }

    pub fn site_packages(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn is_egg_link(&self) -> bool {
        paths::has_extension(&self.path, "egg-link")
    }

    /// Whether it came from a path or a URL, and not from an index.
    pub fn is_direct(&self) -> bool {
        self.is_egg_link() || self.path.join("direct_url.json").exists()
    }

    /// A file of its metadata, if it has that one.
    pub fn read(&self, file: &str) -> Result<Option<String>> {
        Ok(files::read_if_present(&self.path.join(file))?)
    }

    /// Such as `pip` or `conda`; empty if it does not say.
    pub fn installer(&self) -> Result<String> {
        Ok(self.read("INSTALLER")?.unwrap_or_default().trim().into())
    }

    /// The conda package that has its metadata among its files.
    pub fn listed_by<'a>(&self, conda: &'a [CondaPackage]) -> Option<&'a CondaPackage> {
        let metadata = format!("site-packages/{}", self.folder_name());
        conda.iter().find(|package| package.files.iter().any(|file| file.contains(&metadata)))
    }

    /// Only pip marks that reliably.
    pub fn is_marked_as_requested(&self) -> bool {
        self.path.join("REQUESTED").exists() && self.installer().is_ok_and(|tool| tool == "pip")
    }

    /// The values of one header of its metadata, such as `Requires-Dist`.
    pub fn metadata(&self, header: &str) -> Result<Vec<String>> {
        let text = match self.read("METADATA")? {
            Some(text) => text,
            None => self.read("PKG-INFO")?.unwrap_or_default(),
        };
        let headers = text.lines().take_while(|line| !line.is_empty());
        Ok(headers.filter_map(|line| Some(line.strip_prefix(header)?.strip_prefix(':')?.trim().to_string())).collect())
    }

    pub fn direct_url(&self) -> Result<Option<DirectUrl>> {
        let text = self.read("direct_url.json")?.unwrap_or_default();
        let Ok(origin) = serde_json::from_str::<serde_json::Value>(&text) else { return Ok(None) };
        let url = origin["url"].as_str().and_then(|url| url.parse().ok());
        let text_of = |value: &serde_json::Value| value.as_str().map(String::from);
        Ok(url.map(|url| DirectUrl {
            url,
            commit: text_of(&origin["vcs_info"]["vcs"]).zip(text_of(&origin["vcs_info"]["commit_id"])),
            subdirectory: text_of(&origin["subdirectory"]),
            is_editable: origin["dir_info"]["editable"] == true,
        }))
    }

    /// The source tree that it points at, if it is installed as editable.
    pub fn editable_tree(&self) -> Result<Option<PathBuf>> {
        if self.is_egg_link() {
            return Ok(files::read_if_present(&self.path)?.unwrap_or_default().lines().next().map(PathBuf::from));
        }
        Ok(self.direct_url()?.filter(|origin| origin.is_editable).and_then(|origin| origin.url.to_file_path().ok()))
    }

    /// Its files, with absolute paths; none where its installer kept no list.
    pub fn recorded_files(&self) -> Result<Vec<RecordedFile>> {
        if let Some(list) = self.read("installed-files.txt")? {
            let file = |line| RecordedFile { path: paths::normalize(&self.path.join(line)), size: None, sha256: None };
            return Ok(list.lines().map(file).collect());
        }
        let record = self.read("RECORD")?.unwrap_or_default();
        let rows =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(record.as_bytes()).into_records();
        let file = |row: csv::StringRecord| {
            let path = row.get(0).filter(|path| !path.is_empty() && !path.ends_with('/'))?;
            let hash = row.get(1).and_then(|hash| URL_SAFE_NO_PAD.decode(hash.strip_prefix("sha256=")?).ok());
            Some(RecordedFile {
                path: paths::normalize(&self.site_packages().join(path)),
                size: row.get(2).and_then(|size| size.parse().ok()),
                sha256: hash.map(hex::encode),
            })
        };
        Ok(rows.flatten().filter_map(file).collect())
    }
}

/// A record in `conda-meta`, read leniently: conda, mamba and rattler all write them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct CondaPackage {
    pub name: String,
    pub version: Version,
    pub build: String,
    pub channel: Option<String>,
    pub depends: Vec<String>,
    /// Relative to the prefix.
    pub files: Vec<String>,
}

/// Whether this heading in `entry_points.txt` starts a group of commands.
pub fn is_script_group(heading: &str) -> bool {
    matches!(heading, "[console_scripts]" | "[gui_scripts]")
}

pub fn conda_records(prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut records = files::entries(&prefix.join("conda-meta"))?;
    records.retain(|path| paths::has_extension(path, "json"));
    Ok(records)
}

/// The names that were typed for conda, as its history has them.
pub fn typed_in_history(prefix: &Path) -> Result<Vec<String>> {
    let history = files::read_if_present(&prefix.join("conda-meta/history"))?.unwrap_or_default();
    let mut typed = Vec::new();
    for request in regex!(r"(?m)^# (update|install|create|remove) specs:(.*)").captures_iter(&history) {
        let specs = if request[2].contains('[') {
            request[2].split(['\'', '"']).skip(1).step_by(2).collect()
        } else {
            Vec::from_iter(request[2].split(','))
        };
        let names: Vec<_> = specs.into_iter().map(package_names::leading_name).collect();
        typed.retain(|name| !names.contains(name));
        if &request[1] != "remove" {
            typed.extend(names);
        }
    }
    Ok(typed)
}

/// The names of those that no other needs.
pub fn unrequired(packages: &[CondaPackage]) -> Vec<String> {
    let required: HashSet<_> =
        packages.iter().flat_map(|package| &package.depends).map(|line| package_names::leading_name(line)).collect();
    packages.iter().map(|package| package.name.clone()).filter(|name| !required.contains(name)).collect()
}

/// The names that these require, their extras aside.
pub fn required_by<'a>(distributions: impl Iterator<Item = &'a Distribution>) -> HashSet<String> {
    let requirements = distributions.flat_map(|found| found.metadata("Requires-Dist").unwrap_or_default());
    requirements
        .filter(|line| !line.contains("extra =="))
        .map(|line| package_names::normalize(&package_names::leading_name(&line)))
        .collect()
}

/// A JSON file there that is no package's record is left out.
pub fn conda_packages(prefix: &Path) -> Result<Vec<CondaPackage>> {
    let read = |path: &PathBuf| {
        Ok(files::if_present(fs_err::read(path))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    };
    let packages: Result<Vec<Option<_>>> = conda_records(prefix)?.par_iter().map(read).collect();
    Ok(packages?.into_iter().flatten().collect())
}
