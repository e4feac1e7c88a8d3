//! The sites where the makers of torch extensions publish prebuilt wheels.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

use crate::{
    catalog::embedded,
    model::{channel, cuda::CudaVersion, version::Version},
    util::{redact, text},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Maker {
    pub maker: String,
    pub base: Url,
    pub packages: Vec<String>,
    /// Pages that list wheels, tried in order.
    #[serde(default)]
    pub pages: Vec<String>,
    /// The wheels' own addresses, for a site with no such page.
    #[serde(default)]
    pub files: Vec<String>,
    /// For each major version of CUDA, the further names of a build that serves all of it.
    #[serde(default)]
    tags: BTreeMap<u32, Vec<String>>,
    /// From this release on, its wheels do not load into a torch with the old C++ ABI.
    pub old_abi_before: Option<Version>,
}

pub struct Makers(Vec<Maker>);

impl Maker {
    /// What may follow `cu` in the name of a wheel for this CUDA.
    pub fn cuda_tags(&self, cuda: CudaVersion) -> Vec<String> {
        let further = self.tags.get(&cuda.major()).into_iter().flatten().cloned();
        text::unique([cuda.compact(), cuda.major().to_string()].into_iter().chain(further))
    }
    /// A mirror holds each site in a folder named after its maker.
    fn folder_on(&self, mirror: &Url) -> String {
        format!("{mirror}{}/", self.maker)
    }
}

impl Makers {
    pub fn built_in() -> Self {
        Self(embedded::yaml(include_str!("../../data/prebuilt.yaml")))
    }

    pub fn of_package(&self, name: &str) -> Option<&Maker> {
        self.0.iter().find(|maker| maker.packages.iter().any(|package| package == name))
    }

    pub fn on_mirror(&self, url: &Url, mirror: Option<&Url>) -> Url {
        let moved = |maker: &Maker| channel::rebase(url, maker.base.as_str(), &maker.folder_on(mirror?));
        self.0.iter().find_map(moved).unwrap_or_else(|| url.clone())
    }

    /// The reverse of `on_mirror`, for a URL without credentials.
    pub fn canonical(&self, url: &Url, mirror: Option<&Url>) -> Url {
        let moved = |maker: &Maker| channel::rebase(url, &maker.folder_on(&redact::url(mirror?)), maker.base.as_str());
        self.0.iter().find_map(moved).unwrap_or_else(|| url.clone())
    }
}
