//! `update`.

use crate::{
    model::{error::Result, errors::usage::UsageError, lock::Locked, package_names, route::Route},
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, LockSource, Outcome, Request},
            steps,
        },
        session::Session,
    },
    resolve::resolution::Update,
    util::text,
};

/// With no `packages`, all of them.
pub fn update(
    session: &Session,
    name: Option<&str>,
    packages: Vec<String>,
    route: Option<Route>,
    options: ChangeOptions,
) -> Result<Outcome> {
    let held = Held::open(session, session.environment(name)?)?;
    let manifest = held.manifest_text()?;
    let previous = held.lockfile()?;
    if let Some(lock) = &previous
        && let Some(locked) = lock.platforms.get(&session.platform()?)
    {
        require_locked(&packages, locked)?;
    }
    let update = if packages.is_empty() { Update::Everything } else { Update::Packages(packages) };
    let mut request = Request::new(&manifest, LockSource::Resolve { previous, update }, options);
    if let Some(route) = route {
        request.manifest.set("route", route.name())?;
    }
    steps::apply(&held, request)
}

fn require_locked(packages: &[String], locked: &Locked) -> Result<(), UsageError> {
    let known: Vec<_> = locked.packages().iter().map(|package| package_names::normalize(&package.name)).collect();
    let Some(unknown) = packages.iter().find(|name| !known.contains(&package_names::normalize(name))) else {
        return Ok(());
    };
    let hint = text::did_you_mean(unknown, known.iter().map(String::as_str))
        .unwrap_or("`cuenv add` installs a package".into());
    Err(UsageError::NotLocked { name: unknown.clone(), hint })
}
