//! Making, switching to and deleting generations, in an order that a kill at any point cannot spoil.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::environment::{MARKER, UNFINISHED, numbers_in};
use crate::{
    discover::installed,
    env::store::{
        environment::{Environment, Pointer},
        generation::{Generation, USUAL_FOLDERS},
        launcher, spare, trust,
    },
    model::{error::Result, errors::usage::UsageError},
    prefix::layout,
    sources::settings::folders::Folders,
    util::{error::InputError, files, os, text},
};

pub(super) const JOURNAL: &str = "journal.json";

/// An error if the folder cannot go on `PATH`. `variable` is the setting that moves it, for the hint.
pub fn require_fit_for_path(folder: &Path, variable: &str) -> Result<()> {
    if folder.to_string_lossy().contains(os::LIST_SEPARATOR) {
        let problem = format!("{} holds a `{}`, so it cannot go on PATH", folder.display(), os::LIST_SEPARATOR);
        return Err(InputError::invalid_setting(problem, format!("set {variable} to another folder")).into());
    }
    Ok(())
}

/// Claims the folder, and gives the number for a new generation.
pub fn begin(environment: &Environment) -> Result<u32> {
    let folder = &environment.folder;
    require_fit_for_path(folder, "CUENV_HOME")?;
    if let Some(path) = [folder.as_path(), environment.base()].into_iter().find(|path| path.to_str().is_none()) {
        let problem = format!("{} is not valid UTF-8, which locks and Python need", path.display());
        return Err(InputError::invalid_setting(problem, "rename that folder").into());
    }
    if !environment.is_marked()? {
        if files::entries(folder)?.iter().any(|path| files::staged_by(path).is_none()) {
            return Err(UsageError::FolderTaken(folder.clone()).into());
        }
        environment.mark()?;
    }
    for number in environment.unfinished()? {
        clear_up(environment, number)?;
    }
    let used = numbers_in(folder)?.into_iter().chain(numbers_in(&environment.history_folder())?);
    let number = used.max().unwrap_or(0) + 1;
    files::replace(&environment.prefix(number).join(UNFINISHED), "", false)?;
    Ok(number)
}

/// Deletes a generation, unless it has become current.
pub fn abandon(environment: &Environment, number: u32) -> Result<()> {
    if environment.pointer()?.is_some_and(|pointer| pointer.includes(number)) {
        return Ok(());
    }
    files::remove(&environment.history_folder().join(number.to_string()))?;
    // The mark goes last, so that a kill leaves what the next command knows for its own.
    for path in files::entries(&environment.prefix(number))?.iter().filter(|path| !path.ends_with(UNFINISHED)) {
        environment.discard(path)?;
    }
    environment.discard(&environment.prefix(number))
}

/// Deletes a generation that a killed command left. Its number is not used again, so that a child of that command which
/// still runs cannot write into a later one.
pub fn clear_up(environment: &Environment, number: u32) -> Result<()> {
    abandon(environment, number)?;
    // On a full disk, `gc` must still work.
    let _ = std::fs::create_dir_all(environment.history_folder().join(number.to_string()));
    Ok(())
}

/// The one commit point.
pub fn switch_to(environment: &Environment, number: u32) -> Result<()> {
    launcher::write(environment)?;
    let mut previous = None;
    if let Some(old) = environment.pointer()? {
        // A command that was killed just after its switch left this behind.
        files::remove(&environment.prefix(old.current).join(UNFINISHED))?;
        previous = if old.current == number { old.previous } else { Some(old.current) };
    }
    point_at(environment, Some(Pointer { current: number, previous }))?;
    // An editor asks the launcher for its prefix again only when that file has changed.
    files::touch(&environment.launcher());
    Ok(files::remove(&environment.prefix(number).join(UNFINISHED))?)
}

pub fn point_at(environment: &Environment, pointer: Option<Pointer>) -> Result<()> {
    let Some(Pointer { current, previous }) = pointer else { return Ok(files::remove(&environment.pointer_file())?) };
    Ok(files::write_atomic(&environment.pointer_file(), text::join([current].into_iter().chain(previous), " ") + "\n")?)
}

/// Whether a generation was ever finished and is still there, as after a purge of just the pointer.
pub fn has_contents(environment: &Environment) -> Result<bool> {
    Ok(numbers_in(&environment.folder)?.into_iter().any(|number| is_finished(&environment.prefix(number))))
}

fn is_finished(prefix: &Path) -> bool {
    prefix.join("conda-meta").exists() && !prefix.join(UNFINISHED).exists()
}

/// The prefixes whose records a purge has taken.
pub fn unrecorded(environment: &Environment) -> Result<Vec<PathBuf>> {
    let mut prefixes = Vec::new();
    for number in numbers_in(&environment.folder)? {
        let prefix = environment.prefix(number);
        if !Generation::is_recorded(environment, number)? && is_finished(&prefix) {
            prefixes.push(prefix);
        }
    }
    Ok(prefixes)
}

/// The finished generations whose record is lost or damaged, so that nothing tells the user's files from cuenv's.
pub fn unreadable(environment: &Environment) -> Result<Vec<u32>> {
    let unfinished = environment.unfinished()?;
    let mut numbers = numbers_in(&environment.folder)?;
    numbers.retain(|number| !unfinished.contains(number) && environment.prefix(*number).join("conda-meta").exists());
    numbers.retain(|number| Generation::open(environment, *number).is_err());
    Ok(numbers)
}

/// Leaves what lies at the top of the prefix, unless cuenv or a conda package is known to put it there.
fn delete_without_record(environment: &Environment, prefix: &Path) -> Result<()> {
    // Where these cannot be read either, more is left.
    let packages = installed::conda_packages(prefix).unwrap_or_default();
    let of_packages = packages.iter().flat_map(|package| &package.files).map(String::as_str);
    let own = of_packages.chain(USUAL_FOLDERS).chain([
        layout::CUDA_VIEW,
        os::PIP_SETTINGS,
        "CACHEDIR.TAG",
        ".lock",
        UNFINISHED,
    ]);
    let own_at_top: HashSet<_> = own.filter_map(|file| Path::new(file).iter().next()).collect();
    let mut at_top = files::entries(prefix)?;
    // It goes last, so that a `remove` that was killed can be repeated.
    at_top.sort_by_key(|path| path.ends_with("conda-meta"));
    for path in at_top {
        if path.file_name().is_some_and(|name| own_at_top.contains(name)) {
            environment.discard(&path)?;
        }
    }
    files::remove_if_empty(prefix);
    Ok(())
}

/// Deletes what cuenv made, and returns anything else that it found and left.
pub fn remove(environment: &Environment, folders: &Folders) -> Result<Vec<PathBuf>> {
    let folder = &environment.folder;
    // Before the pointer goes, since it may name a generation that still has the mark.
    let unfinished = environment.unfinished()?;
    spare::forget(folders, environment)?;
    files::remove(&environment.pointer_file())?;
    if let Some(project) = &environment.project
        && environment.variant.is_some()
    {
        trust::touch(folders, project);
    }
    for number in numbers_in(folder)? {
        let prefix = environment.prefix(number);
        match Generation::open(environment, number) {
            Ok(generation) => generation.delete_own_folders()?,
            Err(_) if unfinished.contains(&number) => abandon(environment, number)?,
            Err(_) if prefix.join("conda-meta").exists() => delete_without_record(environment, &prefix)?,
            Err(_) => files::remove_if_empty(&prefix),
        }
    }

    let bin = folder.join("bin");
    let mut own = [files::entries(folder)?, files::entries(&bin)?].concat();
    own.retain(|path| files::staged_by(path).is_some());
    own.extend([
        environment.history_folder(),
        folder.join("uses"),
        environment.extensions_folder(),
        folder.join(JOURNAL),
        environment.launcher(),
        launcher::activator(environment),
    ]);
    for path in own {
        environment.discard(&path)?;
    }
    files::remove_if_empty(&bin);
    // Last, since a folder without it counts as someone else's.
    files::remove(&folder.join(MARKER))?;
    files::remove_if_empty(folder);
    Ok(files::entries(folder)?)
}
