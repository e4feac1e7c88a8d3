//! `lock`.

use std::collections::BTreeMap;

use rattler_conda_types::Subdir;

use crate::{
    env::store::{environment::Environment, journal, project},
    model::{error::Result, lock::Lock, lock_format, package_list},
    ops::{project_lock, session::Session},
    resolve::resolution::{PassedOver, Resolution, Update},
};

pub struct LockResult {
    pub lock: Lock,
    pub has_changed: bool,
    /// How each platform's packages differ from before.
    pub changes: BTreeMap<Subdir, Vec<String>>,
    pub passed_over: Vec<PassedOver>,
}

impl LockResult {
    fn unchanged(lock: Lock) -> Self {
        Self { lock, has_changed: false, changes: BTreeMap::new(), passed_over: Vec::new() }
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

    let Resolution { lock, passed_over } = project_lock::resolve(session, &inputs, previous.as_ref(), &Update::Nothing)
        .map_err(|error| error.in_project(true))?;
    project::write(&project.join(crate::model::lock::FILE_NAME), &lock_format::render(&lock)?)?;
    let mut changes = BTreeMap::new();
    for (platform, old) in previous.unwrap_or_default().platforms {
        if let Some(new) = lock.platforms.get(&platform) {
            changes.insert(platform, package_list::differences(&old.packages(), &new.packages()));
        }
    }
    Ok(LockResult { lock, has_changed: true, changes, passed_over })
}
