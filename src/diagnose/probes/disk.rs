//! Takes the inventory of an environment. Nothing is run.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use indexmap::IndexSet;
use rayon::prelude::*;

use crate::{
    catalog::{libraries, lookup::Catalog},
    diagnose::{
        facts::{
            from_disk::{InstalledConda, InstalledDistribution, Inventory, LibraryFile, OwnedFile},
            from_python::Layout,
        },
        probes::{extension_files, framework_files, unreadable::Unreadable},
    },
    discover::installed::{self, CondaPackage, Distribution},
    model::{
        channel,
        error::Result,
        fix::{Installer, Owner},
        framework, package_names,
        version::Version,
    },
    prefix::layout,
    util::{
        binary::{fatbin, inspect, library_name},
        files, paths, text,
    },
};

/// `framework` is the one to look at, among the modules of `layout`.
pub fn inventory(prefix: &Path, layout: &Layout, framework: Option<&str>, catalog: &Catalog) -> Result<Inventory> {
    let folder = framework.and_then(|name| layout.modules.get(name));
    let sites = folder.and_then(|folder| folder.parent()).into_iter().chain(layout.sites.iter().map(PathBuf::as_path));
    let sites = text::unique(sites.map(paths::real));
    let conda = installed::conda_packages(prefix)?;
    let mut distributions = Vec::new();
    for site in &sites {
        distributions.extend(installed::distributions_in(site)?);
    }

    let unreadable = Unreadable::default();
    let mut inventory = Inventory {
        conda: conda.iter().map(summary_of).collect(),
        distributions: distributions.par_iter().map(|found| with_installer(found, &conda, &unreadable)).collect(),
        ..Inventory::default()
    };
    if let (Some(name), Some(folder)) = (framework, folder) {
        inventory.framework =
            Some(framework_files::describe(name, &paths::real(folder), &inventory, catalog, &unreadable));
    }
    inventory.recorded = recorded_libraries(&paths::real(prefix), &conda, &distributions, &inventory, &unreadable);
    let is_missing = |file: &&OwnedFile| {
        libraries::is_guarded(&paths::file_name(&file.path)) && !file.path.is_symlink() && !file.path.exists()
    };
    inventory.missing = inventory.recorded.iter().filter(is_missing).cloned().collect();
    inventory.emptied_wheels = unreadable.or_default(emptied_wheels(&distributions, &inventory.missing));
    read_libraries(&library_folders(prefix, &sites, &inventory)?, &mut inventory)?;
    read_gpu_code(&mut inventory);
    if cfg!(windows) {
        inventory.longest_path = unreadable.or_default(longest_path(prefix, &conda, &distributions));
    }
    inventory.extensions = extension_files::find(&inventory, &distributions, &unreadable);
    inventory.unreadable = unreadable.into_errors();
    Ok(inventory)
}

fn summary_of(package: &CondaPackage) -> InstalledConda {
    let is_from_conda_forge =
        package.channel.as_deref().is_some_and(|url| url.split('/').any(|part| part == channel::CONDA_FORGE));
    InstalledConda {
        name: package.name.clone(),
        version: package.version.clone(),
        build: package.build.clone(),
        is_from_conda_forge,
    }
}

fn with_installer(found: &Distribution, conda: &[CondaPackage], unreadable: &Unreadable) -> InstalledDistribution {
    let folder = format!("site-packages/{}", found.folder_name());
    // pip can put the same version in the same folder; it then adds files that conda did not list.
    let lists_it = |package: &CondaPackage| {
        let listed: Vec<_> = package.files.iter().filter(|file| file.contains(&folder)).collect();
        let is_accounted_for =
            |mark: &&str| !found.path.join(mark).exists() || listed.iter().any(|file| file.ends_with(mark));
        !listed.is_empty() && ["REQUESTED", "INSTALLER"].iter().all(is_accounted_for)
    };
    let mut namesakes = conda.iter().filter(|package| package_names::pypi_names(&package.name).contains(&found.name));
    let is_from_conda = unreadable.or_default(found.installer()) == "conda" || namesakes.any(lists_it);
    InstalledDistribution {
        name: found.name.clone(),
        version: Version::of(&found.version),
        path: found.path.clone(),
        is_from_conda,
    }
}

/// pip's first, since pip writes over conda's files.
fn recorded_libraries(
    prefix: &Path,
    conda: &[CondaPackage],
    distributions: &[Distribution],
    inventory: &Inventory,
    unreadable: &Unreadable,
) -> Vec<OwnedFile> {
    // A conda package's own RECORD lists files that conda moved or left out.
    let wheels = distributions.par_iter().zip(&inventory.distributions).filter(|(_, listed)| !listed.is_from_conda);
    let from_pip = wheels.map(|(found, listed)| {
        let record = unreadable.or_default(found.read("RECORD")).unwrap_or_default();
        let files = record.lines().filter_map(|line| line.rsplitn(3, ',').last());
        libraries_among(files, found.site_packages(), &Owner::new(Installer::Pip, &listed.name, &listed.version))
    });
    let mut recorded: Vec<_> = from_pip.flatten().collect();
    for package in conda {
        let owner = Owner::new(Installer::Conda, &package.name, &package.version);
        recorded.extend(libraries_among(package.files.iter().map(String::as_str), prefix, &owner));
    }
    recorded
}

fn libraries_among<'a>(files: impl Iterator<Item = &'a str>, root: &Path, owner: &Owner) -> Vec<OwnedFile> {
    // The cheap test comes first, since there are tens of thousands of files.
    let likely = files.filter(|file| [".so", ".dll", ".pyd"].iter().any(|end| file.contains(end)));
    let libraries = likely.map(|file| paths::normalize(&root.join(file))).filter(|path| is_library(path));
    libraries.map(|path| OwnedFile { path, owner: owner.clone() }).collect()
}

fn is_library(path: &Path) -> bool {
    library_name::is_shared_library(&paths::file_name(path))
}

fn emptied_wheels(distributions: &[Distribution], missing: &[OwnedFile]) -> Result<Vec<String>> {
    let mut emptied = Vec::new();
    for found in distributions.iter().filter(|found| missing.iter().any(|file| file.owner.name == found.name)) {
        let mut payload = found.recorded_files()?;
        payload.retain(|file| file.size.is_some_and(|size| size > 0) && !file.path.starts_with(&found.path));
        if payload.len() > 1 && payload.iter().all(|file| !file.path.exists()) {
            emptied.push(found.name.clone());
        }
    }
    Ok(emptied)
}

fn longest_path(prefix: &Path, conda: &[CondaPackage], distributions: &[Distribution]) -> Result<usize> {
    let mut all: Vec<_> = conda.iter().flat_map(|package| &package.files).map(|file| prefix.join(file)).collect();
    for found in distributions {
        all.extend(found.recorded_files()?.into_iter().map(|file| file.path));
    }
    Ok(all.iter().map(|path| path.to_string_lossy().chars().count()).max().unwrap_or(0))
}

/// The folders that this framework takes its libraries from.
fn library_folders(prefix: &Path, sites: &[PathBuf], inventory: &Inventory) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    if let Some(framework) = &inventory.framework {
        folders.extend([framework.folder.join("lib"), framework.folder.with_file_name("torch.libs")]);
    }
    // A torch wheel never looks in the prefix, and a conda torch never in other wheels.
    let is_torch = inventory.torch().is_some();
    let is_conda_torch = is_torch
        && inventory.conda_package("pytorch").is_some()
        && inventory.distribution("torch").is_none_or(|found| found.is_from_conda);
    if !is_conda_torch {
        for site in sites {
            folders.extend(layout::wheel_library_folders(site)?);
        }
    }
    if inventory.is_conda_prefix() && (is_conda_torch || !is_torch) {
        folders.push(layout::conda_library_folder(prefix));
    }
    if let Some(tensorflow) = inventory.framework_named(framework::TENSORFLOW) {
        for folder in [tensorflow.folder.clone(), tensorflow.folder.with_file_name("tensorflow_core")] {
            folders.extend([folder.clone(), folder.join("python")]);
        }
    }
    Ok(folders)
}

fn read_libraries(folders: &[PathBuf], inventory: &mut Inventory) -> Result<()> {
    let mut found = IndexSet::new();
    for folder in folders {
        found.extend(
            files::entries(folder)?
                .iter()
                .filter(|path| is_library(path) && path.is_file())
                .map(|path| paths::real(path)),
        );
    }
    let mut cuda = Vec::new();
    for path in found {
        let name = paths::file_name(&path);
        if libraries::is_torch_library(&name)
            || name.starts_with("libtensorflow_")
            || name.starts_with("_pywrap_tensorflow_internal.")
        {
            inventory.framework_libraries.push(LibraryFile { binary: inspect::read(&path), path });
        } else if libraries::cuda_name(&name).is_some() {
            cuda.push(LibraryFile { binary: inspect::read(&path), path });
        }
    }
    inventory.cuda_libraries = in_loading_order(cuda);
    Ok(())
}

/// One file for each name, after those that it needs.
fn in_loading_order(mut pending: Vec<LibraryFile>) -> Vec<LibraryFile> {
    let mut seen = HashSet::new();
    pending.retain(|library| seen.insert(library.soname()));
    let mut ordered = Vec::new();
    while !pending.is_empty() {
        let is_ready = |library: &LibraryFile| !pending.iter().any(|other| library.needed().contains(&other.soname()));
        ordered.push(pending.remove(pending.iter().position(is_ready).unwrap_or(0)));
    }
    ordered
}

/// The framework's own kernels; for one that compiles them as it runs, cuBLAS's.
fn read_gpu_code(inventory: &mut Inventory) {
    let section = |library: &LibraryFile| Some((library.path.clone(), library.fatbin()?));
    let own = inventory.framework_libraries.iter().filter(|library| !library.soname().contains("linalg"));
    let mut sections: Vec<_> = own.filter_map(section).collect();
    if sections.is_empty() {
        let cublas =
            inventory.cuda_libraries.iter().filter(|library| libraries::cuda_name(&library.soname()) == Some("cublas"));
        sections = cublas.filter_map(section).collect();
    }
    for (path, section) in sections {
        match fatbin::read(&path, section) {
            Ok(code) => inventory.code.merge(code),
            Err(damage) => inventory.code_errors.push((path, damage)),
        }
    }
}
