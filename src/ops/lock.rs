//! `lock`.

use std::collections::BTreeMap;

use rattler_conda_types::Subdir;

use crate::{
    env::store::{environment::Environment, journal, project},
    model::{error::Result, lock_format, locks::Locks, package_list},
    ops::{project_lock, project_lock::Resolved, session::Session},
    resolve::resolution::{PassedOver, Update},
};

pub struct LockResult {
    pub locks: Locks,
    pub has_changed: bool,
    /// How the packages of each variant and platform differ from before.
    pub changes: BTreeMap<(String, Subdir), Vec<String>>,
    pub passed_over: Vec<PassedOver>,
}

impl LockResult {
    fn unchanged(locks: Locks) -> Self {
        Self { locks, has_changed: false, changes: BTreeMap::new(), passed_over: Vec::new() }
    }
}

/// Changes nothing, and fails if the lock is stale.
pub fn check(session: &Session) -> Result<LockResult> {
    let project = session.project()?;
    let inputs = project::read_inputs(&project, session.catalog())?;
    project_lock::require_fresh(session, &inputs, project::read_lock(&project)?).map(LockResult::unchanged)
}

pub fn lock(session: &Session) -> Result<LockResult> {
    let project = session.project()?;
    let _held = journal::lock_environment(&session.context, &Environment::of_project(session.folders(), &project))?;
    let inputs = project::read_inputs(&project, session.catalog())?;
    let previous = project::read_lock(&project)?;
    if project_lock::staleness(session, &inputs, previous.as_ref())?.is_empty()
        && let Some(lock) = previous
    {
        return Ok(LockResult::unchanged(lock));
    }

    let Resolved { locks, passed_over } = project_lock::resolve(session, &inputs, previous.as_ref(), &Update::Nothing)
        .map_err(|error| error.in_project(true))?;
    project::write(&project.join(crate::model::lock::FILE_NAME), &lock_format::render(&locks)?)?;
    let mut changes = BTreeMap::new();
    for (name, lock) in previous.unwrap_or_default().variants {
        for (platform, old) in lock.platforms {
            if let Some(new) = locks.variants.get(&name).and_then(|lock| lock.platforms.get(&platform)) {
                changes.insert((name.clone(), platform), package_list::differences(&old.packages(), &new.packages()));
            }
        }
    }
    Ok(LockResult { locks, has_changed: true, changes, passed_over })
}
