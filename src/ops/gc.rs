//! `gc`.

use std::path::Path;

use crate::{
    env::store::{environment::Environment, journal, registry},
    model::error::{Error, Result},
    ops::{
        garbage::{Garbage, Reach},
        session::Session,
    },
    sources::cache::fetch,
    util::file_lock::{Access, FileLock},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sweep {
    Look,
    /// Looks under the locks, one environment's at a time and then the cache's, and deletes what it finds.
    Delete,
}

pub fn collect(session: &Session, reach: Reach, sweep: Sweep) -> Result<Garbage<'_>> {
    let mut garbage = Garbage::new(session.folders(), session.platform()?, reach);
    for folder in registry::marked_folders(session.folders())? {
        let first = garbage.items.len();
        match look_in(session, &folder, sweep, &mut garbage) {
            Ok(_lock) if sweep == Sweep::Delete => garbage.delete_from(first)?,
            Ok(_) => {}
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => {
                garbage.items.truncate(first);
                session.reporter().warn(&format!("{} is left as it is: {error}", folder.display()));
            }
        }
    }

    let first = garbage.items.len();
    let _lock =
        if sweep == Sweep::Delete { Some(fetch::lock_cache(&session.context, Access::Exclusive)?) } else { None };
    garbage.look_in_cache()?;
    if sweep == Sweep::Delete {
        garbage.delete_from(first)?;
    }
    Ok(garbage)
}

/// Returns the environment's lock, where it took one.
fn look_in(session: &Session, folder: &Path, sweep: Sweep, garbage: &mut Garbage) -> Result<Option<FileLock>> {
    let environment = Environment::open(folder)?;
    let lock =
        if sweep == Sweep::Delete { Some(journal::lock_environment(&session.context, &environment)?) } else { None };
    garbage.look_in(&environment)?;
    Ok(lock)
}
