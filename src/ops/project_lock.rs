//! A project's lock: whether it is stale, and making a new one.

use crate::{
    env::store::{environment::Environment, generation::Generation, project},
    model::{error::Result, errors::solve::SolveError, inputs::Inputs, lock::Lock, manifest::Manifest},
    ops::{gpu_fit, session::Session},
    resolve::resolution::{Resolution, Update},
    sources::checksum::Checksum,
    util::{paths, text},
};

/// Why `lock` does not answer `inputs` on this machine; nothing if it does.
pub fn staleness(session: &Session, inputs: &Inputs, lock: Option<&Lock>) -> Result<Vec<String>> {
    Ok(match lock {
        Some(lock) => [lock.staleness(inputs, session.default_platform()?), changed_archives(inputs, lock)?].concat(),
        None => vec!["there is no cuenv.lock".into()],
    })
}

/// The local wheels and source archives that were rebuilt under the same name. One that is gone may be in the cache.
fn changed_archives(inputs: &Inputs, lock: &Lock) -> Result<Vec<String>> {
    let packages = lock.platforms.values().flat_map(|locked| &locked.pypi).filter(|package| package.is_local());
    let archives = packages.filter_map(|package| Some((package.location.as_str(), package.sha256.as_ref()?)));
    let mut changed = Vec::new();
    for (file, hash) in text::unique(archives) {
        let path = paths::normalize(&inputs.base().join(file));
        if path.is_file() && Checksum::sha256_of(&path)?.hex() != hash {
            changed.push(format!("~ {file}"));
        }
    }
    Ok(changed)
}

/// The lock, if it is not stale.
pub fn require_fresh(session: &Session, inputs: &Inputs, lock: Option<Lock>) -> Result<Lock> {
    let changes = staleness(session, inputs, lock.as_ref())?;
    match lock {
        Some(lock) if changes.is_empty() => Ok(lock),
        _ => Err(SolveError::StaleLock { changes }.into()),
    }
}

/// Resolves, and refuses a result that does not run on the manifest's `gpus:`.
pub fn resolve(session: &Session, inputs: &Inputs, previous: Option<&Lock>, update: &Update) -> Result<Resolution> {
    let resolution = session.resolver()?.resolve(inputs, previous, update)?;
    gpu_fit::require_listed_gpus(session, inputs, &resolution.lock)?;
    Ok(resolution)
}

/// A project's own files, which must agree; else the current generation's.
pub fn locked_files(session: &Session, environment: &Environment) -> Result<(Manifest, Lock)> {
    let Some(project) = &environment.project else {
        let current = Generation::require_current(environment)?;
        return Ok((current.manifest(session.catalog())?, current.lock()?));
    };
    let inputs = project::read_inputs(project, session.catalog())?;
    let lock = require_fresh(session, &inputs, project::read_lock(project)?)?;
    Ok((inputs.manifest, lock))
}
