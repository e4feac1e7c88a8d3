//! Picks a framework's wheels from an index page, with no resolver involved.

use pep440_rs::VersionSpecifiers;
use url::Url;

use crate::{
    model::{
        error::Result,
        errors::conflict::Conflict,
        pip_input::PipInput,
        pypi_package::{IndexKind, Location, PypiPackage},
        target::Target,
        template::WheelPin,
        version::Version,
        wheel_name::{WheelFit, WheelName},
    },
    sources::{
        context::Context,
        net::index_page::{self, IndexFile},
        settings::addresses::Sources,
    },
};

/// The Python and the machine that a wheel has to suit.
#[derive(Debug, Clone)]
pub struct WheelTarget {
    pub python: Version,
    pub machine: Target,
}

impl WheelTarget {
    pub fn fit(&self, wheel: &WheelName) -> Option<WheelFit> {
        wheel.fit(&self.python, &self.machine)
    }
}

#[derive(Debug, Clone)]
pub struct PickedWheel {
    pub name: String,
    /// What it was asked for as, such as 1.12.1.
    pub release: Version,
    /// The wheel's own, such as 1.12.1+cu113.
    pub version: String,
    pub file: IndexFile,
    /// Absent for the index that the user names.
    pub index: Option<IndexKind>,
}

impl PickedWheel {
    pub fn package(&self) -> PypiPackage {
        let package =
            PypiPackage::new(&self.name, Some(self.version.clone()), Location::Archive(self.file.url.clone()));
        PypiPackage { sha256: self.file.sha256.clone(), index: self.index.clone(), ..package }
    }
}

/// The wheels of a project among these files that are allowed and run on the target: one for each version, newest first.
pub fn suiting(
    listed: Vec<IndexFile>,
    name: &str,
    versions: &VersionSpecifiers,
    target: &WheelTarget,
    index: &IndexKind,
) -> Vec<PickedWheel> {
    let rank = |file: &IndexFile| {
        let (_, version) = file.release().filter(|(project, version)| project == name && versions.contains(version))?;
        Some((version, target.fit(&WheelName::parse(&file.name)?)?))
    };
    let mut ranked: Vec<_> = listed.into_iter().filter_map(|file| Some((rank(&file)?, file))).collect();
    ranked.sort_by(|(a, _), (b, _)| b.cmp(a));
    ranked.dedup_by(|((a, _), _), ((b, _), _)| a == b);
    let picked = |((version, _), file): ((pep440_rs::Version, _), _)| PickedWheel {
        name: name.into(),
        release: Version::of(&version),
        version: version.to_string(),
        file,
        index: Some(index.clone()),
    };
    ranked.into_iter().map(picked).collect()
}

/// A project's files in one folder of the PyTorch wheel index, less the builds for other folders that lie there too.
///
/// `default_index` gives that index where no mirror is set. It is a closure since that costs a download.
pub fn on_torch_index(
    context: &Context,
    sources: &Sources,
    folder: &str,
    project: &str,
    default_index: impl FnOnce() -> Result<Url>,
) -> Result<Vec<IndexFile>> {
    let root = sources.torch_mirror()?.cloned().map_or_else(default_index, Ok)?;
    let index = index_page::of_project(&root, folder)?;
    let mut listed = context.block_on(index_page::list_in_index(context, &index, project, &title(Some(folder))))?;
    let tag = folder.rsplit('/').next();
    let local_part = |file: &IndexFile| Some(WheelName::parse(&file.name)?.version.split_once('+')?.1.to_string());
    listed.retain(|file| local_part(file).is_none_or(|local| Some(local.as_str()) == tag));
    Ok(listed)
}

fn title(folder: Option<&str>) -> String {
    folder.map_or("PyPI".into(), |folder| format!("the PyTorch wheel index ({folder})"))
}

pub fn pick(
    context: &Context,
    sources: &Sources,
    pin: &WheelPin,
    target: &WheelTarget,
    default_index: impl FnOnce() -> Result<Url>,
) -> Result<PickedWheel> {
    let title = title(pin.index.as_deref());
    let (listed, index) = match &pin.index {
        Some(folder) => {
            (on_torch_index(context, sources, folder, &pin.name, default_index)?, IndexKind::Torch(folder.clone()))
        }
        None => (context.block_on(index_page::list_on_pypi(context, &pin.name))?, IndexKind::Pypi),
    };
    let picked = best(&listed, pin, target).ok_or_else(|| Conflict::NoWheel {
        index: title.clone(),
        name: pin.name.clone(),
        version: pin.version.clone(),
        python: target.python.series(),
        platform: target.machine.platform,
    })?;
    tracing::info!("{title} has {}", picked.file.name);
    Ok(PickedWheel { index: Some(index), ..picked })
}

/// A wheel of PyPI's, from the index that the user names in its place, if that has it.
pub fn pick_on_own_index(
    context: &Context,
    pip: &PipInput,
    pin: &WheelPin,
    target: &WheelTarget,
) -> Option<PickedWheel> {
    let index = index_page::named(context, pip.index.as_ref().filter(|_| pin.index.is_none())?)?;
    best(&context.block_on(index_page::list_in_index(context, &index, &pin.name, "the index")).ok()?, pin, target)
}

fn best<'a>(listed: &'a [IndexFile], pin: &WheelPin, target: &WheelTarget) -> Option<PickedWheel> {
    let tag = pin.index.as_deref().and_then(|folder| folder.rsplit('/').next());
    let ranked = |file: &'a IndexFile| {
        let wheel = WheelName::parse(&file.name)?;
        let (public, local) =
            wheel.version.split_once('+').map_or((wheel.version, None), |(public, local)| (public, Some(local)));
        let is_release =
            public.strip_prefix(pin.version.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(".post"));
        // Some folders also hold `+cpu` wheels, and ones for other CUDA versions.
        let is_build = local.is_none() || local == tag;
        let rank = (local.is_some(), public, target.fit(&wheel)?);
        (is_release && is_build).then_some((rank, wheel.version, file))
    };
    let (_, version, file) = listed.iter().filter_map(ranked).max_by_key(|(rank, ..)| *rank)?;
    Some(PickedWheel {
        name: pin.name.clone(),
        release: pin.version.clone(),
        version: version.into(),
        file: file.clone(),
        index: None,
    })
}

#[cfg(test)]
mod tests {
    use rattler_conda_types::Subdir;

    use super::*;
    use crate::model::target::{self, Accelerator};

    fn best_of(version: &str, index: Option<&str>, names: &[&str]) -> Option<String> {
        let listed: Vec<_> = names
            .iter()
            .map(|name| IndexFile::at(format!("http://localhost/torch-{name}.whl").parse().unwrap()))
            .collect();
        let pin = WheelPin {
            name: "torch".into(),
            version: Version::of(version),
            index: index.map(String::from),
            companion: false,
        };
        let machine =
            Target { platform: Subdir::Linux64, accelerator: Accelerator::AnyCuda, glibc: target::oldest_glibc() };
        best(&listed, &pin, &WheelTarget { python: Version::of("3.8"), machine }).map(|wheel| wheel.version)
    }

    #[test]
    fn the_wheel_is_of_the_release_the_cuda_and_the_python() {
        let folder = [
            "1.12.1+cpu-cp38-cp38-linux_x86_64",
            "1.12.1+cu113-cp38-cp38-linux_x86_64",
            "1.12.1-cp38-cp38-linux_x86_64",
            "1.12.10-cp38-cp38-linux_x86_64",
        ];
        assert_eq!(best_of("1.12.1", Some("cu113"), &folder).unwrap(), "1.12.1+cu113");
        assert_eq!(best_of("1.12.1", None, &folder).unwrap(), "1.12.1");
        assert_eq!(
            best_of("1.0.1", None, &["1.0.1-cp38-cp38-linux_x86_64", "1.0.1.post2-cp38-cp38-linux_x86_64"]).unwrap(),
            "1.0.1.post2"
        );
        assert_eq!(
            best_of("2.7.0", None, &["2.7.0-cp39-cp39-linux_x86_64", "2.7.0-cp38-cp38-manylinux_2_28_x86_64"]),
            None
        );
    }
}
