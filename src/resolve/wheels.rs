//! Picks a framework's wheels from an index page, with no resolver involved.

use url::Url;

use crate::{
    catalog::WheelPin,
    context::Context,
    error::{Error, Result},
    lock::{Location, PypiPackage},
    net::{self, IndexFile},
    packages::wheel_name::{WheelName, WheelTarget},
    settings::Sources,
};

#[derive(Debug, Clone)]
pub struct Picked {
    pub pin: WheelPin,
    pub version: String,
    pub file: IndexFile,
    /// As the lock names its source.
    pub index: String,
}

impl Picked {
    pub fn package(&self) -> PypiPackage {
        PypiPackage {
            name: self.pin.name.clone(),
            version: Some(self.version.clone()),
            location: Location::Archive(self.file.url.clone()),
            sha256: self.file.sha256.clone(),
            size: None,
            index: Some(self.index.clone()),
            editable: false,
        }
    }
}

/// Where the PyTorch wheel index is on this machine. Learning the default costs a download, hence the closure.
pub fn torch_index(sources: &Sources, default: impl FnOnce() -> Result<Url>) -> Result<Url> {
    sources.torch_mirror()?.cloned().map_or_else(default, Ok)
}

pub fn pick(
    context: &Context,
    sources: &Sources,
    pin: &WheelPin,
    target: &WheelTarget,
    default_index: impl FnOnce() -> Result<Url>,
) -> Result<Picked> {
    let (source, folder) = match &pin.index {
        Some(folder) => (
            format!("the PyTorch wheel index ({folder})"),
            torch_index(sources, default_index)?.join(&format!("{folder}/")),
        ),
        None => ("PyPI".into(), Ok(sources.pypi().clone())),
    };
    let page = folder
        .and_then(|folder| folder.join(&format!("{}/", pin.name)))
        .map_err(|error| Error::caused_by("invalid-setting", &error))?;
    let listed = context.block_on(net::list_files(context, &page, &source))?;
    let tag = pin.index.as_deref().and_then(|folder| folder.rsplit('/').next());
    let rank = |file: &IndexFile| {
        let name = WheelName::parse(&file.name)?;
        let (public, local) =
            name.version.split_once('+').map_or((name.version, None), |(public, local)| (public, Some(local)));
        let is_release =
            public == pin.version || public.strip_prefix(&pin.version).is_some_and(|rest| rest.starts_with(".post"));
        // Some folders also hold `+cpu` wheels, and ones for other CUDA versions.
        (is_release && (local.is_none() || local == tag)).then_some((
            local.is_some(),
            public.to_string(),
            name.fit(target)?,
            name.version.to_string(),
        ))
    };
    let best = listed.iter().filter_map(|file| Some((rank(file)?, file))).max_by(|a, b| a.0.cmp(&b.0));
    let ((.., version), file) = best.ok_or_else(|| {
        Error::failed(
            "unsolvable",
            format!(
                "{source} has no wheel of {} {} for Python {} on {}",
                pin.name,
                pin.version,
                target.python.series(),
                target.platform
            ),
        )
        .hint("choose another Python version")
    })?;
    Ok(Picked {
        pin: pin.clone(),
        version,
        file: file.clone(),
        index: pin.index.as_ref().map_or("pypi".into(), |folder| format!("torch/{folder}")),
    })
}
