//! Decides what a change takes. It may resolve, but writes nothing to the environment or the project.

use std::path::Path;

use crate::{
    discover::{
        input_files, manifest_file,
        manifest_text::{List, ManifestText},
    },
    env::{
        install::unmanaged::{Drift, Unmanaged},
        store::{editables, generation::Generation, project::ProjectFiles},
    },
    model::{
        error::Result,
        framework,
        inputs::Inputs,
        lock::{self, Lock},
        lock_format,
        manifest::{self, Manifest},
        package_list,
    },
    ops::{
        change::{
            held::Held,
            request::{ByHand, ChangeOptions, LockSource, Motive, Request},
        },
        gpu_fit, project_lock,
        session::Session,
    },
    resolve::resolution::{PassedOver, Update},
};

pub struct Plan {
    pub work: Work,
    pub options: ChangeOptions,
    pub passed_over: Vec<PassedOver>,
    pub changes: Vec<String>,
}

pub enum Work {
    /// Nothing but comments, or another platform's packages, differ from the current generation.
    Keep(Generation, Box<Wanted>),
    /// To an earlier generation that is still on disk.
    Return(Generation),
    Build {
        wanted: Box<Wanted>,
        carried: Unmanaged,
        motive: Motive,
    },
}

/// A manifest and its lock, parsed and as text.
pub struct Wanted {
    pub inputs: Inputs,
    pub lock: Lock,
    pub texts: ProjectFiles,
}

pub fn plan(held: &Held, mut request: Request) -> Result<Plan> {
    let session = held.session;
    let platform = session.platform()?;
    let options = request.options;
    let on_disk = held.current.as_ref().filter(|current| current.has_prefix());
    let by_hand = on_disk.map(|current| Unmanaged::in_generation(current, platform)).transpose()?.unwrap_or_default();
    if options.by_hand == ByHand::Adopt {
        adopt(&by_hand, &mut request.manifest, held.environment.base())?;
    }
    let (wanted, passed_over) = wanted(held, &request.manifest, request.lock)?;
    let packages = wanted.lock.platform(platform)?;
    let old_lock = held.current.as_ref().map(Generation::lock).transpose()?;
    let old_packages = old_lock.as_ref().map(|lock| lock.platform(platform)).transpose()?;

    let drops_by_hand = options.by_hand != ByHand::Carry && !by_hand.is_empty();
    let replaces_by_hand = by_hand.distributions.iter().any(|found| request.named.contains(&found.name));
    let must_build = request.motive == Motive::Repair || drops_by_hand || replaces_by_hand;
    if !must_build
        && let (Some(current), Some(old_lock)) = (on_disk, &old_lock)
        && already_has(session, current, old_lock, &wanted)?
    {
        return Ok(Plan {
            work: Work::Keep(current.clone(), Box::new(wanted)),
            options,
            passed_over: Vec::new(),
            changes: Vec::new(),
        });
    }

    let mut carried = Unmanaged::default();
    if !drops_by_hand && let (Some(current), Some(old_packages)) = (on_disk, old_packages) {
        carried = worth_carrying(&by_hand, &request.named, request.motive).to_carry(current, old_packages, packages)?;
        for found in by_hand.distributions.iter().filter(|found| !carried.distributions.contains(found)) {
            session.reporter().step(&format!(
                "{} {}, which was installed by hand, is replaced by the locked one",
                found.name, found.version
            ));
        }
    }
    let build_in = |lock| gpu_fit::locked_build(session.catalog(), &wanted.inputs, lock, platform);
    let has_new_build = old_lock.as_ref().is_none_or(|old| build_in(old) != build_in(&wanted.lock));
    if has_new_build && !options.allow_misfit {
        gpu_fit::require_this_machine(session, &wanted.inputs, &wanted.lock)?;
    }
    let changes =
        old_packages.map(|old| package_list::differences(&old.packages(), &packages.packages())).unwrap_or_default();
    let work = Work::Build { wanted: Box::new(wanted), carried, motive: request.motive };
    Ok(Plan { work, options, passed_over, changes })
}

/// Goes back to `earlier`, building it again from its lock if its files are gone.
pub fn plan_rollback(held: &Held, current: &Generation, earlier: Generation) -> Result<Plan> {
    // It was current once, so the user has accepted it as it is.
    let options = ChangeOptions { allow_misfit: true, keep_failed: true, ..ChangeOptions::default() };
    if !earlier.is_complete() {
        let request = Request::new(&earlier.manifest_text()?, LockSource::Frozen(Some(earlier.lock()?)), options);
        return plan(held, Request { motive: Motive::Rollback { parent: earlier.record.parent }, ..request });
    }
    let platform = held.session.platform()?;
    let changes =
        package_list::differences(&current.locked(platform)?.packages(), &earlier.locked(platform)?.packages());
    Ok(Plan { work: Work::Return(earlier), options, passed_over: Vec::new(), changes })
}

fn adopt(by_hand: &Unmanaged, manifest: &mut ManifestText, base: &Path) -> Result<()> {
    for line in by_hand.pip_lines(base)? {
        manifest.add(List::Pip, &line)?;
    }
    for pin in &by_hand.conda {
        manifest.add(List::Conda, pin.as_str())?;
    }
    Ok(())
}

fn worth_carrying(by_hand: &Unmanaged, named: &[String], motive: Motive) -> Unmanaged {
    // `repair` is asked for in order to get the locked framework back.
    let is_restored = |name: &str| motive == Motive::Repair && framework::PINNED.contains(&name);
    let mut kept = by_hand.clone();
    kept.distributions.retain(|found| !named.contains(&found.name) && !is_restored(&found.name));
    kept
}

/// Other requests or variables make a generation even with the same packages: they can change what is compiled,
/// and can be rolled back.
fn already_has(session: &Session, current: &Generation, its_lock: &Lock, wanted: &Wanted) -> Result<bool> {
    let old = its_lock.platform(session.platform()?)?;
    let new = wanted.lock.platform(session.platform()?)?;
    Ok(old.pypi == new.pypi
        && old.packages() == new.packages()
        && its_lock.requests == wanted.lock.requests
        && current.record.variables == wanted.inputs.manifest.variables
        && current.is_complete()
        && Drift::of(current)?.uninstalled.is_empty()
        && editables::stale(session.folders(), &current.record)?.is_empty())
}

fn wanted(held: &Held, manifest: &ManifestText, source: LockSource) -> Result<(Wanted, Vec<PassedOver>)> {
    let session = held.session;
    let (manifest, manifest_text) = parse_manifest(held, manifest)?;
    let inputs = input_files::read(manifest)?;
    let resolution = match source {
        LockSource::Frozen(lock) => {
            return with_existing_lock(
                held,
                manifest_text,
                project_lock::require_fresh(session, &inputs, lock)?,
                inputs,
            );
        }
        LockSource::Resolve { previous: Some(lock), update: Update::Nothing }
            if project_lock::staleness(session, &inputs, Some(&lock))?.is_empty() =>
        {
            return with_existing_lock(held, manifest_text, lock, inputs);
        }
        LockSource::Resolve { previous, update } => {
            project_lock::resolve(session, &inputs, previous.as_ref(), &update)?
        }
        LockSource::Resolved(resolution) => resolution,
    };
    // As it will be read back, so that comparing it with a stored lock is exact.
    let lock_text = lock_format::render(&resolution.lock)?;
    let lock = lock_format::parse(lock::FILE_NAME, &lock_text)?;
    Ok((
        Wanted { inputs, lock, texts: ProjectFiles { manifest: manifest_text, lock: lock_text } },
        resolution.passed_over,
    ))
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

/// The project's lock stays byte for byte as it is, if it is this one.
fn with_existing_lock(
    held: &Held,
    manifest_text: String,
    lock: Lock,
    inputs: Inputs,
) -> Result<(Wanted, Vec<PassedOver>)> {
    let lock_text = match held.project_text(lock::FILE_NAME)? {
        Some(on_disk) if lock_format::parse(lock::FILE_NAME, &on_disk).is_ok_and(|parsed| parsed == lock) => on_disk,
        _ => lock_format::render(&lock)?,
    };
    Ok((Wanted { inputs, lock, texts: ProjectFiles { manifest: manifest_text, lock: lock_text } }, Vec::new()))
}
