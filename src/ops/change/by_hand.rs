//! What a change does, and says, about what was installed, added or edited by hand.

use std::path::{Path, PathBuf};

use crate::{
    discover::manifest_text::{List, ManifestText},
    env::{
        by_hand::{
            adoption,
            carry::Handover,
            retention,
            unmanaged::{self, Unmanaged},
        },
        store::{generation::Generation, registry},
    },
    model::{error::Result, framework, lock::Locked, progress::Reporter},
    ops::change::{
        held::Held,
        request::{ByHand, Motive},
    },
    util::text,
};

/// Writes those whose origin is known into the manifest, and returns them.
pub fn adopt(held: &Held, by_hand: &Unmanaged, manifest: &mut ManifestText) -> Result<Unmanaged> {
    let mut adopted = Unmanaged { distributions: Vec::new(), conda: by_hand.conda.clone() };
    for found in &by_hand.distributions {
        if unmanaged::has_unknown_origin(found)? {
            held.session.reporter().warn(&format!(
                "{} does not say where it came from, so it is not adopted; name its source with `cuenv add{} --pip PATH`",
                unmanaged::label(found),
                held.environment.selector()
            ));
        } else {
            adopted.distributions.push(found.clone());
        }
    }
    for (package, line) in adoption::pip_lines(&adopted, held.environment.base())? {
        // Two sources for one package would conflict.
        for other in held.paths_to(&package)?.iter().filter(|other| **other != line) {
            manifest.remove(List::Pip, other)?;
        }
        if List::Pip.identity(&line) != package {
            manifest.remove(List::Pip, &package)?;
        }
        manifest.add(List::Pip, &line)?;
    }
    for pin in &adopted.conda {
        manifest.add(List::Conda, pin.as_str())?;
    }
    Ok(adopted)
}

/// `named` are the packages that the user has just asked for.
pub fn packages_to_carry(
    held: &Held,
    current: &Generation,
    by_hand: &Unmanaged,
    named: &[String],
    motive: Motive,
    new: &Locked,
) -> Result<Unmanaged> {
    // `repair` is asked for in order to get the locked framework back.
    let is_restored = |name: &str| motive == Motive::Repair && framework::PINNED.contains(&name);
    let mut wanted = by_hand.clone();
    wanted.distributions.retain(|found| !named.contains(&found.name) && !is_restored(&found.name));
    let carried = wanted.to_carry(current, &current.locked(held.session.platform()?)?, new)?;
    for name in by_hand.without(&carried).names() {
        held.session.reporter().step(&format!("{name}, which was installed by hand, is replaced by the locked one"));
    }
    Ok(carried)
}

/// A variant's first generation starts afresh, so what was done by hand in one that the project no longer has stays there.
pub fn tell_of_former_variants(held: &Held, variants: &[String]) -> Result<()> {
    let Some(project) = &held.environment.project else { return Ok(()) };
    let all = registry::of_project(held.session.folders(), project)?;
    for former in all.iter().filter(|one| one.runs_here() && !variants.iter().any(|name| name == one.variant_name())) {
        let Some(current) = Generation::current(former)? else { continue };
        let name = former.variant_name();
        let by_hand = retention::held_only_by(&current, None).unwrap_or_default();
        let own = if by_hand.is_empty() {
            String::new()
        } else {
            format!(", with what was done by hand there: {}", text::some_of(by_hand))
        };
        held.session.reporter().warn(&format!(
            "the former variant {name} stays in {}{own}; `cuenv remove . --variant {name}` deletes it",
            current.prefix().display()
        ));
    }
    Ok(())
}

fn some_files(files: &[PathBuf]) -> String {
    text::some_of(files.iter().map(|file| Path::display(file)))
}

pub fn warn_of_shared_edits(reporter: &dyn Reporter, generation: &Generation, shared: &[PathBuf]) {
    if !shared.is_empty() {
        reporter.warn(&format!(
            "edited through a hard link, and so in every environment that has the package: {}; \
            `cuenv repair{selector}` restores this one, and `cuenv patch{selector} PKG` records the edit",
            some_files(shared),
            selector = generation.environment.selector()
        ));
    }
}

/// Once the new generation is current.
pub fn settle(held: &Held, handover: &Handover, choice: ByHand) -> Result<()> {
    let reporter = held.session.reporter();
    let current = Generation::require_current(&held.environment)?;
    if choice == ByHand::Discard {
        for old in Generation::on_disk(&held.environment)?.iter().filter(|old| old.number != current.number) {
            let names = retention::discard(old)?;
            if !names.is_empty() {
                reporter.inform(&format!("Dropped from generation {}: {}", old.number, text::some_of(names)));
            }
        }
    } else if let Some(old) = &held.current {
        retention::release(old, &handover.released)?;
        if !handover.carried.is_empty() {
            reporter.step(&format!("Kept what was added or edited by hand: {}", some_files(&handover.carried)));
        }
        if !handover.left.is_empty() {
            let prefix = old.prefix();
            reporter.warn(&format!(
                "not in the new generation, and kept in {}: {}",
                prefix.display(),
                some_files(&handover.left)
            ));
        }
        if !handover.restored.is_empty() {
            reporter.step(&format!("Restored what had been deleted: {}", some_files(&handover.restored)));
        }
        warn_of_shared_edits(reporter, old, &handover.shared);
    }
    for kept in retention::prune(&held.environment)?.iter().filter(|kept| !kept.is_in_use) {
        reporter.warn(&format!("{} is kept: {}; `cuenv gc --discard` drops that", kept.path.display(), kept.reason));
    }
    Ok(())
}
