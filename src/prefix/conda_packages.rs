//! Links conda packages, with rattler.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, PoisonError},
};

use rattler::install::{InstallOptions, link_package_sync};
use rattler_conda_types::{PackageRecord, PrefixRecord, RepoDataRecord, Subdir, package::PathType, prefix::Prefix};
use rayon::prelude::*;

use crate::{
    model::{
        error::{Error, Result},
        errors::install::InstallError,
    },
    prefix::{
        containment::{self, Contents},
        layout::{self, Destination},
        linker::Linker,
    },
    sources::{archive::file_writer, cache::artifact::Artifact, settings::folders::Folders},
    util::{files, interrupt, os, paths, redact},
};

/// Links cached packages into an empty prefix. Returns a sample of their files.
pub fn link(
    folders: &Folders,
    records: &[RepoDataRecord],
    platform: Subdir,
    destination: Destination,
    linker: Linker,
) -> Result<Vec<String>> {
    let folder = destination.folder;
    let prefix = Prefix::create(folder)?;
    fs_err::create_dir_all(folder.join("conda-meta"))?;
    let options = InstallOptions {
        platform: Some(platform),
        target_prefix: Some(destination.final_path.into()),
        python_info: layout::python_info(records, platform),
        allow_hard_links: Some(linker.can_hardlink),
        allow_ref_links: Some(linker.can_reflink),
        allow_symbolic_links: cfg!(windows).then_some(false),
        ..Default::default()
    };
    let python = options.python_info.as_ref();
    if let Some(python) = python
        && !paths::stays_inside(&python.site_packages_path)
    {
        return Err(file_writer::escapes(python.site_packages_path.display()));
    }
    let read = |record: &RepoDataRecord| {
        Contents::read(record, Artifact::conda(record)?.entry(folders), destination.final_path, python)
    };
    let contents = records.par_iter().map(read).collect::<Result<Vec<_>>>()?;
    containment::require_no_way_out(folder, &contents)?;
    let sample_files = sample_files(&contents);

    let clobbers = Arc::default();
    let link_one = |(record, contents): (&RepoDataRecord, Contents)| {
        interrupt::check()?;
        let options =
            InstallOptions { paths_json: Some(contents.paths), index_json: Some(contents.index), ..options.clone() };
        let (paths, _) = link_package_sync(&contents.entry, &prefix, Arc::clone(&clobbers), options)
            .map_err(|error| Error::from_library(&error, InstallError::LinkFailed).at(&record.identifier))?;
        let linked = PrefixRecord::from_repodata_record(
            RepoDataRecord { url: redact::url(&record.url), ..record.clone() },
            paths,
        );
        write_record(folder, &linked)?;
        Ok(linked)
    };
    let linked = (records, contents).into_par_iter().map(link_one).collect::<Result<Vec<_>>>()?;

    // Where two packages own one file, the one later in dependency order wins, as in conda.
    let in_order = PackageRecord::sort_topologically(linked.iter().collect::<Vec<_>>());
    let mut clobbers = clobbers.lock().unwrap_or_else(PoisonError::into_inner);
    clobbers.unclobber(&in_order, folder).map_err(|error| Error::from_library(&error, InstallError::LinkFailed))?;
    Ok(sample_files)
}

fn write_record(prefix: &Path, record: &PrefixRecord) -> Result<()> {
    let mut json = Vec::new();
    record.write_to(&mut json, false)?;
    Ok(files::replace(&prefix.join("conda-meta").join(paths::file_name(record.file_name().as_ref())), json, false)?)
}

/// Spread evenly, and none that pip might uninstall.
fn sample_files(packages: &[Contents]) -> Vec<String> {
    const COUNT: usize = 24;
    let is_lasting = |path: &&PathBuf| {
        !path.starts_with(os::SCRIPTS) && !path.iter().any(|part| part == "site-packages" || part == "__pycache__")
    };
    let native =
        packages.iter().filter(|package| !package.index.noarch.is_python()).flat_map(|package| &package.paths.paths);
    let lasting: Vec<_> = native
        .filter(|file| file.path_type == PathType::HardLink)
        .map(|file| &file.relative_path)
        .filter(is_lasting)
        .collect();
    lasting.iter().step_by(lasting.len().div_ceil(COUNT).max(1)).map(|path| paths::with_slashes(path)).collect()
}
