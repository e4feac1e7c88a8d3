//! Carries what was added or changed by hand from one generation into the next.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    discover::installed::Distribution,
    env::{
        by_hand::{
            relocation::Relocation,
            unmanaged::{self, Unmanaged},
        },
        install::patches,
        store::{
            file_list::{self, Listed},
            generation::Generation,
            inventory::Inventory,
        },
    },
    model::error::Result,
    util::{files, text},
};

/// setuptools lists here every egg and every tree that it has installed.
const EGG_LIST: &str = "easy-install.pth";

/// What is to become of the packages that were installed by hand.
#[derive(Default)]
pub struct Packages {
    pub carried: Unmanaged,
    /// The new lock has them.
    pub replaced: Unmanaged,
}

/// Paths are relative to the prefix.
#[derive(Default)]
pub struct Handover {
    /// Whether anything at all was done by hand to the old generation.
    pub has_users_work: bool,
    /// The files that the old generation need no longer be kept for, as they were when they were taken.
    pub released: Vec<(PathBuf, Listed)>,
    /// Those of them that belong to no package that was installed by hand.
    pub carried: Vec<PathBuf>,
    /// They stay in the old generation alone.
    pub left: Vec<PathBuf>,
    /// They had been deleted, and the new generation has them again.
    pub restored: Vec<PathBuf>,
    /// They were edited through a hard link.
    pub shared: Vec<PathBuf>,
}

pub struct Carrier<'a> {
    old: &'a Generation,
    new: &'a Generation,
    relocation: Relocation,
    old_files: Inventory,
    new_files: Inventory,
}

impl<'a> Carrier<'a> {
    pub fn new(old: &'a Generation, old_files: Inventory, new: &'a Generation, new_files: Inventory) -> Result<Self> {
        Ok(Self { old, new, relocation: Relocation::between(old, new)?, old_files, new_files })
    }

    /// Without `keeps_edits`, the lock's files stay as the lock has them.
    pub fn carry(&self, packages: &Packages, keeps_edits: bool) -> Result<Handover> {
        let Self { old, new, .. } = self;
        let differences = self.old_files.differences();
        if differences.is_empty() && packages.carried.is_empty() {
            return Ok(Handover::default());
        }
        let users_files = file_list::as_they_are(&old.prefix(), differences.users_files());
        let mut handover = Handover { has_users_work: true, shared: differences.shared, ..Handover::default() };

        let mut settled = self.carry_packages(&packages.carried.distributions)?;
        if !packages.carried.is_empty() {
            Inventory::forget_missing(new)?;
        }
        if keeps_edits && packages.replaced.is_empty() {
            handover.restored =
                differences.missing.into_iter().filter(|file| new.prefix().join(file).exists()).collect();
        }
        settled.extend(packages.replaced.reinstallable_files(old)?);
        let of_replaced = packages.replaced.files(old)?;
        for (file, listed) in users_files {
            let is_settled = settled.contains(&file) || self.relocation.is_done(&file);
            if is_settled || (file.ends_with(EGG_LIST) && self.merge_egg_list(&file, &packages.carried)?) {
                handover.released.push((file, listed));
            } else if !of_replaced.contains(&file) && self.carry_file(&file, keeps_edits)? {
                handover.carried.push(file.clone());
                handover.released.push((file, listed));
            } else {
                handover.left.push(file);
            }
        }
        Ok(handover)
    }

    /// Returns the files that were taken.
    fn carry_packages(&self, carried: &[Distribution]) -> Result<HashSet<PathBuf>> {
        let locked = self.new.distributions()?;
        let mut taken = HashSet::new();
        for found in carried {
            // The locked version that pip had replaced.
            for replaced in locked.iter().filter(|locked| locked.name == found.name) {
                uninstall(replaced, &self.relocation.to)?;
            }
            for file in unmanaged::files_of(found, self.old)? {
                if self.relocation.link(&file)? {
                    taken.insert(file);
                }
            }
        }
        Ok(taken)
    }

    /// False where the file has no place in the new generation.
    fn carry_file(&self, file: &Path, keeps_edits: bool) -> Result<bool> {
        if self.is_for_another_python(file) {
            return Ok(false);
        }
        match self.old_files.hash(file) {
            None => Ok(self.relocation.to.join(file).symlink_metadata().is_err() && self.relocation.link(file)?),
            // An edit fits only the version of the file that it was made to.
            original if keeps_edits && original == self.new_files.hash(file) => {
                patches::remove_bytecode(&self.relocation.to.join(file))?;
                self.relocation.copy(file)
            }
            Some(_) => Ok(false),
        }
    }

    fn is_for_another_python(&self, file: &Path) -> bool {
        let library = self.old.record.site_packages.as_deref().and_then(Path::parent);
        self.old.record.site_packages != self.new.record.site_packages
            && library.is_some_and(|library| file.starts_with(library))
    }

    /// Adds the lines of the old list, but for those of packages that are not carried. False if some had no place.
    fn merge_egg_list(&self, list: &Path, carried: &Unmanaged) -> Result<bool> {
        let mut unwanted = Vec::new();
        for found in self.old.distributions()?.iter().filter(|found| !carried.distributions.contains(found)) {
            unwanted.push(format!("./{}", found.folder_name()));
            unwanted.extend(found.editable_tree()?.map(|tree| tree.display().to_string()));
        }
        let old = files::read_if_present(&self.relocation.from.join(list))?.unwrap_or_default();
        let wanted: Vec<_> = old.lines().filter(|line| !unwanted.iter().any(|other| other == line)).collect();
        if wanted.is_empty() || self.is_for_another_python(list) {
            return Ok(wanted.is_empty());
        }
        let path = self.relocation.to.join(list);
        let new = files::read_if_present(&path)?.unwrap_or_default();
        files::replace(&path, text::unique(new.lines().chain(wanted)).join("\n") + "\n", false)?;
        Ok(true)
    }
}

fn uninstall(found: &Distribution, prefix: &Path) -> Result<()> {
    for file in found.recorded_files()?.iter().filter(|file| file.path.starts_with(prefix)) {
        files::remove(&file.path)?;
        patches::remove_bytecode(&file.path)?;
        // An empty folder would still import, and hide an editable fork.
        file.path.ancestors().skip(1).take_while(|folder| *folder != prefix).for_each(files::remove_if_empty);
    }
    Ok(files::remove(&found.path)?)
}
