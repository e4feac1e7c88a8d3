//! Making, switching to and deleting generations, in an order that a kill at any point cannot spoil.

use std::path::PathBuf;

use super::environment::{MARKER, UNFINISHED, numbers_in};
use crate::{
    env::store::{environment::Environment, generation::Generation, launcher, spare, uses},
    model::{error::Result, errors::usage::UsageError},
    sources::settings::folders::Folders,
    util::{error::InputError, files, os, text},
};

pub(super) const JOURNAL: &str = "journal.json";

/// Claims the folder, and gives the number for a new generation.
pub fn begin(environment: &Environment) -> Result<u32> {
    let folder = &environment.folder;
    if folder.to_string_lossy().contains(os::LIST_SEPARATOR) {
        let problem = format!("{} holds a `{}`, so it cannot go on PATH", folder.display(), os::LIST_SEPARATOR);
        return Err(InputError::invalid_setting(problem, "set CUENV_HOME to another folder").into());
    }
    if !environment.is_marked()? {
        if files::entries(folder)?.iter().any(|path| files::staged_by(path).is_none()) {
            return Err(UsageError::FolderTaken(folder.clone()).into());
        }
        environment.mark()?;
    }
    for number in environment.unfinished()? {
        abandon(environment, number)?;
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

/// The one commit point.
pub fn switch_to(environment: &Environment, number: u32) -> Result<()> {
    launcher::write(environment)?;
    let mut numbers = vec![number];
    if let Some(old) = environment.pointer()? {
        // A command that was killed just after its switch left this behind.
        files::remove(&environment.prefix(old.current).join(UNFINISHED))?;
        numbers.extend(if old.current == number { old.previous } else { Some(old.current) });
    }
    files::write_atomic(&environment.pointer_file(), text::join(numbers, " ") + "\n")?;
    Ok(files::remove(&environment.prefix(number).join(UNFINISHED))?)
}

/// Deletes the prefixes of all generations but the current one, the previous one and any in use.
pub fn prune(environment: &Environment) -> Result<()> {
    let Some(pointer) = environment.pointer()? else { return Ok(()) };
    for number in numbers_in(&environment.folder)?.into_iter().filter(|number| !pointer.includes(*number)) {
        // With no record to tell what is cuenv's in it, it stays.
        if let Ok(generation) = Generation::open(environment, number)
            && uses::users(&generation)?.is_empty()
        {
            generation.delete_prefix()?;
        }
    }
    Ok(())
}

/// The prefixes whose records a purge has taken.
pub fn unrecorded(environment: &Environment) -> Result<Vec<PathBuf>> {
    let mut prefixes = Vec::new();
    for number in numbers_in(&environment.folder)? {
        let prefix = environment.prefix(number);
        if !Generation::is_recorded(environment, number)?
            && prefix.join("conda-meta").exists()
            && !prefix.join(UNFINISHED).exists()
        {
            prefixes.push(prefix);
        }
    }
    Ok(prefixes)
}

/// Deletes what cuenv made, and returns anything else that it found and left.
pub fn remove(environment: &Environment, folders: &Folders) -> Result<Vec<PathBuf>> {
    let folder = &environment.folder;
    spare::forget(folders, environment)?;
    files::remove(&environment.pointer_file())?;
    for number in numbers_in(folder)? {
        let prefix = environment.prefix(number);
        match Generation::open(environment, number) {
            Ok(generation) => generation.delete_prefix()?,
            Err(_) if prefix.join("conda-meta").exists() || prefix.join(UNFINISHED).exists() => {
                abandon(environment, number)?
            }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        env::store::{sample, sample::Home},
        model::error::Error,
    };

    fn pointer(home: &Home) -> (u32, Option<u32>) {
        home.named().pointer().unwrap().map(|pointer| (pointer.current, pointer.previous)).unwrap()
    }

    #[test]
    fn a_generation_counts_only_once_it_is_switched_to() {
        let home = Home::new();
        let environment = home.named();
        let first = sample::staged(&environment, "one");
        assert!(Generation::current(&environment).unwrap().is_none());
        assert!(Generation::history(&environment).unwrap().is_empty());
        switch_to(&environment, first.number).unwrap();

        let killed = sample::staged(&environment, "two");
        assert_eq!(environment.unfinished().unwrap(), [killed.number]);
        let next = sample::staged(&environment, "three");
        assert_eq!((next.number, next.manifest_text().unwrap().as_str()), (killed.number, "three"));
        assert_eq!(pointer(&home), (first.number, None));
    }

    #[test]
    fn pruning_keeps_the_current_the_previous_and_those_in_use() {
        let home = Home::new();
        let environment = home.named();
        let all: Vec<_> = (0..4).map(|_| sample::current(&environment, "")).collect();
        files::replace(&all[0].uses_folder().join("another-node"), "", false).unwrap();
        prune(&environment).unwrap();
        assert_eq!(all.iter().map(Generation::has_prefix).collect::<Vec<_>>(), [true, false, true, true]);
        assert_eq!(Generation::history(&environment).unwrap().len(), 4);
    }

    #[test]
    fn the_current_generation_cannot_be_abandoned_nor_become_its_own_previous() {
        let home = Home::new();
        let environment = home.named();
        sample::current(&environment, "");
        let second = sample::current(&environment, "");
        abandon(&environment, second.number).unwrap();
        switch_to(&environment, second.number).unwrap();
        assert!(second.has_prefix());
        assert_eq!(pointer(&home), (2, Some(1)));
    }

    #[test]
    fn what_cuenv_did_not_make_is_neither_claimed_nor_removed() {
        let home = Home::new();
        let environment = home.named();
        let notes = environment.folder.join("notes.txt");
        files::replace(&notes, "", false).unwrap();
        assert!(matches!(begin(&environment), Err(Error::Usage(UsageError::FolderTaken(_)))));

        environment.mark().unwrap();
        let generation = sample::current(&environment, "");
        files::replace(&generation.prefix().join("weights.pt"), "", false).unwrap();
        assert_eq!(remove(&environment, &home.folders).unwrap(), [generation.prefix(), notes]);
        assert_eq!(files::entries(&generation.prefix()).unwrap(), [generation.prefix().join("weights.pt")]);
    }
}
