//! `remove`.

use std::path::PathBuf;

use crate::{
    env::store::{environment::Environment, generation::Generation, journal, lifecycle, spare, uses},
    model::{
        error::{Error, Result},
        errors::{environment::EnvironmentError, usage::UsageError},
    },
    ops::{
        kernel,
        session::{Confirm, Session},
    },
    util::error::InputError,
};

pub struct Removed {
    pub name: String,
    /// What cuenv did not make, and so left.
    pub kept: Vec<PathBuf>,
}

pub fn remove(session: &Session, name: &str, confirm: Confirm) -> Result<Removed> {
    let folders = session.folders();
    let exists =
        |environment: &Environment| Ok::<_, Error>(environment.is_marked()? || spare::exists(folders, environment));
    // A damaged environment must be removable too, so its files are not read.
    let environment = match Environment::named(folders, name) {
        Ok(named) if exists(&named)? => named,
        _ => session.environment(Some(name))?,
    };
    if !exists(&environment)? {
        return Err(UsageError::NothingToRemove(environment.name).into());
    }
    if let Err(error @ Error::Input(InputError::NewerFormat { .. })) = Environment::open(&environment.folder) {
        return Err(error);
    }

    let _lock = journal::lock_environment(&session.context, &environment)?;
    let mut users = Vec::new();
    for generation in
        Generation::history(&environment).unwrap_or_default().iter().filter(|generation| generation.has_prefix())
    {
        users.extend(uses::users(generation)?);
    }
    if !users.is_empty() {
        let in_use = EnvironmentError::InUse { name: environment.name.clone(), users };
        if !confirm(&format!("{in_use}. Remove it anyway?")) {
            return Err(in_use.into());
        }
    }
    if let Err(error) = kernel::remove(session, &environment) {
        session.reporter().warn(&format!("its Jupyter kernel, if it has one, is left: {error}"));
    }
    Ok(Removed { kept: lifecycle::remove(&environment, folders)?, name: environment.name })
}
