//! What trees take on disk, with each hard-linked file counted once.

use std::{collections::HashMap, path::Path};

use crate::util::{error::Result, files, os};

#[derive(Debug, Default)]
pub struct DiskUse {
    /// Each file, and how many of its names were seen.
    stored: HashMap<(u64, u64), (os::Stored, u64)>,
}

impl DiskUse {
    pub fn of(tree: &Path) -> Result<Self> {
        let mut found = Self::default();
        for stored in files::files_under(tree)?.iter().filter_map(|file| os::stored(file)) {
            let (_, names) = found.stored.entry((stored.device, stored.number)).or_insert((stored, 0));
            *names += 1;
        }
        Ok(found)
    }

    /// Takes in another tree, and returns how many more bytes deleting them together would free.
    pub fn add(&mut self, other: Self) -> u64 {
        let mut freed = 0;
        for (key, (stored, names)) in other.stored {
            let seen = &mut self.stored.entry(key).or_insert((stored, 0)).1;
            if *seen < stored.links && *seen + names >= stored.links {
                freed += stored.bytes;
            }
            *seen += names;
        }
        freed
    }

    pub fn files(&self) -> u64 {
        self.stored.values().map(|(_, names)| names).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.stored.values().map(|(stored, _)| stored.bytes).sum()
    }

    /// The files that have no name outside.
    pub fn own_bytes(&self) -> u64 {
        self.stored.values().filter(|(stored, names)| *names >= stored.links).map(|(stored, _)| stored.bytes).sum()
    }

    /// Whether a file has a name that is neither here nor in `others`.
    pub fn is_linked_beyond(&self, others: &Self) -> bool {
        self.stored
            .iter()
            .any(|(key, (stored, names))| names + others.stored.get(key).map_or(0, |(_, names)| *names) < stored.links)
    }
}
