//! `repair`.

use std::path::PathBuf;

use crate::{
    env::store::{
        environment::Environment,
        generation::Generation,
        inventory::Inventory,
        journal, lifecycle,
        project::{self, ProjectFiles},
        spare::{self, Spare},
    },
    model::{error::Result, lock, lock_format},
    ops::{
        change::{
            held::Held,
            request::{ByHand, ChangeOptions, LockSource, Motive, Outcome, Request},
            steps,
        },
        session::Session,
    },
    util::{files, os},
};

pub struct Repaired {
    pub outcome: Outcome,
    /// The files that were gone or modified, relative to the prefix; `None` if too much was gone to tell.
    pub restored: Option<Vec<PathBuf>>,
}

pub fn repair(session: &Session, name: Option<&str>, options: ChangeOptions) -> Result<Repaired> {
    let folders = session.folders();
    // A purge may have taken the very files by which an environment is found.
    let environment = match name.map(|name| Environment::named(folders, name)) {
        Some(Ok(named)) if spare::exists(folders, &named) => named,
        _ => session.environment(name)?,
    };
    let spare = restore_records(session, &environment)?;

    let held = Held::open(session, environment)?;
    let (manifest, lock) = match spare {
        Some(texts) if held.environment.project.is_none() => {
            (texts.manifest, Some(lock_format::parse(lock::FILE_NAME, &texts.lock)?))
        }
        _ => (held.manifest_text()?, held.lockfile()?),
    };
    session.reporter().step("Checking every file against its hash");
    let restored = match &held.current {
        Some(current) if current.is_complete() => Some(modified_files(session, current)?),
        _ => None,
    };
    let lock = if options.by_hand == ByHand::Adopt { LockSource::keeping(lock) } else { LockSource::Frozen(lock) };
    let outcome = steps::apply(&held, Request { motive: Motive::Repair, ..Request::new(&manifest, lock, options) })?;
    Ok(Repaired { outcome, restored })
}

fn modified_files(session: &Session, current: &Generation) -> Result<Vec<PathBuf>> {
    let modified = Inventory::of(current)?.damaged();
    // The cache's copy and this one make two.
    if modified.iter().any(|file| os::stored(&current.prefix().join(file)).is_some_and(|stored| stored.links > 2)) {
        session.reporter().warn("a modified file is also linked elsewhere: repair the other environments too");
    }
    Ok(modified)
}

/// Puts back what a purge took of the environment's own records. If too little is left for that,
/// it is left with no current generation, and this returns the files to build one from.
fn restore_records(session: &Session, environment: &Environment) -> Result<Option<ProjectFiles>> {
    let _lock = journal::lock_environment(&session.context, environment)?;
    let read_spare = || spare::read(session.folders(), environment);
    // With only the pointer gone, the generation may hold packages that were installed by hand.
    if !environment.has_pointer_file()?
        && let Some(spare) = read_spare()?
        && Generation::is_recorded(environment, spare.generation)?
    {
        lifecycle::switch_to(environment, spare.generation)?;
    }
    let current = match environment.pointer()? {
        Some(pointer) if Generation::is_recorded(environment, pointer.current)? => {
            Some(Generation::open(environment, pointer.current)?)
        }
        _ => None,
    };
    let has_its_files =
        current.as_ref().is_some_and(|current| project::FILE_NAMES.iter().all(|name| current.file(name).exists()));
    let spare = if has_its_files { None } else { read_spare()? };
    if !environment.is_marked()? && (current.is_some() || spare.is_some()) {
        environment.mark()?;
    }

    match (current, spare) {
        // Only its manifest or its lock is gone.
        (Some(current), Some(spare)) if current.number == spare.generation => {
            current.save(&spare.into_files(), Some(&spare::path_of(session.folders(), environment)))?;
            Ok(None)
        }
        // It must be built anew: from the spare copy, or from a project's own files.
        (_, spare) if !has_its_files && (spare.is_some() || environment.project.is_some()) => {
            files::remove(&environment.pointer_file())?;
            Ok(spare.map(Spare::into_files))
        }
        _ => Ok(None),
    }
}
