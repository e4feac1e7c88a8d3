//! `rollback`.

use std::path::Path;

use crate::{
    env::{
        install::unmanaged::Unmanaged,
        store::{generation::Generation, project},
    },
    model::{error::Result, errors::usage::UsageError},
    ops::{
        change::{held::Held, planning, request::Outcome, steps},
        session::Session,
    },
    util::{files, paths},
};

/// To the generation of that number, else to the one that the current one replaced.
pub fn rollback(session: &Session, name: Option<&str>, to: Option<u32>) -> Result<Outcome> {
    let held = Held::open(session, session.environment(name)?)?;
    let environment = &held.environment;
    let current = Generation::require_current(environment)?;
    let number = to.or(current.record.parent);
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
    if earlier.has_prefix() {
        warn_of_packages_left(session, &current, &earlier)?;
    }
    steps::carry_out(&held, planning::plan_rollback(&held, &current, earlier)?)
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
        session
            .reporter()
            .warn(&format!("{name} had changes that were never synced; they are kept in {}", paths::file_name(&copy)));
    }
    Ok(())
}

fn warn_of_packages_left(session: &Session, current: &Generation, earlier: &Generation) -> Result<()> {
    let there = Unmanaged::in_generation(earlier, session.platform()?)?.names();
    let mut left = Unmanaged::in_generation(current, session.platform()?)?.names();
    left.retain(|name| !there.contains(name));
    if !left.is_empty() {
        session.reporter().warn(&format!(
            "installed by hand since, and staying in generation {}: {}",
            current.number,
            left.join(", ")
        ));
    }
    Ok(())
}
