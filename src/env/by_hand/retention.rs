//! The one rule for deleting a generation, in a change and in `gc`: no one uses it, and it holds nothing of the user's.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use serde::Serialize;

use crate::{
    env::{
        by_hand::{relocation::Relocation, unmanaged},
        store::{
            environment::Environment,
            file_list::{self, Listed, Look},
            generation::Generation,
            inventory::Inventory,
            uses,
        },
    },
    model::error::Result,
    util::{files, text},
};

/// The user's files that were carried on from a generation, or discarded.
const RELEASED: &str = "released";

#[derive(Serialize)]
pub struct Kept {
    pub path: PathBuf,
    pub reason: String,
    #[serde(skip)]
    pub is_in_use: bool,
}

impl Kept {
    pub fn new(path: PathBuf, reason: impl ToString) -> Self {
        Self { path, reason: reason.to_string(), is_in_use: false }
    }
}

/// Lets the generation be deleted in spite of these files, unless they change again.
pub fn release(generation: &Generation, files: &[(PathBuf, Listed)]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    file_list::write(&generation.file(RELEASED), &generation.prefix(), files)
}

/// For a generation that is to be current again, and so may become the only one to hold them.
pub fn take_back(generation: &Generation) -> Result<()> {
    Ok(files::remove(&generation.file(RELEASED))?)
}

/// Releases all that is the user's, and names what was not released before.
pub fn discard(generation: &Generation) -> Result<Vec<String>> {
    let inventory = Inventory::of(generation)?;
    let users_files = inventory.differences().users_files();
    let names = names_of(generation, &inventory, &unreleased(generation, users_files.clone())?)?;
    release(generation, &file_list::as_they_are(&generation.prefix(), users_files))?;
    Ok(names)
}

/// After a rollback: releases what the generation that is current again has too.
pub fn release_to(generation: &Generation, heir: &Generation) -> Result<()> {
    let relocation = Relocation::between(generation, heir)?;
    let mut users_files = Inventory::of(generation)?.differences().users_files();
    users_files.retain(|file| relocation.is_done(file));
    release(generation, &file_list::as_they_are(&generation.prefix(), users_files))
}

fn unreleased(generation: &Generation, mut users_files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let prefix = generation.prefix();
    let released = file_list::read(&generation.file(RELEASED), &prefix, |_| true)?;
    let released: HashMap<_, _> = released.into_iter().flatten().collect();
    let is_released = |file: &PathBuf| {
        let then = released.get(file).and_then(|listed| listed.look);
        then.zip(Look::of(&prefix.join(file))).is_some_and(|(then, now)| then.is_still(now))
    };
    users_files.retain(|file| !is_released(file));
    Ok(users_files)
}

/// What of the user's would be lost with this generation, if `heir` stays: packages by name, then other files.
pub fn held_only_by(generation: &Generation, heir: Option<&Generation>) -> Result<Vec<String>> {
    let inventory = Inventory::of(generation)?;
    let mut held = unreleased(generation, inventory.differences().users_files())?;
    if let Some(heir) = heir {
        let relocation = Relocation::between(generation, heir)?;
        held.retain(|file| !relocation.is_done(file));
    }
    names_of(generation, &inventory, &held)
}

fn names_of(generation: &Generation, inventory: &Inventory, users_files: &[PathBuf]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut loose = users_files.to_vec();
    if !loose.is_empty() {
        for found in unmanaged::distributions_in(generation, inventory)? {
            let own: HashSet<_> = unmanaged::files_of(&found, generation)?.into_iter().collect();
            if loose.extract_if(.., |file| own.contains(file)).count() > 0 {
                names.push(unmanaged::label(&found));
            }
        }
    }
    names.extend(loose.iter().map(|file| file.display().to_string()));
    Ok(names)
}

/// `None` if the generation may be deleted.
pub fn reason_to_keep(generation: &Generation, current: &Generation) -> Result<Option<Kept>> {
    let users = uses::users(generation)?;
    if !users.is_empty() {
        let kept = Kept::new(generation.prefix(), format!("in use by {}", users.join(", ")));
        return Ok(Some(Kept { is_in_use: true, ..kept }));
    }
    let held = held_only_by(generation, Some(current))?;
    let reason = format!("it holds {}, which cuenv did not put there", text::some_of(&held));
    Ok((!held.is_empty()).then(|| Kept::new(generation.prefix(), reason)))
}

/// Deletes the generations before the previous one, and returns those that had to stay.
pub fn prune(environment: &Environment) -> Result<Vec<Kept>> {
    let Some(pointer) = environment.pointer()? else { return Ok(Vec::new()) };
    let current = Generation::open(environment, pointer.current)?;
    let mut kept = Vec::new();
    for generation in Generation::on_disk(environment)?.iter().filter(|other| !pointer.includes(other.number)) {
        match reason_to_keep(generation, &current)? {
            Some(reason) => kept.push(reason),
            None => generation.delete_prefix()?,
        }
    }
    Ok(kept)
}
