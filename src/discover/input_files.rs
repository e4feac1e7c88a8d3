//! Reads the files that a manifest names.

use std::path::Path;

use crate::{
    discover::requirements_file,
    model::{
        error::Result,
        inputs::Inputs,
        manifest::Manifest,
        pip_requirement::PipRequirement,
        requests::{FileDigests, Requests},
    },
    util::{digest, error::InputError, text_file},
};

/// The files in which a Python project declares its dependencies.
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

pub fn read(manifest: Manifest) -> Result<Inputs> {
    let pip = requirements_file::gather(&manifest.pip, &manifest.base)?;
    let mut digests = FileDigests::default();
    let mut files = Vec::new();
    if let Some(path) = manifest.template_file() {
        digests.template = Some(digest::short(text_file::read(&path)?, 16));
        files.push(path);
    }
    for (tree, _) in pip.requirements.iter().filter_map(PipRequirement::local_path) {
        for written in PROJECT_FILES.map(|name| format!("{tree}/{name}")) {
            let path = manifest.base.join(&written);
            if path.is_file() {
                digests.local_projects.push((written, project_file_digest(&path)?));
                files.push(path);
            }
        }
    }
    files.extend(pip.files.iter().cloned());
    Ok(Inputs { requests: Requests::of(&manifest, &pip, &digests), manifest, pip, files })
}

fn project_file_digest(path: &Path) -> Result<String> {
    let text = match text_file::read(path) {
        // It is the project's own file, which cuenv's limit must not refuse.
        Err(InputError::TooLarge { .. }) => String::new(),
        other => other?,
    };
    Ok(digest::short(text, 16))
}
