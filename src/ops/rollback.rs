//! `rollback`.

use std::path::Path;

use crate::{
    env::{
        by_hand::retention,
        store::{generation::Generation, project},
    },
    model::{error::Result, errors::usage::UsageError},
    ops::{
        change::{
            held::Held,
            planning,
            request::{Conclusion, Outcome},
            steps,
        },
        session::Session,
    },
    util::{files, paths, text, users_file},
};

/// To the generation of that number, else to the one that the current one replaced.
pub fn rollback(session: &Session, name: Option<&str>, to: Option<u32>) -> Result<Outcome> {
    let held = Held::open(session, session.existing_environment(name)?)?;
    let environment = &held.environment;
    let mut current = Generation::require_current(environment)?;
    let number = to.or(current.record.reused_after).or(current.record.parent);
    let Some(earlier) =
        Generation::history(environment)?.into_iter().find(|generation| Some(generation.number) == number)
    else {
        let wanted = to.map_or("earlier generation".into(), |number| format!("generation {number}"));
        return Err(UsageError::NoGeneration {
            environment: environment.name.clone(),
            wanted,
            selector: environment.selector(),
        }
        .into());
    };
    if let Some(project) = &environment.project {
        keep_edits(session, project, &current)?;
    }
    let outcome = steps::carry_out(&held, planning::plan_rollback(&held, &current, earlier)?)?;
    // That step is undone, and a later rollback from this generation goes to its parent.
    if current.record.reused_after.take().is_some() {
        current.save_record()?;
    }
    let restored = Generation::require_current(environment)?;
    if outcome.conclusion == Conclusion::Returned && restored.number != current.number {
        warn_of_what_stays(session, &current, &restored);
    }
    if environment.project.is_some() && !restored.record.stamp.holds() {
        warn_of_changed_inputs(session, &restored);
    }
    Ok(outcome)
}

/// A project's files are about to be replaced; edits that no generation holds are kept beside them.
fn keep_edits(session: &Session, project: &Path, current: &Generation) -> Result<()> {
    for name in project::FILE_NAMES {
        let path = project.join(name);
        if !files::exists(&path)? || project::read_text(&path)? == project::read_text(&current.file(name))? {
            continue;
        }
        let mut copies = (1..).map(|number| path.with_added_extension(format!("edited-{number}")));
        let copy = copies.find(|copy| !copy.exists()).unwrap_or_default();
        fs_err::copy(&path, &copy)?;
        users_file::give_to_owner_of_folder(&copy);
        session
            .reporter()
            .warn(&format!("{name} had changes that were never synced; they are kept in {}", paths::file_name(&copy)));
    }
    Ok(())
}

fn warn_of_what_stays(session: &Session, left: &Generation, restored: &Generation) {
    let names =
        retention::release_to(left, restored).and_then(|()| retention::held_only_by(left, None)).unwrap_or_default();
    if !names.is_empty() {
        let names = text::some_of(names);
        session
            .reporter()
            .warn(&format!("added or edited by hand since, and staying in generation {}: {names}", left.number));
    }
}

/// A rollback restores the project's two files, and none of those that they name.
fn warn_of_changed_inputs(session: &Session, restored: &Generation) {
    let project = restored.environment.base();
    let is_restored = |path: &&Path| project::FILE_NAMES.iter().any(|name| **path == project.join(name));
    let changed = restored.record.stamp.changed().filter(|path| !is_restored(path));
    let mut names = text::some_of(changed.map(|path| paths::relative_text(path, project)));
    if names.is_empty() {
        names = "a file that cuenv.yaml names".into();
    }
    session.reporter().warn(&format!(
        "the next `cuenv sync` or `cuenv run` will undo this rollback, unless you also restore {names}"
    ));
}
