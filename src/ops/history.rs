//! `history`, which works from stored locks alone.

use std::collections::BTreeMap;

use crate::{
    env::store::{environment::Environment, generation::Generation},
    model::{error::Result, package_list},
    ops::session::Session,
};

pub struct Revision {
    pub generation: Generation,
    pub is_current: bool,
    /// From its parent; every package, where it has none or that one's lock is gone.
    pub changes: Vec<String>,
    pub has_known_parent: bool,
    pub package_count: usize,
}

/// The oldest first.
pub fn history(session: &Session, environment: &Environment) -> Result<Vec<Revision>> {
    let platform = session.platform()?;
    let current = Generation::require_current(environment)?.number;
    let generations = Generation::history(environment)?;
    // A purge may have taken an old lock.
    let packages_of = |generation: &Generation| Some((generation.number, generation.locked(platform).ok()?.packages()));
    let packages: BTreeMap<_, _> = generations.iter().filter_map(packages_of).collect();
    let revision = |generation: Generation| {
        let before = generation.record.parent.and_then(|parent| packages.get(&parent));
        let after = packages.get(&generation.number);
        Revision {
            is_current: generation.number == current,
            changes: package_list::differences(before.map_or(&[], Vec::as_slice), after.map_or(&[], Vec::as_slice)),
            has_known_parent: before.is_some(),
            package_count: after.map_or(0, Vec::len),
            generation,
        }
    };
    Ok(generations.into_iter().map(revision).collect())
}
