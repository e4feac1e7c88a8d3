//! Changes an environment and its project's files together, so that a crash leaves both old or both new.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    env::store::{environment::Environment, generation::Generation, lifecycle, project, spare, trust},
    model::error::{Error, Result},
    sources::{context::Context, settings::folders::Folders},
    util::{
        error::{InputError, SystemError},
        file_lock::{Access, FileLock},
        files, stored, users_file,
    },
};

const FORMAT: u32 = 1;

/// Says that the project's files are to become those of a generation, once that is current.
#[derive(Serialize, Deserialize)]
struct Journal {
    format: u32,
    generation: u32,
    /// The digests of the two files before; one that was edited since is left alone.
    before: [String; 2],
}

fn path_of(environment: &Environment) -> PathBuf {
    environment.folder.join(lifecycle::JOURNAL)
}

pub fn is_pending(environment: &Environment) -> bool {
    path_of(environment).exists()
}

/// Held by every command that changes an environment. Taking it finishes what a killed one left.
pub fn lock_environment(context: &Context, environment: &Environment) -> Result<FileLock> {
    let lock =
        context.lock_file(&environment.lock_path(), Access::Exclusive, &format!("changing {}", environment.name))?;
    if let Some(project) = &environment.project {
        match finish(environment, project) {
            Err(error @ (Error::System(SystemError::DiskFull(_)) | Error::Input(InputError::NewerFormat { .. }))) => {
                return Err(error);
            }
            // The project's files then stand, and the next sync follows them.
            Err(error) => {
                context.reporter.warn(&format!("an interrupted change could not be finished: {error}"));
                files::remove(&path_of(environment))?;
            }
            Ok(()) => {}
        }
        for name in project::FILE_NAMES {
            files::sweep_staged(&project.join(name));
        }
    }
    Ok(lock)
}

/// Makes a saved generation current, and a project's files its own.
pub fn commit(folders: &Folders, generation: &Generation) -> Result<()> {
    let environment = &generation.environment;
    match &environment.project {
        None => lifecycle::switch_to(environment, generation.number)?,
        Some(project) => {
            let was_trusted = trust::is_granted(folders, project)?;
            switch_with_files(generation, project)?;
            if environment.variant.is_some() {
                trust::touch(folders, project);
            }
            // An edit that cuenv made for the user is no reason to ask them again.
            if was_trusted
                && !generation.record.is_unapproved
                && let Err(error) = trust::grant(folders, project)
            {
                tracing::info!("the project has to be allowed again: {error}");
            }
        }
    }
    // The home folder may be full or read-only, and the environment works without it.
    if let Err(error) = spare::keep(folders, generation) {
        tracing::info!("no spare copy of the lock was kept: {error}");
    }
    Ok(())
}

fn switch_with_files(generation: &Generation, project: &Path) -> Result<()> {
    let environment = &generation.environment;
    let pointer = environment.pointer()?;
    let mut originals = Vec::new();
    for path in project::FILE_NAMES.map(|name| project.join(name)) {
        originals.push((files::if_present(fs_err::read(&path))?, path));
    }
    begin(generation, project)?;
    lifecycle::switch_to(environment, generation.number)?;
    let Err(error) = finish(environment, project) else { return Ok(()) };

    // If this fails too, the journal stays, and the next command finishes the change.
    for (original, path) in originals {
        match original {
            Some(bytes) if project::read_bytes(&path)? != bytes => users_file::write(&path, &bytes)?,
            Some(_) => {}
            None => files::remove(&path)?,
        }
    }
    lifecycle::point_at(environment, pointer)?;
    files::remove(&path_of(environment))?;
    Err(error)
}

fn begin(generation: &Generation, project: &Path) -> Result<()> {
    let journal = Journal { format: FORMAT, generation: generation.number, before: project::digests(project)? };
    Ok(stored::write(&path_of(&generation.environment), &journal)?)
}

fn finish(environment: &Environment, project: &Path) -> Result<()> {
    if !is_pending(environment) {
        return Ok(());
    }
    let journal: Journal = stored::read(&path_of(environment), FORMAT)?;
    if let Some(current) = Generation::current(environment)?
        && current.number == journal.generation
    {
        for (name, before) in project::FILE_NAMES.into_iter().zip(journal.before) {
            if project::file_digest(&project.join(name))? == before {
                project::write(&project.join(name), &fs_err::read_to_string(current.file(name))?)?;
            }
        }
    }
    Ok(files::remove(&path_of(environment))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        env::store::sample::{self, Home},
        model::manifest,
    };

    /// A project whose files say `old`, and a generation that says `new` and whose commit has just begun.
    fn interrupted(home: &Home) -> Generation {
        let project = home.root.path();
        let environment = Environment::of_project(&home.folders, project);
        commit(&home.folders, &sample::staged(&environment, "old")).unwrap();
        let generation = sample::staged(&environment, "new");
        begin(&generation, project).unwrap();
        generation
    }

    fn files_after_recovery(home: &Home, generation: &Generation) -> [String; 2] {
        finish(&generation.environment, home.root.path()).unwrap();
        assert!(!is_pending(&generation.environment));
        project::FILE_NAMES.map(|name| fs_err::read_to_string(home.root.path().join(name)).unwrap())
    }

    #[test]
    fn a_kill_before_the_switch_leaves_both_files_old() {
        let home = Home::temporary();
        assert_eq!(files_after_recovery(&home, &interrupted(&home)), ["old", "old"]);
    }

    #[test]
    fn a_kill_after_the_switch_makes_both_files_new() {
        let home = Home::temporary();
        let generation = interrupted(&home);
        lifecycle::switch_to(&generation.environment, generation.number).unwrap();
        assert_eq!(files_after_recovery(&home, &generation), ["new", "new"]);
    }

    #[test]
    fn an_edit_since_the_kill_is_kept() {
        let home = Home::temporary();
        let generation = interrupted(&home);
        lifecycle::switch_to(&generation.environment, generation.number).unwrap();
        fs_err::write(home.root.path().join(manifest::FILE_NAME), "edited").unwrap();
        assert_eq!(files_after_recovery(&home, &generation), ["edited", "new"]);
    }

    #[test]
    fn cuenvs_own_edit_keeps_trust_and_does_not_grant_it() {
        let home = Home::temporary();
        let project = home.root.path();
        let environment = Environment::of_project(&home.folders, project);
        commit(&home.folders, &sample::staged(&environment, "one")).unwrap();
        assert!(!trust::is_granted(&home.folders, project).unwrap());
        trust::grant(&home.folders, project).unwrap();
        commit(&home.folders, &sample::staged(&environment, "two")).unwrap();
        assert!(trust::is_granted(&home.folders, project).unwrap());
    }
}
