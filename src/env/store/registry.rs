//! Finding environments in cuenv's home.

use std::path::{Path, PathBuf};

use super::environment::{MARKER, NAMED, OF_PROJECTS, TRASH};
use crate::{
    env::store::{environment::Environment, spare},
    model::{error::Result, errors::usage::UsageError, manifest},
    sources::settings::folders::Folders,
    util::{files, paths, text},
};

/// An existing environment by name, or a project's by its path, which starts from `directory`.
///
/// For a project, which variant it is of is left for the caller to choose.
pub fn find(folders: &Folders, directory: &Path, name: &str) -> Result<Environment> {
    if paths::is_path(name) || name.starts_with('.') {
        let project = paths::real(&directory.join(name));
        let environment = Environment::of_project(folders, &project);
        if project.join(manifest::FILE_NAME).is_file()
            || environment.is_marked()?
            || !of_project(folders, &project)?.is_empty()
        {
            return Ok(environment);
        }
    }
    let environment = Environment::named(folders, name)?;
    if environment.is_marked()? && environment.pointer()?.is_some() {
        return Environment::open(&environment.folder);
    }
    if spare::exists(folders, &environment) {
        return Err(environment.files_lost());
    }

    // One that is damaged cannot be what was meant, and `list` tells of it.
    let mut all: Vec<_> =
        complete_folders(folders)?.iter().filter_map(|folder| Environment::open(folder).ok()).collect();
    all.retain(Environment::runs_here);
    let namesakes: Vec<_> = all.iter().filter(|known| known.name == name).collect();
    if let Some(first) = namesakes.first()
        && namesakes.iter().all(|other| other.project == first.project)
    {
        return Ok((*first).clone());
    }
    let names = all.iter().filter(|known| known.project.is_none()).map(|known| known.name.as_str());
    let hint = match text::did_you_mean(name, names) {
        Some(question) => format!("{question} `cuenv list` shows them all"),
        None => "`cuenv list` shows them, and `cuenv create` makes one".into(),
    };
    Err(UsageError::UnknownEnvironment { name: name.into(), hint }.into())
}

/// The folders of all environments, including those that this version cannot read.
pub fn complete_folders(folders: &Folders) -> Result<Vec<PathBuf>> {
    let mut all = marked_folders(folders)?;
    all.retain(|folder| files::may_exist(&folder.join("current")));
    Ok(all)
}

/// Also those that a killed `create` or `remove` left half-made.
///
/// A folder that cannot be read stays in the list, so that opening it gives the error.
pub fn marked_folders(folders: &Folders) -> Result<Vec<PathBuf>> {
    let mut all = files::entries(&folders.home.join(NAMED))?;
    all.extend(files::entries(&folders.home.join(OF_PROJECTS))?);
    // A file system that is mounted here has this folder, which only root can read.
    all.retain(|folder| !folder.ends_with("lost+found") && files::may_exist(&folder.join(MARKER)));
    Ok(all)
}

pub fn trash_folders(folders: &Folders) -> [PathBuf; 2] {
    [NAMED, OF_PROJECTS].map(|kind| folders.home.join(kind).join(TRASH))
}

/// Of all its variants, for any processor.
pub fn of_project(folders: &Folders, project: &Path) -> Result<Vec<Environment>> {
    let all = marked_folders(folders)?.into_iter().filter_map(|folder| Environment::open(&folder).ok());
    Ok(all.filter(|environment| environment.project.as_deref() == Some(project)).collect())
}
