//! Installs an unpacked wheel by linking its files, as the wheel specification lays out.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rattler::install::{PythonInfo, get_windows_launcher};
use rattler_conda_types::Subdir;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    discover::installed::{self, RecordedFile},
    model::{error::Result, errors::install::InstallError},
    prefix::{layout::Destination, linker::Linker},
    regex,
    sources::cache::{cache_entry, wheel_record},
    util::{digest, files, paths, text},
};

/// Linux cuts a longer first line short.
const SHEBANG_LIMIT: usize = 127;

/// The first lines of a script that `python` runs, also under a long path or one with spaces.
pub fn shebang(python: &Path) -> String {
    let plain = python.display().to_string();
    let quoted = text::shell_word(python);
    if cfg!(windows) {
        return format!("#!\"{plain}\"");
    }
    if plain.len() + 2 <= SHEBANG_LIMIT && plain == quoted {
        return format!("#!{plain}");
    }
    // To the shell this is a command, and to Python a string.
    format!("#!/bin/sh\n'''exec' {quoted} \"$0\" \"$@\"\n' '''")
}

/// All that installing one wheel does. Working it out touches nothing in the prefix.
pub struct WheelPlan {
    /// By where each goes, in the order of `RECORD`.
    files: IndexMap<PathBuf, PlannedFile, FxBuildHasher>,
}

enum PlannedFile {
    Linked { source: PathBuf, size: u64, sha256: Option<String> },
    Written { contents: Vec<u8>, is_executable: bool },
}

impl WheelPlan {
    /// `origin` is the contents of `direct_url.json`, for what was not looked up on an index.
    pub fn of(entry: &Path, origin: Option<String>, destination: Destination, python: &PythonInfo) -> Result<Self> {
        let found = installed::distributions_in(entry)?
            .into_iter()
            .find(|found| paths::has_extension(&found.path, "dist-info"));
        let wheel = found
            .ok_or_else(|| InstallError::BadArchive(format!("{} has no .dist-info folder", paths::file_name(entry))))?;
        let prefix = destination.folder;
        let site_packages = prefix.join(&python.site_packages_path);
        let scripts = prefix.join(&python.bin_dir);
        let shebang = shebang(&destination.final_path.join(python.path()));
        let mut hashes: FxHashMap<_, _> =
            wheel.recorded_files()?.into_iter().map(|file| (file.path, file.sha256)).collect();
        let installers_own =
            ["RECORD", "INSTALLER", "direct_url.json"].map(|name| Path::new(&wheel.folder_name()).join(name));

        let mut plan = Self { files: IndexMap::default() };
        for (relative, size) in cache_entry::files_of(entry)? {
            if installers_own.contains(&relative) {
                continue;
            }
            let source = entry.join(&relative);
            let path = match split_scheme(&relative) {
                Some(("scripts", inner)) => {
                    plan.write(scripts.join(inner), script(&fs_err::read(source)?, &shebang), true);
                    continue;
                }
                Some(("headers", inner)) => prefix.join(headers_folder(python)).join(&wheel.name).join(inner),
                Some(("data", inner)) => prefix.join(inner),
                Some((_, inner)) => site_packages.join(inner),
                None => site_packages.join(&relative),
            };
            let sha256 = hashes.remove(&source).flatten();
            plan.files.insert(path, PlannedFile::Linked { source, size, sha256 });
        }
        // An entry point replaces a script of the same name.
        plan.add_entry_points(&wheel.read("entry_points.txt")?.unwrap_or_default(), &scripts, &shebang);
        plan.add_metadata(&site_packages, &wheel.folder_name(), origin)?;
        Ok(plan)
    }

    fn write(&mut self, path: PathBuf, contents: impl Into<Vec<u8>>, is_executable: bool) {
        self.files.insert(path, PlannedFile::Written { contents: contents.into(), is_executable });
    }

    fn add_entry_points(&mut self, declarations: &str, scripts: &Path, shebang: &str) {
        for (name, code) in entry_points(declarations) {
            if cfg!(windows) {
                // No file's name can hold one of these there.
                let name = name.replace([':', '*', '?', '"', '<', '>', '|'], "_");
                // conda's launcher runs the script of its own name, with the Python one folder up.
                self.write(scripts.join(format!("{name}.exe")), get_windows_launcher(&Subdir::Win64), true);
                self.write(scripts.join(format!("{name}-script.py")), code, true);
            } else {
                self.write(scripts.join(name), format!("{shebang}\n{code}"), true);
            }
        }
    }

    fn add_metadata(&mut self, site_packages: &Path, folder_name: &str, origin: Option<String>) -> Result<()> {
        let metadata = site_packages.join(folder_name);
        if let Some(origin) = origin {
            self.write(metadata.join("direct_url.json"), origin, false);
        }
        self.write(metadata.join("INSTALLER"), "cuenv\n", false);
        let recorded = |(path, file): (&PathBuf, &PlannedFile)| match file {
            PlannedFile::Linked { size, sha256, .. } => {
                RecordedFile { path: path.clone(), size: Some(*size), sha256: sha256.clone() }
            }
            PlannedFile::Written { contents, .. } => recorded_with(path.clone(), contents),
        };
        let mut rows: Vec<_> = self.files.iter().map(recorded).collect();
        rows.push(RecordedFile { path: metadata.join("RECORD"), size: None, sha256: None });
        self.write(metadata.join("RECORD"), wheel_record::render(&rows, site_packages)?, false);
        Ok(())
    }

    pub fn carry_out(self, linker: Linker) -> Result<()> {
        Vec::from_iter(self.files).into_par_iter().with_min_len(16).try_for_each(|(path, file)| match file {
            PlannedFile::Linked { source, .. } => linker.place(&source, &path),
            PlannedFile::Written { contents, is_executable } => Ok(files::replace(&path, contents, is_executable)?),
        })
    }
}

fn headers_folder(python: &PythonInfo) -> String {
    let (major, minor) = python.short_version;
    if cfg!(windows) { "include".into() } else { format!("include/python{major}.{minor}") }
}

/// `name.data/scripts/tool` belongs to the scheme `scripts`.
fn split_scheme(path: &Path) -> Option<(&str, &Path)> {
    let mut parts = path.iter();
    let top = parts.next()?.to_str()?;
    let scheme = parts.next()?.to_str()?;
    let inner = parts.as_path();
    (top.ends_with(".data") && !inner.as_os_str().is_empty()).then_some((scheme, inner))
}

fn script(contents: &[u8], shebang: &str) -> Vec<u8> {
    match contents.iter().position(|byte| *byte == b'\n') {
        Some(end) if contents.starts_with(b"#!python") => [shebang.as_bytes(), &contents[end..]].concat(),
        _ => contents.to_vec(),
    }
}

pub fn recorded_with(path: PathBuf, contents: &[u8]) -> RecordedFile {
    RecordedFile { path, size: Some(contents.len() as u64), sha256: Some(digest::sha256_hex(contents)) }
}

/// The name and the code of each script that the wheel declares.
fn entry_points(declarations: &str) -> Vec<(String, String)> {
    let declaration = regex!(r"^([^/\\=#;]*[^/\\=#;\s.])\s*=\s*([\w.]+)\s*:\s*((\w+)[\w.]*)");
    let mut is_in_scripts = false;
    let mut scripts = Vec::new();
    for line in declarations.lines().map(str::trim) {
        if line.starts_with('[') {
            is_in_scripts = installed::is_script_group(line);
        } else if is_in_scripts && let Some(found) = declaration.captures(line) {
            let (_, [name, module, function, imported]) = found.extract();
            let call = format!("if __name__ == \"__main__\":\n    sys.exit({function}())\n");
            scripts.push((name.into(), format!("import sys\nfrom {module} import {imported}\n{call}")));
        }
    }
    scripts
}
