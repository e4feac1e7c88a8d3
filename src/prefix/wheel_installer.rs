//! Installs an unpacked wheel by linking its files, as the wheel specification lays out.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use rattler::install::{PythonInfo, get_windows_launcher};
use rattler_conda_types::Subdir;
use rayon::prelude::*;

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

/// `origin` is the contents of `direct_url.json`, for what was not looked up on an index.
pub fn install(
    entry: &Path,
    origin: Option<String>,
    destination: Destination,
    python: &PythonInfo,
    linker: Linker,
) -> Result<()> {
    let found =
        installed::distributions_in(entry)?.into_iter().find(|found| paths::has_extension(&found.path, "dist-info"));
    let wheel = found
        .ok_or_else(|| InstallError::BadArchive(format!("{} has no .dist-info folder", paths::file_name(entry))))?;
    let prefix = destination.folder;
    let site_packages = prefix.join(&python.site_packages_path);
    let scripts = prefix.join(&python.bin_dir);
    let metadata = site_packages.join(wheel.folder_name());
    let shebang = shebang(&destination.final_path.join(python.path()));
    let recorded: HashMap<_, _> = wheel.recorded_files()?.into_iter().map(|file| (file.path.clone(), file)).collect();
    let install = |(relative, size): (PathBuf, u64)| {
        let source = entry.join(&relative);
        let (scheme, inner) = split_scheme(&relative);
        let destination = match scheme.as_deref() {
            Some("scripts") => return write(scripts.join(inner), &script(&fs_err::read(source)?, &shebang), true),
            Some("headers") if cfg!(windows) => prefix.join("include").join(&wheel.name).join(inner),
            Some("headers") => prefix
                .join(format!("include/python{}.{}", python.short_version.0, python.short_version.1))
                .join(&wheel.name)
                .join(inner),
            Some("data") => prefix.join(inner),
            _ => site_packages.join(inner),
        };
        linker.place(&source, &destination)?;
        Ok(RecordedFile {
            path: destination,
            size: Some(size),
            sha256: recorded.get(&source).and_then(|file| file.sha256.clone()),
        })
    };
    let installers_own =
        ["RECORD", "INSTALLER", "direct_url.json"].map(|name| Path::new(&wheel.folder_name()).join(name));
    let contents = cache_entry::files_of(entry)?
        .into_par_iter()
        .with_min_len(64)
        .filter(|(relative, _)| !installers_own.contains(relative));
    let mut installed = contents.map(install).collect::<Result<Vec<_>>>()?;
    for (name, code) in entry_points(&wheel.read("entry_points.txt")?.unwrap_or_default()) {
        if cfg!(windows) {
            // No file's name can hold one of these there.
            let name = name.replace([':', '*', '?', '"', '<', '>', '|'], "_");
            // conda's launcher runs the script of its own name, with the Python one folder up.
            installed.push(write(scripts.join(format!("{name}.exe")), get_windows_launcher(&Subdir::Win64), true)?);
            installed.push(write(scripts.join(format!("{name}-script.py")), code.as_bytes(), true)?);
        } else {
            installed.push(write(scripts.join(name), format!("{shebang}\n{code}").as_bytes(), true)?);
        }
    }
    if let Some(origin) = origin {
        installed.push(write(metadata.join("direct_url.json"), origin.as_bytes(), false)?);
    }
    installed.push(write(metadata.join("INSTALLER"), b"cuenv\n", false)?);
    installed.push(RecordedFile { path: metadata.join("RECORD"), size: None, sha256: None });
    // An entry point replaces a script of the same name.
    let by_path: IndexMap<_, _> = installed.into_iter().map(|file| (file.path.clone(), file)).collect();
    let installed: Vec<_> = by_path.into_values().collect();
    Ok(files::replace(&metadata.join("RECORD"), wheel_record::render(&installed, &site_packages)?, false)?)
}

/// `name.data/scripts/tool` belongs to the scheme `scripts`.
fn split_scheme(path: &Path) -> (Option<String>, PathBuf) {
    let parts: Vec<_> = path.iter().collect();
    match parts.as_slice() {
        [top, scheme, rest @ ..] if top.to_string_lossy().ends_with(".data") && !rest.is_empty() => {
            (Some(scheme.to_string_lossy().into()), rest.iter().collect())
        }
        _ => (None, path.into()),
    }
}

fn script(contents: &[u8], shebang: &str) -> Vec<u8> {
    match contents.iter().position(|byte| *byte == b'\n') {
        Some(end) if contents.starts_with(b"#!python") => [shebang.as_bytes(), &contents[end..]].concat(),
        _ => contents.to_vec(),
    }
}

pub fn write(path: PathBuf, contents: &[u8], executable: bool) -> Result<RecordedFile> {
    files::replace(&path, contents, executable)?;
    Ok(RecordedFile { path, size: Some(contents.len() as u64), sha256: Some(digest::sha256_hex(contents)) })
}

/// The name and the code of each script that the wheel declares.
fn entry_points(declarations: &str) -> Vec<(String, String)> {
    let declaration = regex!(r"^([^/\\=#;]*[^/\\=#;\s.])\s*=\s*([\w.]+)\s*:\s*((\w+)[\w.]*)");
    let mut is_in_scripts = false;
    let mut scripts = Vec::new();
    for line in declarations.lines().map(str::trim) {
        if line.starts_with('[') {
            is_in_scripts = matches!(line, "[console_scripts]" | "[gui_scripts]");
        } else if is_in_scripts && let Some(found) = declaration.captures(line) {
            let (_, [name, module, function, imported]) = found.extract();
            let call = format!("if __name__ == \"__main__\":\n    sys.exit({function}())\n");
            scripts.push((name.into(), format!("import sys\nfrom {module} import {imported}\n{call}")));
        }
    }
    scripts
}
