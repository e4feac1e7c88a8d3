//! Prebuilt before compiled: finds a maker's wheel for this torch, CUDA, C++ ABI and Python.

use std::collections::BTreeSet;

use pep440_rs::VersionSpecifiers;
use url::Url;

use crate::{
    catalog::makers::Maker,
    model::{
        cuda::CudaVersion,
        error::{Error, Result},
        package_names,
        pypi_package::IndexKind,
        version::Version,
        wheel_name::WheelName,
    },
    resolve::wheel_choice::{PickedWheel, WheelTarget},
    sources::{
        context::Context,
        net::index_page::{self, IndexFile},
        settings::addresses::Sources,
    },
    util::error::SystemError,
};

/// How far back to look on a site that has no listing.
const RELEASES_TRIED: usize = 4;

pub struct Finder<'a> {
    pub context: &'a Context,
    pub sources: &'a Sources,
    /// An official build, which is what makers compile against.
    pub torch: Version,
    pub cuda: CudaVersion,
    pub target: &'a WheelTarget,
}

pub enum Prebuilt {
    Found(Box<PickedWheel>),
    /// Why the maker has none.
    Unavailable(String),
}

impl Finder<'_> {
    pub fn find(&self, maker: &Maker, name: &str, versions: &VersionSpecifiers) -> Result<Prebuilt> {
        match self.search(maker, name, versions) {
            Ok(Some(wheel)) => Ok(Prebuilt::Found(wheel.into())),
            Ok(None) => {
                let python = self.target.python.series();
                Ok(Prebuilt::Unavailable(format!(
                    "its maker has no wheel for torch {}, CUDA {} and Python {python}",
                    self.torch, self.cuda
                )))
            }
            Err(error) if error.allows_another_route() => Ok(Prebuilt::Unavailable(error.to_string())),
            Err(error) => Err(error),
        }
    }

    fn search(&self, maker: &Maker, name: &str, versions: &VersionSpecifiers) -> Result<Option<PickedWheel>> {
        let context = self.context;
        let site = format!("the wheel site of {}", maker.maker);
        let mirror = self.sources.prebuilt_mirror()?;
        let address = |pattern: &str, version: &str| {
            let url = maker
                .base
                .join(&self.filled_in(pattern, name, version))
                .map_err(|error| SystemError::Internal(error.to_string()))?;
            Ok::<_, Error>(context.catalog.makers.on_mirror(&url, mirror))
        };

        for page in &maker.pages {
            let listed = match context.block_on(index_page::list_files(context, &address(page, "")?, &site)) {
                Err(error) if error.is_source_missing() => continue,
                listed => listed?,
            };
            if let Some(wheel) = self.best(listed, name, versions, mirror) {
                return Ok(Some(wheel));
            }
        }
        if maker.files.is_empty() {
            return Ok(None);
        }
        for version in self.releases(name, versions)? {
            for file in &maker.files {
                let url = address(file, &version.to_string())?;
                if context.block_on(index_page::exists(context, &url, &site))? {
                    return Ok(self.best(vec![IndexFile::at(url)], name, versions, mirror));
                }
            }
        }
        Ok(None)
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
            .replace("{major}", &self.cuda.major().to_string())
            .replace("{abi}", if self.has_cxx11_abi() { "TRUE" } else { "FALSE" })
            .replace("{python}", &python)
            .replace("{python_abi}", &python_abi)
    }

    fn best(
        &self,
        listed: Vec<IndexFile>,
        name: &str,
        versions: &VersionSpecifiers,
        mirror: Option<&Url>,
    ) -> Option<PickedWheel> {
        let rank = |file: &IndexFile| {
            let wheel = WheelName::parse(&file.name).filter(|wheel| package_names::normalize(wheel.project) == name)?;
            let version =
                wheel.version.parse::<pep440_rs::Version>().ok().filter(|version| versions.contains(version))?;
            Some((version, self.target.fit(&wheel)?))
        };
        let ((version, _), mut file) =
            listed.into_iter().filter_map(|file| Some((rank(&file)?, file))).max_by(|a, b| a.0.cmp(&b.0))?;
        file.url = self.context.catalog.makers.on_mirror(&file.url, mirror);
        Some(PickedWheel {
            name: name.into(),
            release: Version::of(&version),
            version: version.to_string(),
            file,
            index: IndexKind::Prebuilt,
        })
    }

    /// The newest allowed releases, as PyPI lists their source archives.
    fn releases(&self, name: &str, versions: &VersionSpecifiers) -> Result<Vec<pep440_rs::Version>> {
        let listed = self.context.block_on(index_page::list_on_pypi(self.context, name))?;
        let version = |file: &IndexFile| file.name.strip_suffix(".tar.gz")?.rsplit_once('-')?.1.parse().ok();
        let all: BTreeSet<pep440_rs::Version> = listed.iter().filter_map(version).collect();
        Ok(all.into_iter().rev().filter(|version| versions.contains(version)).take(RELEASES_TRIED).collect())
    }
}
