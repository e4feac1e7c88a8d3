//! `patches:`. A patch is a unified diff, whose paths start from site-packages, or else from the prefix.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};

use crate::{
    env::{
        install::installation::Installation,
        store::{generation::Generation, package_records},
    },
    model::{error::Result, errors::install::InstallError, lock::Locked, package_names},
    prefix::layout::Destination,
    regex,
    util::{files, os, paths, text_file},
};

const NO_FILE: &str = "/dev/null";
/// In a patch, for the generation's path, which scripts and settings name.
const PREFIX: &str = "@CUENV_PREFIX@";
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
    let destination = Destination { folder: &generation.prefix(), final_path: &generation.built_at() };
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
        let text = with_absent_files_named(text);
        for part in parse(&text).map_err(failure)? {
            let file = package.file_of(&part).map_err(failure)?;
            apply(&part, destination, &file)?
                .map_err(|reason| failure(format!("{}: {reason}", package.name_of(&file))))?;
            patched.push(file);
        }
    }
    Ok(patched)
}

/// `diff -N` marks a file that is absent by the time zero.
fn with_absent_files_named(text: &str) -> String {
    let text =
        regex!(r"(?m)^--- .*\t19(?:70-01-01|69-12-31) .*(\n\+\+\+ .*\n@@ -0,0 )").replace_all(text, "--- /dev/null$1");
    regex!(r"(?m)^\+\+\+ .*\t19(?:70-01-01|69-12-31) .*(\n@@ -\S+ \+0,0 )")
        .replace_all(&text, "+++ /dev/null$1")
        .into_owned()
}

fn parse(text: &str) -> Result<Vec<FilePatch<'_, str>>, String> {
    let options = if regex!(r"(?m)^diff --git ").is_match(text) {
        ParseOptions::gitdiff()
    } else if let Some(line) = regex!(r"(?m)^(Only in|Binary files) .*").find(text) {
        return Err(format!("it does not hold all the changes: `{}`", line.as_str()));
    } else {
        ParseOptions::unidiff()
    };
    PatchSet::parse(text, options).collect::<Result<_, _>>().map_err(|error| error.to_string())
}

/// The inner error says why it does not fit.
fn apply(part: &FilePatch<str>, prefix: Destination, file: &Path) -> Result<Result<(), String>> {
    let path = &prefix.folder.join(file);
    remove_bytecode(path)?;
    if part.operation().is_delete() {
        files::remove(path)?;
        return Ok(Ok(()));
    }
    let old = if part.operation().is_create() { Some(String::new()) } else { read_text(prefix, file) };
    let Some((patch, old)) = part.patch().as_text().zip(old) else { return Ok(Err("it is not a text file".into())) };
    // git may have converted the line ends of the patch, or of the file that it was made from.
    let converted = |_| diffy::apply(&old.replace("\r\n", "\n"), patch).map(|new| new.replace('\n', "\r\n"));
    let new = match diffy::apply(&old, patch).or_else(converted) {
        Ok(new) => new,
        Err(error) => return Ok(Err(error.to_string())),
    };
    let is_executable = part.new_mode().map_or(os::is_executable(path), |mode| *mode == FileMode::Executable);
    files::replace(path, new.replace(PREFIX, &prefix.final_path.to_string_lossy()), is_executable)?;
    Ok(Ok(()))
}

fn read_text(prefix: Destination, file: &Path) -> Option<String> {
    let path = &prefix.folder.join(file);
    let bytes =
        text_file::read_bytes(path, TEXT_LIMIT).ok().filter(|bytes| !path.is_symlink() && !bytes.contains(&0))?;
    Some(String::from_utf8(bytes).ok()?.replace(prefix.final_path.to_str()?, PREFIX))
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
        parse(&with_absent_files_named(patch))
            .unwrap_or_default()
            .iter()
            .filter_map(|part| self.file_of(part).ok())
            .collect()
    }

    /// Leading folders, such as git's `a/` or a repository's `src/`, are dropped until the path is the package's.
    fn file_of(&self, part: &FilePatch<str>) -> Result<PathBuf, String> {
        let (name, is_new) = match part.operation() {
            FileOperation::Create(name) => (name, true),
            FileOperation::Delete(name) | FileOperation::Modify { modified: name, .. } => (name, false),
            _ => return Err("it renames or copies a file, which `git diff --no-renames` avoids".into()),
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

    /// How one file differs from that in the prefix `original`, as git would write it. `None` if it is not text.
    pub fn diff(&self, file: &Path, original: &Path) -> Option<String> {
        let name = self.name_of(file);
        let [old, new] = [original, &self.prefix]
            .map(|prefix| Some(prefix.join(file)).filter(|path| path.symlink_metadata().is_ok()));
        let new_text =
            if new.is_some() { read_text(Destination::in_place(&self.prefix), file)? } else { String::new() };
        // To delete a file, a patch need not hold it.
        let old_text =
            read_text(Destination::in_place(original), file).or((old.is_none() || new.is_none()).then(String::new))?;
        let mode = |path: &Path| if os::is_executable(path) { "100755" } else { "100644" };
        let mut diff = format!("diff --git a/{name} b/{name}\n");
        match (&old, &new) {
            (None, Some(new)) => diff += &format!("new file mode {}\n", mode(new)),
            (Some(old), None) => diff += &format!("deleted file mode {}\n", mode(old)),
            _ if old_text == new_text => return Some(String::new()),
            _ => {}
        }
        if old_text != new_text {
            // A tab shows where a name with spaces ends.
            let end = if name.contains(' ') { "\t" } else { "" };
            let side =
                |letter: char, path: Option<PathBuf>| path.map_or(NO_FILE.into(), |_| format!("{letter}/{name}{end}"));
            let patch = diffy::create_patch(&old_text, &new_text).to_string();
            diff += &format!("--- {}\n+++ {}\n{}", side('a', old), side('b', new), &patch[patch.find("@@")?..]);
        }
        Some(diff)
    }
}
