//! `sync`, and the syncing that other commands do first.

use crate::{
    env::{
        by_hand::unmanaged::Drift,
        store::{editables, environment::Environment, generation::Generation, inventory::Inventory, journal, trust},
    },
    model::{error::Result, errors::environment::EnvironmentError},
    ops::{
        change::{
            by_hand, freshness,
            held::Held,
            request::{ByHand, ChangeOptions, Conclusion, LockSource, Outcome, Request},
            steps,
        },
        report::{Overall, Report},
        session::Session,
    },
    util::text,
};

/// With `is_frozen`, fails rather than change the lock.
pub fn sync(session: &Session, name: Option<&str>, is_frozen: bool, options: ChangeOptions) -> Result<Outcome> {
    // The project around the shell outranks an environment that was activated by name.
    let environment = match (name, session.project()) {
        (None, Ok(project)) => session.project_environment(&project)?,
        (None, Err(no_project)) if !session.has_implied_environment()? => return Err(no_project),
        _ => session.environment(name)?,
    };
    sync_environment(session, environment, is_frozen, options)
}

pub fn sync_environment(
    session: &Session,
    environment: Environment,
    is_frozen: bool,
    options: ChangeOptions,
) -> Result<Outcome> {
    session.explain_variant();
    let has_lost_files = match Generation::current(&environment)? {
        Some(current) => look_for_drift(session, &current, options.by_hand)?,
        None => false,
    };
    let has_more_to_do =
        has_lost_files || options.by_hand != ByHand::Carry || options.require_gpu || options.always_check;
    if !has_more_to_do
        && let Some(current) = known_up_to_date(session, &environment)?
        && current.record.stamp.is_complete()
    {
        grant_trust(session, &environment)?;
        return Ok(Outcome::up_to_date(&current));
    }

    let held = Held::open(session, environment)?;
    let manifest = held.manifest_text()?;
    let lock = if is_frozen { LockSource::Frozen(held.lockfile()?) } else { LockSource::keeping(held.lockfile()?) };
    grant_trust(session, &held.environment)?;
    steps::apply(&held, Request { must_build: has_lost_files, ..Request::new(&manifest, lock, options) })
}

/// Tells of locked code that is not as the lock has it, and returns whether some is gone.
fn look_for_drift(session: &Session, current: &Generation, choice: ByHand) -> Result<bool> {
    let reporter = session.reporter();
    let selector = current.environment.selector();
    let mut differences = Inventory::differences_in_code(current)?;
    let drift = Drift::of(current, &differences)?;
    by_hand::warn_of_shared_edits(reporter, current, &differences.shared);
    if !drift.replaced.is_empty() && choice == ByHand::Carry {
        let replaced = drift.replaced.join(", ");
        reporter
            .warn(&format!("pip has replaced the locked {replaced}; --discard restores that, and --adopt records it"));
    }
    drift.leave_out_replaced(current, &mut differences)?;
    if differences.changed.len() > differences.shared.len() && choice != ByHand::Discard {
        reporter.warn(&format!(
            "edited by hand, which no clone gets: {}; `cuenv patch{selector} PKG` records that",
            text::some_of(differences.changed.iter().map(|file| file.display()))
        ));
    }
    Ok(!drift.uninstalled.is_empty() || !differences.missing.is_empty())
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
        && session.groups.among(current.record.groups.keys()).is_ok_and(|wanted| wanted == current.record.groups)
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
    if environment.project.is_none() {
        return Generation::require_current(&environment);
    }
    if let Some(current) = known_up_to_date(session, &environment)? {
        return Ok(current);
    }
    let IfStale::Sync { show } = if_stale else {
        return require_matching(session, &environment, "--no-sync was given");
    };
    // Many tasks of one job would all sync at once, often on nodes with no network.
    if session.context.variables.text("SLURM_JOB_ID").is_some() {
        return require_matching(session, &environment, "cuenv does not sync inside a Slurm job");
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

fn require_matching(session: &Session, environment: &Environment, why_not_synced: &'static str) -> Result<Generation> {
    match Generation::current(environment)? {
        Some(current) if freshness::matches_project(session, &current)? => Ok(current),
        _ => Err(EnvironmentError::Stale { name: environment.name.clone(), why_not_synced }.into()),
    }
}
