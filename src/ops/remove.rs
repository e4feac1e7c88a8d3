//! `remove`.

use std::path::{Path, PathBuf};

use crate::{
    env::{
        by_hand::retention,
        install::patches,
        store::{environment::Environment, generation::Generation, journal, lifecycle, project, registry, spare, uses},
    },
    model::{
        error::{Error, Result},
        errors::{environment::EnvironmentError, usage::UsageError},
        package_names,
    },
    ops::{
        kernel,
        session::{Confirm, Session},
    },
    util::{error::InputError, text},
};

pub struct Removed {
    pub name: String,
    /// What cuenv did not make, and so left.
    pub kept: Vec<PathBuf>,
    /// The packages and files of the user's that went with it.
    pub dropped: Vec<String>,
}

/// What of the user's lies in the folders that `remove` deletes, in any generation.
pub fn would_drop(environment: &Environment) -> Result<Vec<String>> {
    let unknown = |number: u32| format!("anything of yours in generation {number} (its records cannot be read)");
    let mut dropped: Vec<_> = lifecycle::unreadable(environment)?.into_iter().map(unknown).collect();
    for generation in Generation::on_disk(environment).unwrap_or_default().iter().rev() {
        let mut names = retention::held_only_by(generation, None).unwrap_or_else(|_| vec![unknown(generation.number)]);
        let is_left = |name: &String| {
            let top = Path::new(name).iter().next().unwrap_or_default();
            generation.prefix().join(top).exists() && !generation.own_folders().any(|own| top == own)
        };
        names.retain(|name| !is_left(name));
        dropped.extend(names);
    }
    Ok(text::unique(dropped))
}

pub fn find(session: &Session, name: &str) -> Result<Environment> {
    let folders = session.folders();
    let exists =
        |environment: &Environment| Ok::<_, Error>(environment.is_marked()? || spare::exists(folders, environment));
    // A damaged environment must be removable too, so its files are not read.
    let environment = match Environment::named(folders, name) {
        Ok(named) if exists(&named)? => named,
        _ if is_package_here(session, name) => {
            return Err(UsageError::UnknownEnvironment {
                name: name.into(),
                hint: format!("`remove` deletes an environment; to take the package out, run `cuenv drop {name}`"),
            }
            .into());
        }
        _ => session.existing_environment(Some(name))?,
    };
    if !exists(&environment)? {
        return Err(UsageError::NothingToRemove(environment.name).into());
    }
    if let Err(error @ Error::Input(InputError::NewerFormat { .. })) = Environment::open(&environment.folder) {
        return Err(error);
    }
    Ok(environment)
}

/// Whether this names no environment, but a package of the one that is implied.
fn is_package_here(session: &Session, name: &str) -> bool {
    let is_in_lock = || -> Result<bool> {
        let environment = session.any_variant(None)?;
        let locks = match &environment.project {
            Some(project) => project::read_lock(project)?.unwrap_or_default(),
            None => Generation::require_current(&environment)?.locks()?,
        };
        Ok(locks.all_locked().any(|locked| patches::is_locked(locked, &package_names::normalize(name))))
    };
    session.any_variant(Some(name)).is_err() && is_in_lock().unwrap_or(false)
}

/// `confirm` is asked about one that is in use, and `may_drop` about what of the user's would go.
pub fn remove(session: &Session, environment: Environment, confirm: Confirm, may_drop: Confirm) -> Result<Removed> {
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
    let dropped = would_drop(&environment)?;
    if !dropped.is_empty()
        && !may_drop(&format!("This drops {}, which cuenv cannot rebuild. Go on?", text::some_of(&dropped)))
    {
        return Err(EnvironmentError::RemovalDeclined(environment.name).into());
    }
    if let Err(error) = kernel::remove(session, &environment) {
        session.reporter().warn(&format!("its Jupyter kernel, if it has one, is left: {error}"));
    }
    if let Some(project) = &environment.project {
        let others = registry::of_project(session.folders(), project)?
            .into_iter()
            .filter(|other| other.folder != environment.folder);
        let others = text::join(others.map(|other| other.label()), ", ");
        if !others.is_empty() {
            session.reporter().inform(&format!("These stay: {others}. `cuenv remove . --variant V` deletes one."));
        }
    }
    Ok(Removed { kept: lifecycle::remove(&environment, session.folders())?, dropped, name: environment.name })
}
