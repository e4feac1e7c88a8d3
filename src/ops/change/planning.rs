//! Decides what a change takes. It may resolve, but writes nothing to the environment or the project.

use std::path::PathBuf;

use crate::{
    discover::{input_files, manifest_file, manifest_text::ManifestText},
    env::{
        by_hand::{
            carry::Packages,
            unmanaged::{Drift, Unmanaged},
        },
        store::{
            generation::Generation,
            inventory::{Differences, Inventory},
            project::ProjectFiles,
        },
    },
    model::{
        error::Result,
        groups::{Installed, Selection},
        inputs::Inputs,
        lock, lock_format,
        locks::Locks,
        manifest::{self, Manifest},
        package_list,
    },
    ops::{
        change::{
            by_hand, freshness,
            held::Held,
            request::{ByHand, ChangeOptions, LockSource, Motive, Request},
            reuse,
        },
        gpu_fit, project_lock,
        project_lock::Resolved,
        session::Session,
        variants::view::View,
    },
    resolve::resolution::{PassedOver, Update},
};

pub struct Plan {
    pub work: Work,
    pub options: ChangeOptions,
    /// The file that the manifest is from.
    pub original: PathBuf,
    pub passed_over: Vec<PassedOver>,
    pub changes: Vec<String>,
}

pub enum Work {
    /// Nothing but comments, or another platform's packages, differ from the current generation.
    Keep(Generation, Box<Wanted>),
    /// To an earlier generation that is still on disk.
    Return(Generation),
    /// An earlier generation that is still on disk is just what is wanted.
    Reuse(Generation, Box<Wanted>),
    Build {
        wanted: Box<Wanted>,
        by_hand: Box<Packages>,
        adopted: Unmanaged,
        motive: Motive,
    },
}

impl Plan {
    /// For a plan to reuse a kept generation: the same change, by building a new one.
    pub fn by_building(&self) -> Option<Self> {
        let Work::Reuse(_, wanted) = &self.work else { return None };
        let work = Work::Build {
            wanted: wanted.clone(),
            by_hand: Box::default(),
            adopted: Unmanaged::default(),
            motive: Motive::Change,
        };
        Some(Self {
            work,
            options: self.options,
            original: self.original.clone(),
            passed_over: self.passed_over.clone(),
            changes: self.changes.clone(),
        })
    }
}

impl Work {
    /// A return takes the generation's own files as they are.
    pub fn wanted(&self) -> Option<&Wanted> {
        match self {
            Self::Keep(_, wanted) | Self::Reuse(_, wanted) | Self::Build { wanted, .. } => Some(wanted),
            Self::Return(_) => None,
        }
    }
}

/// A manifest and its lock as text, and the part of them that is to be installed.
#[derive(Clone)]
pub struct Wanted {
    pub view: View,
    pub texts: ProjectFiles,
    /// The names of all the lock's variants.
    pub variants: Vec<String>,
}

pub fn plan(held: &Held, mut request: Request) -> Result<Plan> {
    let session = held.session;
    let platform = session.platform()?;
    let options = request.options;
    let on_disk = held.current.as_ref().filter(|current| current.has_prefix());
    let by_hand = on_disk.map(|current| Unmanaged::in_generation(current, platform)).transpose()?.unwrap_or_default();
    let mut adopted = Unmanaged::default();
    if options.by_hand == ByHand::Adopt {
        adopted = by_hand::adopt(held, &by_hand, &mut request.manifest)?;
    }
    let (wanted, passed_over) = wanted(held, &request.manifest, request.lock, request.motive)?;
    session.require_platform_for(wanted.view.lock.template.as_ref())?;
    let packages = wanted.view.lock.platform(platform)?;
    let old_lock = held.current.as_ref().map(Generation::lock).transpose()?;
    let old_packages = old_lock.as_ref().map(|lock| lock.platform(platform)).transpose()?;
    let original = request.original.map_or_else(|| held.environment.manifest_file(), Ok)?;

    let replaces_by_hand =
        !adopted.is_empty() || by_hand.distributions.iter().any(|found| request.named.contains(&found.name));
    let must_build = request.must_build || request.motive == Motive::Repair || replaces_by_hand;
    if !must_build
        && let Some(current) = on_disk
        && can_stay(session, current, &wanted, options.by_hand)?
    {
        let work = Work::Keep(current.clone(), Box::new(wanted));
        return Ok(Plan { work, options, original, passed_over: Vec::new(), changes: Vec::new() });
    }

    if held.current.is_none() {
        by_hand::tell_of_former_variants(held, &wanted.variants)?;
    }
    let mut sorted = Packages::default();
    if options.by_hand != ByHand::Discard
        && let Some(current) = on_disk
    {
        sorted.carried = by_hand::packages_to_carry(
            held,
            current,
            &by_hand.without(&adopted),
            &request.named,
            request.motive,
            packages,
        )?;
        sorted.replaced = by_hand.without(&sorted.carried);
    }
    let build_in = |lock| gpu_fit::locked_build(session.catalog(), &wanted.view.inputs, lock, platform);
    let has_new_build = old_lock.as_ref().is_none_or(|old| build_in(old) != build_in(&wanted.view.lock));
    if has_new_build && !options.allow_misfit {
        gpu_fit::require_this_machine(session, &wanted.view.inputs, &wanted.view.lock)?;
    }
    let changes =
        old_packages.map(|old| package_list::differences(&old.packages(), &packages.packages())).unwrap_or_default();
    let may_reuse =
        !must_build && request.motive == Motive::Change && options.by_hand == ByHand::Carry && by_hand.is_empty();
    let kept = match on_disk {
        Some(current) if may_reuse => reuse::kept_generation(held, current, &wanted.texts, &wanted.view)?,
        _ => None,
    };
    let work = match kept {
        Some(kept) => Work::Reuse(kept, Box::new(wanted)),
        None => Work::Build { wanted: Box::new(wanted), by_hand: Box::new(sorted), adopted, motive: request.motive },
    };
    Ok(Plan { work, options, original, passed_over, changes })
}

/// Goes back to `earlier`, building it again from its lock if its files are gone.
pub fn plan_rollback(held: &Held, current: &Generation, earlier: Generation) -> Result<Plan> {
    // It was current once, so the user has accepted it as it is.
    let options = ChangeOptions { allow_misfit: true, keep_failed: true, ..ChangeOptions::default() };
    if !earlier.is_complete() {
        let request = Request::new(&earlier.manifest_text()?, LockSource::Frozen(Some(earlier.locks()?)), options);
        return plan(
            held,
            Request { motive: Motive::Rollback { number: earlier.number, parent: earlier.record.parent }, ..request },
        );
    }
    let platform = held.session.platform()?;
    let changes =
        package_list::differences(&current.locked(platform)?.packages(), &earlier.locked(platform)?.packages());
    let original = held.environment.manifest_file()?;
    Ok(Plan { work: Work::Return(earlier), options, original, passed_over: Vec::new(), changes })
}

fn can_stay(session: &Session, current: &Generation, wanted: &Wanted, by_hand: ByHand) -> Result<bool> {
    let differences =
        if by_hand == ByHand::Discard { Inventory::of(current)?.differences() } else { Differences::default() };
    Ok(differences.users_files().is_empty()
        && differences.missing.is_empty()
        && current.is_complete()
        && Drift::of(current, &differences)?.uninstalled.is_empty()
        && freshness::is_made_from(session, current, &wanted.view)?)
}

pub fn wanted(
    held: &Held,
    manifest: &ManifestText,
    source: LockSource,
    motive: Motive,
) -> Result<(Wanted, Vec<PassedOver>)> {
    let (manifest, manifest_text) = parse_manifest(held, manifest)?;
    let inputs = input_files::read(manifest)?;
    let (Resolved { locks, passed_over }, lock_text) = locks_for(held, &inputs, source, motive)?;
    let groups = groups_to_install(held, &inputs.manifest, motive)?;
    let view = View::installing(&inputs, &locks, held.environment.variant_name(), groups)?;
    let texts = ProjectFiles { manifest: manifest_text, lock: lock_text };
    Ok((Wanted { view, texts, variants: locks.variants.into_keys().collect() }, passed_over))
}

/// With the text to store.
fn locks_for(held: &Held, inputs: &Inputs, source: LockSource, motive: Motive) -> Result<(Resolved, String)> {
    let session = held.session;
    let resolved = match source {
        // A local archive may have been rebuilt since, and the cache still have the one that was locked.
        LockSource::Frozen(Some(locks))
            if motive != Motive::Change
                && locks.staleness(inputs, session.default_platform_for(&inputs.manifest)?).is_empty() =>
        {
            return existing(held, locks);
        }
        LockSource::Frozen(locks) => return existing(held, project_lock::require_fresh(session, inputs, locks)?),
        LockSource::Resolve { previous: Some(locks), update: Update::Nothing }
            if project_lock::staleness(session, inputs, Some(&locks))?.is_empty() =>
        {
            return existing(held, locks);
        }
        LockSource::Resolve { previous, update } => project_lock::resolve(session, inputs, previous.as_ref(), &update)?,
        LockSource::Resolved(resolved) => resolved,
    };
    // As it will be read back, so that comparing it with a stored lock is exact.
    let text = lock_format::render(&resolved.locks)?;
    Ok((Resolved { locks: lock_format::parse(lock::FILE_NAME, &text)?, ..resolved }, text))
}

/// The project's lock stays byte for byte as it is, if it is this one.
fn existing(held: &Held, locks: Locks) -> Result<(Resolved, String)> {
    let text = match held.project_text(lock::FILE_NAME)? {
        Some(on_disk) if lock_format::parse(lock::FILE_NAME, &on_disk).is_ok_and(|parsed| parsed == locks) => on_disk,
        _ => lock_format::render(&locks)?,
    };
    Ok((Resolved { locks, passed_over: Vec::new() }, text))
}

/// A generation that is built again gets the groups that it had, unless some are named.
fn groups_to_install(held: &Held, manifest: &Manifest, motive: Motive) -> Result<Installed> {
    let selection = &held.session.groups;
    let original = match motive {
        _ if *selection != Selection::default() => None,
        Motive::Change => None,
        Motive::Repair => held.current.clone(),
        Motive::Rollback { number, .. } => Some(Generation::open(&held.environment, number)?),
    };
    let mut groups = selection.among(manifest.groups.keys())?;
    for (name, is_installed) in &mut groups {
        *is_installed &= original.as_ref().is_none_or(|original| original.record.groups.get(name) != Some(&false));
    }
    Ok(groups)
}

/// A project's file that was not edited stays byte for byte as it is, and messages can then cite its lines.
fn parse_manifest(held: &Held, manifest: &ManifestText) -> Result<(Manifest, String)> {
    let catalog = held.session.catalog();
    let base = held.environment.base();
    let text = manifest.text();
    match held.project_text(manifest::FILE_NAME)? {
        Some(on_disk) if ManifestText::new(&on_disk).text() == text => {
            Ok((manifest_file::parse(manifest::FILE_NAME, &on_disk, base, catalog)?, on_disk))
        }
        _ => Ok((manifest_file::parse_generated(&text, base, catalog)?, text)),
    }
}
