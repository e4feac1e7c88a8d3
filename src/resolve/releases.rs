//! A project's releases on an index, and the Pythons that each has wheels for.

use std::collections::BTreeMap;

use futures::StreamExt;
use jiff::Timestamp;
use pep440_rs::VersionSpecifiers;
use rattler_conda_types::Subdir;

use crate::{
    model::{
        error::Result,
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

/// For each project; none where the lookup fails.
pub fn on_pypi(context: &Context, projects: &[&str]) -> Result<Vec<Vec<Release>>> {
    context.sources()?;
    let lookups = futures::stream::iter(projects)
        .map(|name| async move { among(index_page::list_on_pypi(context, name).await.unwrap_or_default()) });
    context.block_on(async { Ok(lookups.buffered(8).collect().await) })
}

/// The release of each name and version, where PyPI has it.
pub fn pinned(context: &Context, pins: &[(String, Version)]) -> Result<Vec<Option<Release>>> {
    let projects = on_pypi(context, &pins.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
    let pinned = |((_, pin), releases): (&(String, Version), Vec<Release>)| {
        releases.into_iter().find(|release| pin.public().parse().as_ref() == Ok(&release.version))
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
