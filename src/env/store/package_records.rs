//! The files of a generation's locked packages, as the packages' own records list them.

use std::path::{Path, PathBuf};

use rattler_conda_types::PackageRecord;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::{
    discover::installed::{self, Distribution},
    env::store::generation::Generation,
    model::{error::Result, package_names},
    util::files,
};

#[derive(Deserialize)]
struct CondaRecord {
    paths_data: CondaFiles,
}

#[derive(Deserialize)]
struct CondaFiles {
    paths: Vec<CondaFile>,
}

#[derive(Deserialize)]
struct CondaFile {
    #[serde(rename = "_path")]
    path: PathBuf,
    path_type: String,
    sha256: Option<String>,
    sha256_in_prefix: Option<String>,
}

/// By path, relative to the prefix. A hash is empty where no record has one, or two packages disagree.
pub fn hashes(generation: &Generation) -> Result<FxHashMap<PathBuf, String>> {
    let prefix = generation.prefix();
    let is_ours = |wheel: &&Distribution| {
        generation.record.distributions.contains(&wheel.folder_name())
            && wheel.installer().is_ok_and(|installer| installer == "cuenv" || installer == "uv")
    };
    let records = installed::conda_records(&prefix)?;
    let wheels = generation.distributions()?;
    let of_wheels = wheels.par_iter().filter(is_ours).map(|wheel| of_wheel(wheel, &prefix));
    let lists: Vec<_> = records.par_iter().map(|path| Ok(of_conda(path))).chain(of_wheels).collect::<Result<_>>()?;
    let mut hashes = FxHashMap::<_, String>::default();
    hashes.reserve(lists.iter().map(Vec::len).sum());
    for (path, hash) in lists.into_iter().flatten() {
        let hash = hash.unwrap_or_default();
        let known = hashes.entry(path).or_insert_with(|| hash.clone());
        if *known != hash {
            known.clear();
        }
    }
    Ok(hashes)
}

fn of_wheel(wheel: &Distribution, prefix: &Path) -> Result<Vec<(PathBuf, Option<String>)>> {
    let recorded = wheel.recorded_files()?.into_iter().map(|file| (file.path, file.sha256));
    let metadata = files::files_under(&wheel.path)?.into_iter().map(|path| (path, None));
    let listed = metadata.chain(recorded).collect::<FxHashMap<_, _>>().into_iter();
    Ok(listed.filter_map(|(path, hash)| Some((path.strip_prefix(prefix).ok()?.into(), hash))).collect())
}

/// A record that is damaged tells nothing, and its files are then hashed, or taken for the user's.
fn of_conda(record: &Path) -> Vec<(PathBuf, Option<String>)> {
    let record = std::fs::read(record).ok().and_then(|bytes| serde_json::from_slice::<CondaRecord>(&bytes).ok());
    let files = record.into_iter().flat_map(|record| record.paths_data.paths);
    let hashed =
        |file: CondaFile| (file.path, file.sha256_in_prefix.or(file.sha256).filter(|_| file.path_type != "softlink"));
    files.filter(|file| file.path_type != "directory").map(hashed).collect()
}

/// Relative to the prefix; none if it is not there.
pub fn files_of_conda(prefix: &Path, package: &PackageRecord) -> Vec<PathBuf> {
    let name = format!("{}-{}-{}.json", package.name.as_normalized(), package.version, package.build);
    of_conda(&prefix.join("conda-meta").join(name)).into_iter().map(|(file, _)| file).collect()
}

/// The files of one package, relative to the prefix; none if it is not there. `name` is conda's or PyPI's.
pub fn files_of(generation: &Generation, name: &str) -> Result<Vec<PathBuf>> {
    let prefix = generation.prefix();
    let distribution = generation.distributions()?.into_iter().find(|found| found.name == name);
    let metadata = distribution.as_ref().and_then(|found| found.path.strip_prefix(&prefix).ok());
    let is_it = |package: &installed::CondaPackage| match metadata {
        Some(metadata) => package.files.iter().any(|file| Path::new(file).starts_with(metadata)),
        None => package_names::normalize(&package.name) == name,
    };
    if let Some(package) = installed::conda_packages(&prefix)?.into_iter().find(is_it) {
        return Ok(package.files.into_iter().map(PathBuf::from).collect());
    }
    let recorded = distribution.map(|found| found.recorded_files()).transpose()?.unwrap_or_default();
    Ok(recorded.iter().filter_map(|file| Some(file.path.strip_prefix(&prefix).ok()?.into())).collect())
}
