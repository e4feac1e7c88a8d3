//! Which releases have a wheel on PyPI, and for which Pythons.

use futures::StreamExt;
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

/// The wheels of each release, given by name and version; none where the lookup fails.
pub fn of_releases(context: &Context, releases: &[(String, Version)]) -> Result<Vec<Vec<IndexFile>>> {
    context.sources()?;
    let lookups = futures::stream::iter(releases).map(|(name, version)| async move {
        let Ok(version) = version.as_str().parse::<pep440_rs::Version>() else { return Vec::new() };
        let mut listed = index_page::list_on_pypi(context, name).await.unwrap_or_default();
        listed.retain(|file| {
            WheelName::parse(&file.name).is_some_and(|wheel| wheel.version.parse().as_ref() == Ok(&version))
        });
        listed
    });
    context.block_on(async { Ok(lookups.buffered(8).collect().await) })
}

pub fn any_suits(wheels: &[IndexFile], python: &Version, platform: Subdir) -> bool {
    let target = Target { platform, accelerator: Accelerator::AnyCuda, glibc: target::usual_glibc() };
    let newest_patch = pep440_rs::Version::new([python.major(), python.minor(), 99].map(u64::from));
    wheels.iter().any(|wheel| {
        let range = wheel.requires_python.as_ref().and_then(|range| range.parse::<VersionSpecifiers>().ok());
        range.is_none_or(|range| range.contains(&newest_patch))
            && WheelName::parse(&wheel.name).is_some_and(|name| name.fit(python, &target).is_some())
    })
}
