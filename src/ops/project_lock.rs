//! A project's lock: whether it is stale, and making a new one.

use crate::{
    discover::input_files,
    env::store::{environment::Environment, generation::Generation, project},
    model::{
        error::{Error, Result},
        errors::solve::SolveError,
        groups::Selection,
        inputs::Inputs,
        lock::Lock,
        locks::Locks,
        manifest::Manifest,
    },
    ops::{
        gpu_fit, group_packages,
        session::Session,
        variants::{builds::Build, view::View},
    },
    resolve::{
        resolution::{PassedOver, Resolution, Update},
        sibling,
    },
    sources::checksum::Checksum,
    util::{paths, text},
};

#[derive(Clone)]
pub struct Resolved {
    pub locks: Locks,
    pub passed_over: Vec<PassedOver>,
}

/// Why `locks` do not answer `inputs` on this machine; nothing if they do.
pub fn staleness(session: &Session, inputs: &Inputs, locks: Option<&Locks>) -> Result<Vec<String>> {
    let Some(locks) = locks else { return Ok(vec!["there is no cuenv.lock".into()]) };
    Ok([locks.staleness(inputs, session.default_platform_for(&inputs.manifest)?), changed_archives(inputs, locks)?]
        .concat())
}

/// The local wheels and source archives that were rebuilt under the same name. One that is gone may be in the cache.
fn changed_archives(inputs: &Inputs, locks: &Locks) -> Result<Vec<String>> {
    let packages = locks.all_locked().flat_map(|locked| &locked.pypi).filter(|package| package.is_local());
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
pub fn require_fresh(session: &Session, inputs: &Inputs, lock: Option<Locks>) -> Result<Locks> {
    let changes = staleness(session, inputs, lock.as_ref())?;
    match lock {
        Some(lock) if changes.is_empty() => Ok(lock),
        _ => Err(SolveError::StaleLock { changes }.into()),
    }
}

/// Resolves each variant, and refuses a result that does not run on its `gpus:`.
pub fn resolve(session: &Session, inputs: &Inputs, previous: Option<&Locks>, update: &Update) -> Result<Resolved> {
    let builds = session.builds(inputs, previous)?;
    let mut locks =
        Locks { requests: inputs.requests.clone(), build_inputs: inputs.build_inputs.clone(), ..Locks::default() };
    let mut passed_over = Vec::new();
    for build in &builds {
        let earlier = previous.and_then(|previous| previous.variants.get(&build.name));
        // A variant that is new starts from the versions that the others had, until one of them is solved.
        let unsolved = previous.iter().flat_map(|previous| previous.variants.values()).filter(|_| earlier.is_none());
        let kept = |lock: &Lock| Lock {
            platforms: lock.platforms.iter().map(|(platform, locked)| (*platform, update.kept_of(locked))).collect(),
            ..Lock::default()
        };
        let siblings: Vec<_> = locks.variants.values().cloned().chain(unsolved.map(kept)).collect();
        let resolution = match resolve_build(session, build, &siblings, earlier, update) {
            Err(error) if builds.len() > 1 && !matches!(error, Error::Misfit(_)) => {
                return Err(error.at(format!("the variant {}", build.name)));
            }
            outcome => outcome?,
        };
        passed_over.extend(resolution.passed_over);
        locks.variants.insert(build.name.clone(), resolution.lock);
    }
    // A version that one variant had to take is handed back to the first, and from there on to the last.
    let backward = (0..builds.len()).rev().map(|place| (place, place + 1..builds.len()));
    let forward = (0..builds.len()).map(|place| (place, 0..place));
    for (place, lenders) in backward.chain(forward) {
        let build = &builds[place];
        let earlier = previous.and_then(|previous| previous.variants.get(&build.name));
        let lenders: Vec<_> = locks.variants[lenders].values().cloned().collect();
        if let Some(aligned) = aligned_with(session, build, &locks.variants[place], &lenders, earlier, update)? {
            locks.variants[place] = aligned;
        }
    }
    Ok(Resolved { locks, passed_over })
}

/// `own` with the versions of `lenders` wherever it can have them, but for what was locked already on any platform.
fn aligned_with(
    session: &Session,
    build: &Build,
    own: &Lock,
    lenders: &[Lock],
    earlier: Option<&Lock>,
    update: &Update,
) -> Result<Option<Lock>> {
    let mut movable = Vec::new();
    for (platform, locked) in &own.platforms {
        if let Some(lender) = lenders.iter().find_map(|lock| lock.platforms.get(platform)) {
            movable.extend(sibling::differing(locked, lender));
        }
    }
    for old in earlier.iter().flat_map(|lock| lock.platforms.values()) {
        let kept = update.kept_of(old).packages();
        movable.retain(|name| kept.iter().all(|package| package.name != *name));
    }
    if movable.is_empty() {
        return Ok(None);
    }
    let resolution =
        session.without_steps(|| resolve_build(session, build, lenders, Some(own), &Update::Packages(movable)))?;
    Ok(Some(resolution.lock))
}

fn resolve_build(
    session: &Session,
    build: &Build,
    siblings: &[Lock],
    earlier: Option<&Lock>,
    update: &Update,
) -> Result<Resolution> {
    let inputs = input_files::read(build.manifest.clone().merging_groups(|_| true))?;
    let mut resolution = session.resolver_for(&build.manifest)?.resolve_beside(siblings, &inputs, earlier, update)?;
    gpu_fit::require_listed_gpus(session, &inputs, &resolution.lock)?;
    if !build.manifest.groups.is_empty() {
        group_packages::note_in(session.catalog(), &mut resolution.lock, &build.manifest)?;
    }
    Ok(resolution)
}

/// From a project's own files, which must agree; else from the current generation's.
pub fn locked_files(session: &Session, environment: &Environment) -> Result<(Manifest, Lock)> {
    let (manifest, locks) = manifest_and_locks(session, environment)?;
    // A named environment's files, such as its template's, may be gone by now.
    if let Some(lock) = locks.plain()
        && session.groups == Selection::default()
    {
        return Ok((manifest, lock.clone()));
    }
    let view = View::of(&input_files::read(manifest)?, &locks, environment.variant_name(), &session.groups)?;
    Ok((view.inputs.manifest, view.lock))
}

/// The same, with all variants and groups.
pub fn manifest_and_locks(session: &Session, environment: &Environment) -> Result<(Manifest, Locks)> {
    let Some(project) = &environment.project else {
        let current = Generation::require_current(environment)?;
        return Ok((current.manifest(session.catalog())?, current.locks()?));
    };
    let inputs = project::read_inputs(project, session.catalog())?;
    let locks = require_fresh(session, &inputs, project::read_lock(project)?)?;
    Ok((inputs.manifest, locks))
}
