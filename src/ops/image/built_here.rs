//! Packages that were built on this machine: taking its paths out of them, and what they then need of the base.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    catalog::libraries,
    discover::installed::{Distribution, RecordedFile},
    env::{install::source_tree, store::generation::Generation},
    model::{
        error::Result, errors::usage::UsageError, progress::Reporter, pypi_package::PypiPackage, version::Version,
    },
    ops::image::{base_choice::GlibcNeed, masking::Mask, place},
    prefix::layout,
    sources::{cache::wheel_record, oci::base_files::BaseFiles},
    util::{binary::elf, digest, files, os, paths},
};

/// What lies under these belongs to a system, and the base may have the same.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/opt", "/usr"];

/// A program or a library.
pub struct Compiled {
    package: String,
    glibc: Option<Version>,
    libraries: Vec<String>,
    /// Its own search path, in the stage.
    folders: Vec<PathBuf>,
}

/// A build writes the paths of its sources and headers into what it makes. `base` is where local paths start.
pub fn mask_package(
    root: &Path,
    wheel: &Distribution,
    package: &PypiPackage,
    mask: &Mask,
    base: &Path,
) -> Result<Vec<Compiled>> {
    let tree = package.is_local().then(|| paths::normalize(&base.join(package.location.as_str())));
    let mut mask = mask.clone().hiding(base);
    if let Some(tree) = &tree {
        mask = mask.hiding(tree);
    }
    // A path that the user wrote into their own code means what it says.
    let is_as_written = |file: &RecordedFile| {
        let all = tree.iter().flat_map(|tree| source_tree::all_files(tree));
        let mut namesakes = all.filter(|source| source.file_name() == file.path.file_name());
        namesakes.any(|source| std::fs::read(source).ok().map(digest::sha256_hex) == file.sha256)
    };
    let mut compiled = Vec::new();
    let mut recorded = wheel.recorded_files()?;
    for file in recorded.iter_mut().filter(|file| file.sha256.is_some() && file.path.is_file()) {
        let bytes = fs_err::read(&file.path)?;
        let is_object_code = bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"!<arch>");
        let masked = if is_object_code {
            hiding_search_path(&mask, &bytes).binary(&bytes)
        } else if bytes.contains(&0) {
            // Data, such as a zip file or a pickle, would not survive an edit.
            continue;
        } else {
            mask.text(&bytes)
        };
        compiled.extend(Compiled::of(&package.name, root, &file.path, &masked));
        if *masked != bytes && (is_object_code || !is_as_written(file)) {
            files::replace(&file.path, &masked, os::is_executable(&file.path))?;
            file.size = Some(masked.len() as u64);
            file.sha256 = Some(digest::sha256_hex(&masked));
        }
    }
    files::replace(&wheel.path.join("RECORD"), wheel_record::render(&recorded, wheel.site_packages())?, false)?;
    Ok(compiled)
}

fn search_path(bytes: &[u8]) -> Vec<String> {
    elf::parse(bytes).map(|binary| [binary.rpath, binary.runpath].concat()).unwrap_or_default()
}

fn hiding_search_path(mask: &Mask, bytes: &[u8]) -> Mask {
    let is_private = |folder: &String| {
        folder.starts_with('/')
            && !SYSTEM_FOLDERS.iter().any(|system| Path::new(folder).starts_with(system))
            && mask.string(folder) == *folder
    };
    search_path(bytes).into_iter().filter(is_private).fold(mask.clone(), |mask, folder| mask.hiding(folder.as_ref()))
}

impl Compiled {
    fn of(package: &str, root: &Path, path: &Path, bytes: &[u8]) -> Option<Self> {
        let in_stage = |folder: &String| match folder.strip_prefix("$ORIGIN").or(folder.strip_prefix("${ORIGIN}")) {
            Some(rest) => paths::normalize(&path.with_file_name(rest.trim_start_matches('/'))),
            None => place::under(root, paths::normalize(folder.as_ref())),
        };
        Some(Self {
            package: package.into(),
            glibc: elf::needs(bytes)?.glibc.map(|numbers| Version::from_numbers(&numbers)),
            libraries: elf::parse(bytes).ok()?.needed,
            folders: search_path(bytes).iter().map(in_stage).collect(),
        })
    }

    pub fn glibc_need(&self) -> Option<GlibcNeed> {
        Some(GlibcNeed {
            version: self.glibc.clone()?,
            of: format!("{}, as it was compiled here,", self.package),
            other_remedy: "set `toolchain: true`, whose compiler builds for an older one",
        })
    }
}

/// What was compiled here may be linked to a library of this machine's, and would then fail to load in the image.
pub fn require_libraries(
    reporter: &dyn Reporter,
    all: &[Compiled],
    generation: &Generation,
    base_files: &BaseFiles,
) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let prefix = generation.prefix();
    let of_system = base_files.libraries().filter(|path| !path.iter().any(|part| part == "stubs"));
    let of_system: HashSet<_> =
        of_system.filter(|path| !path.starts_with("/opt")).map(|path| paths::file_name(path)).collect();
    let anywhere = files::files_under(&prefix)?;
    let anywhere: HashSet<_> =
        anywhere.iter().chain(base_files.libraries()).map(|path| paths::file_name(path)).collect();
    // Python's own search path has the first, and the framework loads from the others.
    let mut usual = vec![layout::conda_library_folder(&prefix)];
    usual.extend(generation.record.library_folders.iter().map(|folder| prefix.join(folder)));

    for Compiled { package, libraries, folders, .. } in all {
        let is_found = |name: &&String| {
            libraries::is_driver_library(name)
                || of_system.contains(*name)
                || folders.iter().chain(&usual).any(|folder| folder.join(name).exists())
        };
        for library in libraries.iter().filter(|name| !is_found(name)) {
            let needs = format!("{package}, as it was compiled here, needs {library}");
            if !anywhere.contains(library) {
                return Err(UsageError::UnsuitableBase {
                    problem: format!("{needs}, which neither the lock nor the base has"),
                    hint: "add the conda package that holds it to the dependencies, or name a base that has it".into(),
                }
                .into());
            }
            reporter.warn(&format!("{needs}, which the image has only off its search path; it must be loaded first"));
        }
    }
    Ok(())
}
