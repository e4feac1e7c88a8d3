//! `patches:`. A patch is a unified diff, whose paths start from site-packages, or else from the prefix.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use diffy::{
    DiffOptions,
    patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet},
};

use crate::{
    env::{
        install::installation::Installation,
        store::{generation::Generation, package_records},
    },
    model::{error::Result, errors::install::InstallError, lock::Locked, package_names},
    util::{files, os, paths, text_file},
};

const NO_FILE: &str = "/dev/null";
/// A larger file is data, and no diff of it could be read.
const TEXT_LIMIT: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// conda packages and wheels are in place.
    ReadyMade,
    Built,
}

pub fn is_locked(locked: &Locked, package: &str) -> bool {
    let is_in_conda = locked
        .conda
        .iter()
        .any(|record| package_names::normalize(record.package_record.name.as_normalized()) == package);
    is_in_conda || locked.pypi_package(package).is_some() || locked.conda_provider(package).is_some()
}

/// Patches the packages that this stage has installed. Returns the files, relative to the prefix.
pub fn apply_all(installation: &Installation, generation: &Generation, stage: Stage) -> Result<Vec<PathBuf>> {
    let Installation { inputs, lock, locked, .. } = installation;
    let mut patched = Vec::new();
    for (package, text) in &inputs.patches {
        let failure = |reason: String| InstallError::PatchFailed {
            package: package.clone(),
            file: inputs.manifest.patches[package].clone(),
            reason,
            selector: generation.environment.selector(),
        };
        if !lock.platforms.values().any(|locked| is_locked(locked, package)) {
            return Err(failure("the lock has no such package".into()).into());
        }
        let is_built = locked.pypi_package(package).is_some_and(|package| !package.is_wheel());
        // It may be for another platform alone.
        if !is_locked(locked, package) || is_built != (stage == Stage::Built) {
            continue;
        }
        let package = Package::in_generation(generation, package)?;
        for part in parse(text).map_err(failure)? {
            let file = package.file_of(&part).map_err(failure)?;
            apply(&part, &generation.prefix().join(&file))?
                .map_err(|reason| failure(format!("{}: {reason}", package.name_of(&file))))?;
            patched.push(file);
        }
    }
    Ok(patched)
}

fn parse(text: &str) -> Result<Vec<FilePatch<'_, str>>, String> {
    PatchSet::parse(text, ParseOptions::unidiff()).collect::<Result<_, _>>().map_err(|error| error.to_string())
}

/// The inner error says why it does not fit.
fn apply(part: &FilePatch<str>, path: &Path) -> Result<Result<(), String>> {
    let Some(patch) = part.patch().as_text() else { return Ok(Err("it is binary".into())) };
    remove_bytecode(path)?;
    if part.operation().is_delete() {
        files::remove(path)?;
        return Ok(Ok(()));
    }
    let Some(old) = (if part.operation().is_create() { Some(String::new()) } else { read_text(path) }) else {
        return Ok(Err("it is not a text file".into()));
    };
    let new = match diffy::apply(&text_file::with_plain_line_ends(&old), patch) {
        Ok(new) if old.contains("\r\n") => new.replace('\n', "\r\n"),
        Ok(new) => new,
        Err(error) => return Ok(Err(error.to_string())),
    };
    files::replace(path, new, os::is_executable(path))?;
    Ok(Ok(()))
}

fn read_text(path: &Path) -> Option<String> {
    let bytes =
        text_file::read_bytes(path, TEXT_LIMIT).ok().filter(|bytes| !path.is_symlink() && !bytes.contains(&0))?;
    String::from_utf8(bytes).ok()
}

/// conda packages bring bytecode, some of which Python takes without a look at the source.
pub fn remove_bytecode(module: &Path) -> Result<()> {
    if paths::has_extension(module, "py") {
        let start = format!("{}.", module.file_stem().unwrap_or_default().display());
        for file in files::entries(&module.with_file_name("__pycache__"))? {
            if paths::file_name(&file).starts_with(&start) {
                files::remove(&file)?;
            }
        }
    }
    Ok(())
}

/// One package of a generation. Its paths are relative to the prefix.
pub struct Package {
    prefix: PathBuf,
    site_packages: PathBuf,
    pub files: Vec<PathBuf>,
}

impl Package {
    pub fn in_generation(generation: &Generation, name: &str) -> Result<Self> {
        let mut files = package_records::files_of(generation, name)?;
        files.retain(|file| !file.iter().any(|part| part == "__pycache__"));
        Ok(Self {
            prefix: generation.prefix(),
            site_packages: generation.record.site_packages.clone().unwrap_or_default(),
            files,
        })
    }

    /// The folders that hold its modules.
    pub fn folders(&self) -> Vec<PathBuf> {
        let modules =
            self.files.iter().filter(|file| paths::has_extension(file, "py") && file.starts_with(&self.site_packages));
        let folders: BTreeSet<_> =
            modules.filter_map(|file| file.parent()).filter(|folder| *folder != self.site_packages).collect();
        let is_outermost = |folder: &&&Path| !folder.ancestors().skip(1).any(|above| folders.contains(above));
        folders.iter().filter(is_outermost).map(PathBuf::from).collect()
    }

    /// The files that a patch is about.
    pub fn files_in(&self, patch: &str) -> Vec<PathBuf> {
        parse(patch).unwrap_or_default().iter().filter_map(|part| self.file_of(part).ok()).collect()
    }

    /// Leading folders, such as git's `a/` or a repository's `src/`, are dropped until the path is the package's.
    fn file_of(&self, part: &FilePatch<str>) -> Result<PathBuf, String> {
        let (name, is_new) = match part.operation() {
            FileOperation::Create(name) => (name, true),
            FileOperation::Delete(name) | FileOperation::Modify { modified: name, .. } => (name, false),
            _ => return Err("it renames or copies a file".into()),
        };
        let parts: Vec<_> = Path::new(&**name).iter().collect();
        let tails = (0..parts.len()).map(|start| parts[start..].iter().collect::<PathBuf>());
        let folders = self.folders();
        let is_own = |file: &PathBuf| {
            if is_new { folders.iter().any(|folder| file.starts_with(folder)) } else { self.files.contains(file) }
        };
        let is_inside = |file: &PathBuf| paths::stays_inside(file) && !paths::is_behind_link(&self.prefix, file);
        let mut places = tails.flat_map(|tail| [self.site_packages.join(&tail), tail]).filter(is_inside);
        places.find(is_own).ok_or_else(|| format!("{name} is not in that package"))
    }

    fn name_of(&self, file: &Path) -> String {
        paths::with_slashes(file.strip_prefix(&self.site_packages).unwrap_or(file))
    }

    /// How one file differs from that in the prefix `original`. `None` if a diff cannot say it.
    pub fn diff(&self, file: &Path, original: &Path) -> Option<String> {
        let side = |prefix: &Path, letter: char| match prefix.join(file) {
            path if path.symlink_metadata().is_err() => Some((NO_FILE.to_string(), String::new())),
            path => {
                Some((format!("{letter}/{}", self.name_of(file)), text_file::with_plain_line_ends(&read_text(&path)?)))
            }
        };
        let new = side(&self.prefix, 'b')?;
        // To delete a file, a patch need not hold it.
        let unread = || (new.0 == NO_FILE).then(|| (format!("a/{}", self.name_of(file)), String::new()));
        let old = side(original, 'a').or_else(unread)?;
        if old.1 == new.1 && (old.0 == NO_FILE) == (new.0 == NO_FILE) {
            return Some(String::new());
        }
        let mut options = DiffOptions::new();
        Some(options.set_original_filename(old.0).set_modified_filename(new.0).create_patch(&old.1, &new.1).to_string())
    }
}
