//! A project's releases on an index, and the Pythons that each has wheels for.

use std::collections::BTreeMap;

use futures::StreamExt;
use jiff::Timestamp;
use pep440_rs::VersionSpecifiers;
use rattler_conda_types::Subdir;
use url::Url;

use crate::{
    model::{
        error::Result,
        pip_input::PipInput,
        target::{self, Accelerator, Target},
        version::Version,
        wheel_name::WheelName,
    },
    sources::{
        context::Context,
        net::index_page::{self, IndexFile},
    },
};

#[derive(Debug, Clone)]
pub struct Release {
    pub version: pep440_rs::Version,
    files: Vec<IndexFile>,
}

/// The oldest first.
pub fn among(files: Vec<IndexFile>) -> Vec<Release> {
    let mut by_version = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if let Some((_, version)) = file.release() {
            by_version.entry(version.without_local()).or_default().push(file);
        }
    }
    by_version.into_iter().map(|(version, files)| Release { version, files }).collect()
}

/// For each project, on the indexes that `pip` searches; `None` where one of them gives no answer.
pub fn on_indexes(context: &Context, pip: &PipInput, projects: &[&str]) -> Result<Vec<Option<Vec<Release>>>> {
    let indexes = &indexes_of(context, pip)?;
    let lookups = futures::stream::iter(projects).map(|name| async move {
        let mut files = Vec::new();
        for index in indexes {
            match index_page::list_files(context, &index_page::of_project(index, name).ok()?, "the index").await {
                Ok(listed) => files.extend(listed),
                Err(error) if error.is_source_missing() => {}
                Err(_) => return None,
            }
        }
        Some(among(files))
    });
    context.block_on(async { Ok(lookups.buffered(8).collect().await) })
}

/// Empty where the lookup fails.
pub fn of_project(context: &Context, pip: &PipInput, project: &str) -> Result<Vec<Release>> {
    Ok(on_indexes(context, pip, &[project])?.remove(0).unwrap_or_default())
}

fn indexes_of(context: &Context, pip: &PipInput) -> Result<Vec<Url>> {
    let pip = pip.clone().without_torch_index();
    if pip.has_no_index() {
        return Ok(Vec::new());
    }
    let named = pip.index.iter().chain(&pip.extra_indexes).filter_map(|text| index_page::named(context, text));
    let pypi = context.sources()?.pypi().clone();
    Ok(named.chain(pip.index.is_none().then_some(pypi)).collect())
}

/// The release of each name and version, where an index has it.
pub fn pinned(context: &Context, pip: &PipInput, pins: &[(String, Version)]) -> Result<Vec<Option<Release>>> {
    let projects = on_indexes(context, pip, &pins.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
    let pinned = |((_, pin), releases): (&(String, Version), Option<Vec<Release>>)| {
        releases?.into_iter().find(|release| pin.public().parse().as_ref() == Ok(&release.version))
    };
    Ok(pins.iter().zip(projects).map(pinned).collect())
}

impl Release {
    /// Whether a resolver takes it without being told to.
    pub fn is_regular(&self) -> bool {
        !self.version.any_prerelease() && !self.files.iter().all(|file| file.is_yanked)
    }

    pub fn uploaded(&self) -> Option<Timestamp> {
        self.files.iter().filter_map(|file| file.uploaded).min()
    }

    pub fn has_wheels(&self) -> bool {
        self.files.iter().any(|file| WheelName::parse(&file.name).is_some())
    }

    pub fn has_wheel_for(&self, python: &Version, platform: Subdir) -> bool {
        let target = Target { platform, accelerator: Accelerator::AnyCuda, glibc: target::usual_glibc() };
        let newest_patch = pep440_rs::Version::new([python.major(), python.minor(), 99].map(u64::from));
        self.files.iter().any(|file| {
            let range = file.requires_python.as_ref().and_then(|range| range.parse::<VersionSpecifiers>().ok());
            range.is_none_or(|range| range.contains(&newest_patch))
                && WheelName::parse(&file.name).is_some_and(|name| name.fit(python, &target).is_some())
        })
    }
}
