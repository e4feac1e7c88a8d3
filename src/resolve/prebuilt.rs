//! Prebuilt before compiled: finds a maker's wheel for this torch, CUDA, C++ ABI and Python.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use pep440_rs::VersionSpecifiers;

use crate::{
    catalog::makers::Maker,
    model::{
        cuda::CudaVersion,
        error::{Error, Result},
        pypi_package::IndexKind,
        version::Version,
    },
    resolve::wheel_choice::{self, PickedWheel, WheelTarget},
    sources::{
        context::Context,
        net::index_page::{self, IndexFile},
        settings::addresses::Sources,
    },
    util::{error::SystemError, text},
};

/// How far back to look on a site that has no listing.
const RELEASES_TRIED: usize = 24;

pub struct Finder<'a> {
    pub context: &'a Context,
    pub sources: &'a Sources,
    /// An official build, which is what makers compile against.
    pub torch: Version,
    pub cuda: CudaVersion,
    pub target: &'a WheelTarget,
}

impl Finder<'_> {
    /// The newest first. On a site with no listing there is one: of the `likely` release, else of the newest that has one.
    pub fn wheels(
        &self,
        maker: &Maker,
        name: &str,
        versions: &VersionSpecifiers,
        likely: Option<&pep440_rs::Version>,
    ) -> Result<Vec<PickedWheel>> {
        let context = self.context;
        let site = format!("the wheel site of {}", maker.maker);
        let mirror = self.sources.prebuilt_mirror()?;
        let address = |relative: String| {
            let url = maker.base.join(&relative).map_err(|error| SystemError::Internal(error.to_string()))?;
            Ok::<_, Error>(context.catalog.makers.on_mirror(&url, mirror))
        };
        let suiting = |mut listed: Vec<IndexFile>| {
            for file in &mut listed {
                file.url = context.catalog.makers.on_mirror(&file.url, mirror);
            }
            wheel_choice::suiting(listed, name, versions, self.target, &IndexKind::Prebuilt)
        };

        for page in &maker.pages {
            let url = address(self.filled_in(page, name, ""))?;
            let wheels = match context.block_on(index_page::list_files(context, &url, &site)) {
                Err(error) if error.is_source_missing() => continue,
                listed => suiting(listed?),
            };
            if !wheels.is_empty() {
                return Ok(wheels);
            }
        }
        if maker.files.is_empty() {
            return Ok(Vec::new());
        }
        for version in self.releases(maker, name, versions, likely)? {
            let patterns = maker.files.iter().map(|file| self.filled_in(file, name, &version.to_string()));
            let tags = maker.cuda_tags(self.cuda);
            let names: Vec<_> =
                patterns.flat_map(|pattern| tags.iter().map(move |tag| pattern.replace("{tag}", tag))).collect();
            let urls = names.into_iter().map(address).collect::<Result<Vec<_>>>()?;
            let answers =
                context.block_on(try_join_all(urls.iter().map(|url| index_page::exists(context, url, &site))))?;
            if let Some((url, _)) = urls.into_iter().zip(answers).find(|(_, exists)| *exists) {
                return Ok(suiting(vec![IndexFile::at(url)]));
            }
        }
        Ok(Vec::new())
    }

    fn has_cxx11_abi(&self) -> bool {
        let is_first_with_it = self.torch.series() == Version::of("2.6") && self.cuda == CudaVersion::new(12, 6);
        is_first_with_it || !self.torch.is_before(&[2, 7])
    }

    fn filled_in(&self, pattern: &str, name: &str, version: &str) -> String {
        let python = format!("cp{}", self.target.python.compact());
        let python_abi = if self.target.python.minor() < 8 { format!("{python}m") } else { python.clone() };
        pattern
            .replace("{name}", &name.replace('-', "_"))
            .replace("{version}", version)
            .replace("{torch}", self.torch.release().as_str())
            .replace("{series}", self.torch.series().as_str())
            .replace("{cuda}", &self.cuda.compact())
            .replace("{abi}", if self.has_cxx11_abi() { "TRUE" } else { "FALSE" })
            .replace("{python}", &python)
            .replace("{python_abi}", &python_abi)
    }

    /// The allowed releases as PyPI lists them, the newest first.
    fn releases(
        &self,
        maker: &Maker,
        name: &str,
        versions: &VersionSpecifiers,
        likely: Option<&pep440_rs::Version>,
    ) -> Result<Vec<pep440_rs::Version>> {
        let listed = self.context.block_on(index_page::list_on_pypi(self.context, name))?;
        let all: BTreeSet<_> = listed.iter().filter_map(|file| Some(file.release()?.1)).collect();
        let loads = |version: &pep440_rs::Version| {
            self.has_cxx11_abi() || maker.old_abi_before.as_ref().is_none_or(|end| Version::of(version) < *end)
        };
        let in_order = text::unique(likely.cloned().into_iter().chain(all.into_iter().rev()));
        Ok(in_order
            .into_iter()
            .filter(|version| versions.contains(version) && loads(version))
            .take(RELEASES_TRIED)
            .collect())
    }
}
