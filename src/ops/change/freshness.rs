//! Whether a generation is what a manifest and its lock ask for. `sync`, `run` and the stamp all go by this.

use crate::{
    env::{
        install::local_sources::LocalSources,
        store::{editables, generation::Generation, project, stamp::Stamp},
    },
    model::{error::Result, groups::Selection},
    ops::{project_lock, session::Session, variants::view::View},
};

/// Other requests or variables make a generation even with the same packages: they can change what is compiled,
/// and can be rolled back.
pub fn is_made_from(session: &Session, generation: &Generation, view: &View) -> Result<bool> {
    let View { inputs, lock, groups } = view;
    let its_lock = generation.lock()?;
    let old = its_lock.platform(session.platform()?)?;
    let new = lock.platform(session.platform()?)?;
    Ok(old.pypi == new.pypi
        && old.packages() == new.packages()
        && its_lock.requests == lock.requests
        && its_lock.build_inputs == lock.build_inputs
        && generation.record.variables == inputs.manifest.variables
        && generation.record.paths == inputs.manifest.paths
        && generation.record.groups == *groups
        && generation.record.local_sources
            == LocalSources::read(inputs, new, &generation.record.packed_files).digests()
        && editables::stale(session.folders(), &generation.record)?.is_empty())
}

/// The same for a project's files as they are now, with a lock that is not stale. Unless groups are named, its own will do.
pub fn matches_project(session: &Session, generation: &Generation) -> Result<bool> {
    let project = generation.environment.base();
    let inputs = project::read_inputs(project, session.catalog())?;
    let Some(locks) = project::read_lock(project)? else { return Ok(false) };
    let variant = generation.environment.variant_name();
    if !project_lock::staleness(session, &inputs, Some(&locks))?.is_empty() || !locks.variants.contains_key(variant) {
        return Ok(false);
    }
    let view = if session.groups == Selection::default() {
        View::installing(&inputs, &locks, variant, generation.record.groups.clone())?
    } else {
        View::of(&inputs, &locks, variant, &session.groups)?
    };
    is_made_from(session, generation, &view)
}

/// `None` unless the generation matches its project. With no stamp, the next command looks in full.
pub fn stamp(session: &Session, generation: &Generation) -> Option<Stamp> {
    let project = generation.environment.base();
    let inputs = project::read_inputs(project, session.catalog()).ok()?;
    // Taken before the comparison, so that no edit can fall between the two.
    let stamp = Stamp::of(&inputs, &project::read_lock(project).ok()??, &generation.record.packed_files).ok()?;
    matches_project(session, generation).ok()?.then_some(stamp)
}
