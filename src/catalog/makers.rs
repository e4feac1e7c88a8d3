//! The sites where the makers of torch extensions publish prebuilt wheels.

use std::sync::LazyLock;

use serde::Deserialize;
use url::Url;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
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
}

pub fn all() -> &'static [Maker] {
    static MAKERS: LazyLock<Vec<Maker>> = LazyLock::new(|| {
        serde_yaml::from_str(include_str!("../../data/prebuilt.yaml")).expect("the embedded table is valid")
    });
    &MAKERS
}

fn moved(url: &Url, bases: impl Fn(&Maker) -> (String, String)) -> Url {
    let found = all()
        .iter()
        .map(bases)
        .find_map(|(from, to)| format!("{to}{}", url.as_str().strip_prefix(&from)?).parse().ok());
    found.unwrap_or_else(|| url.clone())
}

/// A mirror holds each site in a folder named after its maker.
pub fn on_mirror(url: &Url, mirror: Option<&Url>) -> Url {
    mirror
        .map_or(url.clone(), |mirror| moved(url, |maker| (maker.base.to_string(), format!("{mirror}{}/", maker.maker))))
}

pub fn canonical(url: &Url, mirror: Option<&Url>) -> Url {
    mirror.map_or(url.clone(), |mirror| {
        moved(url, |maker| (format!("{}{}/", crate::support::redact::url(mirror), maker.maker), maker.base.to_string()))
    })
}
