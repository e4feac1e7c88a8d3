//! `sync`, and the syncing that other commands do first.

use std::path::Path;

use crate::{
    env::{
        install::unmanaged::Drift,
        store::{editables, environment::Environment, generation::Generation, journal, project, trust},
    },
    model::{error::Result, errors::environment::EnvironmentError},
    ops::{
        change::{
            held::Held,
            request::{ByHand, ChangeOptions, Conclusion, LockSource, Outcome, Request},
            steps,
        },
        project_lock,
        report::{Overall, Report},
        session::Session,
    },
};

/// With `is_frozen`, fails rather than change the lock.
pub fn sync(session: &Session, name: Option<&str>, is_frozen: bool, options: ChangeOptions) -> Result<Outcome> {
    // The project around the shell outranks an environment that was activated by name.
    let environment = match (name, session.project()) {
        (None, Ok(project)) => Environment::of_project(session.folders(), &project),
        (None, Err(no_project)) => session.implied_environment()?.ok_or(no_project)?,
        (Some(_), _) => session.environment(name)?,
    };
    let drift = Generation::current(&environment)?.as_ref().map(Drift::of).transpose()?.unwrap_or_default();
    if !drift.replaced.is_empty() && options.by_hand == ByHand::Carry {
        let replaced = drift.replaced.join(", ");
        session
            .reporter()
            .warn(&format!("pip has replaced the locked {replaced}; --discard restores that, and --adopt records it"));
    }
    let has_more_to_do = !drift.uninstalled.is_empty() || options.by_hand != ByHand::Carry || options.require_gpu;
    if !has_more_to_do && let Some(current) = known_up_to_date(session, &environment)? {
        grant_trust(session, &environment)?;
        return Ok(Outcome::up_to_date(&current));
    }

    let held = Held::open(session, environment)?;
    let manifest = held.manifest_text()?;
    let lock = if is_frozen { LockSource::Frozen(held.lockfile()?) } else { LockSource::keeping(held.lockfile()?) };
    grant_trust(session, &held.environment)?;
    steps::apply(&held, Request::new(&manifest, lock, options))
}

/// Whoever syncs a project has chosen to run its code.
fn grant_trust(session: &Session, environment: &Environment) -> Result<()> {
    match &environment.project {
        Some(project) => trust::grant(session.folders(), project),
        None => Ok(()),
    }
}

/// The current generation, where it is known without parsing anything that there is nothing to do.
fn known_up_to_date(session: &Session, environment: &Environment) -> Result<Option<Generation>> {
    let Some(current) = Generation::current(environment)? else { return Ok(None) };
    let is_up_to_date = current.is_complete()
        && !journal::is_pending(environment)
        && current.record.stamp.holds()
        && editables::stale(session.folders(), &current.record)?.is_empty();
    Ok(is_up_to_date.then_some(current))
}

/// What to do about a project whose environment does not match its files.
#[derive(Clone, Copy)]
pub enum IfStale<'a> {
    /// Syncs, and shows the report if a check fails.
    Sync {
        show: &'a dyn Fn(&Report),
    },
    Fail,
}

/// The generation to run in.
pub fn ready(session: &Session, environment: Environment, if_stale: IfStale) -> Result<Generation> {
    let Some(project) = &environment.project else { return Generation::require_current(&environment) };
    if let Some(current) = known_up_to_date(session, &environment)? {
        return Ok(current);
    }
    let IfStale::Sync { show } = if_stale else {
        return require_matching(session, &environment, project, "--no-sync was given");
    };
    // Many tasks of one job would all sync at once, often on nodes with no network.
    if session.context.variables.text("SLURM_JOB_ID").is_some() {
        return require_matching(session, &environment, project, "cuenv does not sync inside a Slurm job");
    }

    let held = Held::open(session, environment)?;
    let outcome = steps::apply(&held, held.request(ChangeOptions::default())?)?;
    if outcome.report.overall() == Overall::Fail {
        show(&outcome.report);
    }
    if outcome.conclusion == Conclusion::Refused {
        return Err(EnvironmentError::SyncBreaksCheck.into());
    }
    Generation::require_current(&held.environment)
}

fn require_matching(
    session: &Session,
    environment: &Environment,
    project: &Path,
    why_not_synced: &'static str,
) -> Result<Generation> {
    let inputs = project::read_inputs(project, session.catalog())?;
    let lock = project::read_lock(project)?;
    let is_fresh = project_lock::staleness(session, &inputs, lock.as_ref())?.is_empty();
    match Generation::current(environment)? {
        Some(current)
            if is_fresh && current.record.variables == inputs.manifest.variables && current.lock().ok() == lock =>
        {
            Ok(current)
        }
        _ => Err(EnvironmentError::Stale { name: environment.name.clone(), why_not_synced }.into()),
    }
}
