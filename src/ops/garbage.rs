//! Finds what no environment needs any more. Only what cuenv made is ever listed: it bears a mark, or its folder does.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use rattler_conda_types::Subdir;
use regex::Regex;
use serde::Serialize;

use crate::{
    env::{
        by_hand::retention::{self, Kept},
        store::{environment::Environment, generation::Generation, lifecycle, registry, spare},
    },
    model::{error::Result, lock},
    prefix::tools,
    regex,
    sources::{
        cache::{artifact, cache_entry},
        settings::folders::{CachePart, Folders},
    },
    util::{disk_use::DiskUse, files, paths},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GarbageKind {
    Generation,
    Package,
    /// What a command left when it was killed, and logs and files in the trash.
    Leftover,
    /// Indexes, tools, compiled files and image layers, which come back when needed.
    Rebuildable,
}

#[derive(Serialize)]
pub struct GarbageItem {
    pub kind: GarbageKind,
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(skip)]
    removal: Removal,
}

enum Removal {
    Tree,
    Generation(Box<Generation>),
    Unfinished(Environment, u32),
    Environment(Environment),
}

#[derive(Clone, Copy)]
pub struct Reach {
    /// Also previous generations, indexes, tools and compiled wheels.
    pub is_thorough: bool,
    /// Also old generations that hold something of the user's.
    pub discards: bool,
}

pub struct Garbage<'a> {
    folders: &'a Folders,
    platform: Subdir,
    reach: Reach,
    pub items: Vec<GarbageItem>,
    pub kept: Vec<Kept>,
    /// Those of `items` that go only because of `discards`.
    pub discarded: Vec<Kept>,
    /// The files of the items that are not deleted yet.
    to_delete: DiskUse,
}

impl<'a> Garbage<'a> {
    pub fn new(folders: &'a Folders, platform: Subdir, reach: Reach) -> Self {
        Self {
            folders,
            platform,
            reach,
            discarded: Vec::new(),
            items: Vec::new(),
            kept: Vec::new(),
            to_delete: DiskUse::default(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.items.iter().map(|item| item.bytes).sum()
    }

    fn add(&mut self, kind: GarbageKind, path: PathBuf, removal: Removal) {
        match DiskUse::of(&path) {
            Ok(used) => self.items.push(GarbageItem { kind, bytes: self.to_delete.add(used), path, removal }),
            Err(error) => self.kept.push(Kept::new(path, error)),
        }
    }

    fn add_named(&mut self, kind: GarbageKind, folder: &Path, name: &Regex) -> Result<()> {
        for path in entries_named(folder, name)? {
            self.add(kind, path, Removal::Tree);
        }
        Ok(())
    }

    pub fn look_in(&mut self, environment: &Environment) -> Result<()> {
        let Some(pointer) = environment.pointer()? else {
            let has_contents = lifecycle::has_contents(environment)?;
            if !has_contents && !spare::exists(self.folders, environment) && !environment.has_pointer_file()? {
                self.add(GarbageKind::Leftover, environment.folder.clone(), Removal::Environment(environment.clone()));
            }
            return Ok(());
        };
        for number in environment.unfinished()? {
            self.add(
                GarbageKind::Leftover,
                environment.prefix(number),
                Removal::Unfinished(environment.clone(), number),
            );
        }

        let current = Generation::open(environment, pointer.current)?;
        let mut kept_build_keys = Vec::new();
        for generation in Generation::history(environment)?.into_iter().filter(Generation::is_on_disk) {
            let is_wanted = if self.reach.is_thorough {
                generation.number == pointer.current
            } else {
                pointer.includes(generation.number)
            };
            if !is_wanted {
                match retention::reason_to_keep(&generation, &current)? {
                    Some(kept) if kept.is_in_use || !self.reach.discards => self.kept.push(kept),
                    discarded => {
                        self.discarded.extend(discarded);
                        self.add(GarbageKind::Generation, generation.prefix(), Removal::Generation(generation.into()));
                        continue;
                    }
                }
            }
            kept_build_keys.push(generation.record.build_key);
        }
        for path in lifecycle::unrecorded(environment)? {
            self.kept.push(Kept::new(path, "its record is lost, so what is in it is not known; delete it by hand"));
        }
        for folder in entries_named(&environment.extensions_folder(), regex!("^[0-9a-f]{16}$"))? {
            if !kept_build_keys.contains(&paths::file_name(&folder)) {
                self.add(GarbageKind::Rebuildable, folder, Removal::Tree);
            }
        }
        Ok(())
    }

    /// After `look_in`, since a generation that goes frees its packages.
    pub fn look_in_cache(&mut self) -> Result<()> {
        use GarbageKind::{Leftover, Rebuildable};
        let folders = self.folders;
        self.add_named(Leftover, &folders.in_cache(CachePart::Downloads), regex!(r"-[0-9a-f]{32}(\.|$)|^trash$"))?;
        self.add_named(Leftover, &folders.in_cache(CachePart::Scratch), regex!("^work-[A-Za-z0-9]{6}$"))?;
        self.add_named(Leftover, &folders.in_cache(CachePart::BuildLogs), regex!(r"-[0-9]{10}\.log$"))?;
        for trash in registry::trash_folders(folders) {
            self.add_named(Leftover, &trash, regex!(r"^\.tmp"))?;
        }
        self.add_named(Leftover, &folders.in_cache(CachePart::Images), regex!("^partial-"))?;
        self.add_named(Rebuildable, &folders.in_cache(CachePart::Images), regex!("^(blob|note)-[0-9a-f]{64}$"))?;
        self.add_claimed(CachePart::OldSolves, regex!("^[0-9a-f]{64}$"))?;
        let tools = if self.reach.is_thorough {
            regex!("^build-[0-9a-f]{16}$|^(uv|python)-[0-9.]+$")
        } else {
            regex!("^build-[0-9a-f]{16}$")
        };
        for tool in
            entries_named(&folders.in_cache(CachePart::Tools), tools)?.into_iter().filter(|tool| tools::is_tool(tool))
        {
            self.add(Rebuildable, tool, Removal::Tree);
        }
        if self.reach.is_thorough {
            self.add_claimed(
                CachePart::ChannelIndexes,
                regex!(r"^[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v[0-9])$|^shards-v[0-9]$"),
            )?;
            self.add_claimed(CachePart::IndexPages, regex!(r"^[0-9a-f]{32}(\.hash)?$"))?;
            self.add_claimed(
                CachePart::UvCache,
                regex!(r"^[a-z-]+-v[0-9]+$|^plugin-[0-9a-f]{16}$|^[0-9a-f]{16}\.pem$"),
            )?;
        }
        self.look_at_packages()
    }

    fn add_claimed(&mut self, part: CachePart, name: &Regex) -> Result<()> {
        let folder = self.folders.in_cache(part);
        if self.folders.is_claimed(part) {
            return self.add_named(GarbageKind::Rebuildable, &folder, name);
        }
        if self.reach.is_thorough && folder.exists() {
            self.kept.push(Kept::new(folder, "it may be another program's; if it is not, delete it by hand"));
        }
        Ok(())
    }

    fn look_at_packages(&mut self) -> Result<()> {
        let packages = self.folders.in_cache(CachePart::Packages);
        let needed = match self.needed_packages() {
            Ok(needed) => needed,
            Err(error) => {
                self.kept.push(Kept::new(packages, format!("what an environment needs is not known: {error}")));
                return Ok(());
            }
        };
        let mut entries = entries_named(&packages, regex!("-[0-9a-f]{32}$"))?;
        if self.reach.is_thorough {
            entries.extend(entries_named(
                &self.folders.in_cache(CachePart::BuiltWheels),
                regex!("-[0-9a-f]{24}-[0-9a-f]{16}$"),
            )?);
        }
        for entry in entries.into_iter().filter(|entry| cache_entry::is_entry(entry)) {
            // Another home may use this cache too, and deleting what it links would free nothing.
            if !needed.contains(&entry) && !DiskUse::of(&entry).is_ok_and(|used| used.is_linked_beyond(&self.to_delete))
            {
                self.add(GarbageKind::Package, entry, Removal::Tree);
            }
        }
        Ok(())
    }

    /// Those of every generation that stays, so that `repair` and `rollback` still work offline.
    fn needed_packages(&self) -> Result<HashSet<PathBuf>> {
        let stays = |generation: &Generation| {
            generation.has_prefix()
                && generation.file(lock::FILE_NAME).exists()
                && !self.items.iter().any(|item| item.path == generation.prefix())
        };
        let mut needed = HashSet::new();
        for folder in registry::complete_folders(self.folders)? {
            let environment = Environment::open(&folder)?;
            let current = Generation::require_current(&environment)?;
            for generation in Generation::history(&environment)?.into_iter().filter(stays).chain([current]) {
                let artifacts = artifact::all_of(&generation.locked(self.platform)?, environment.base())?;
                needed.extend(artifacts.iter().map(|artifact| artifact.own_entry(self.folders)));
            }
        }
        Ok(needed)
    }

    /// Deletes the items from `first` on.
    pub fn delete_from(&mut self, first: usize) -> Result<()> {
        // Their links are about to go, and what is looked at next must not count on them.
        self.to_delete = DiskUse::default();
        for item in &self.items[first..] {
            match &item.removal {
                Removal::Generation(generation) => generation.delete_prefix()?,
                Removal::Unfinished(environment, number) => lifecycle::clear_up(environment, *number)?,
                Removal::Environment(environment) => {
                    lifecycle::remove(environment, self.folders)?;
                }
                Removal::Tree => self.delete_tree(item)?,
            }
        }
        Ok(())
    }

    /// Moved away first, so that a kill leaves nothing half-deleted where it would be used.
    fn delete_tree(&self, item: &GarbageItem) -> Result<()> {
        let moved = self.folders.in_cache(CachePart::Scratch).join("work-gcgcgc");
        let is_moved = item.kind != GarbageKind::Leftover
            && files::make_room(&moved).is_ok()
            && std::fs::rename(&item.path, &moved).is_ok();
        match files::remove(if is_moved { &moved } else { &item.path }) {
            // Windows keeps a file that a program has loaded; a later `gc` gets it.
            Err(_) if cfg!(windows) => Ok(()),
            removed => Ok(removed?),
        }
    }
}

fn entries_named(folder: &Path, name: &Regex) -> Result<Vec<PathBuf>> {
    Ok(files::entries(folder)?.into_iter().filter(|path| name.is_match(&paths::file_name(path))).collect())
}
