//! Every file that cuenv put in a generation, by which to tell what someone has added or changed since.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    env::store::{
        file_list::{self, Listed, Look},
        generation::Generation,
        package_records,
        scan::{self, Found},
    },
    model::error::Result,
    prefix::{guards, layout},
    sources::{cache::cache_entry, checksum::Checksum},
    util::{digest, files, os, paths},
};

const FILE_NAME: &str = "files";

/// All paths here are relative to the prefix.
pub struct Inventory {
    prefix: PathBuf,
    files: FxHashMap<PathBuf, Listed>,
}

#[derive(Debug, Default)]
pub struct Differences {
    pub added: Vec<PathBuf>,
    pub changed: Vec<PathBuf>,
    pub missing: Vec<PathBuf>,
    /// Those of `changed` that were edited through a hard link, and so in the cache and in other environments too.
    pub shared: Vec<PathBuf>,
}

impl Differences {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.changed.is_empty() && self.missing.is_empty()
    }

    pub fn users_files(&self) -> Vec<PathBuf> {
        [&self.changed[..], &self.added].concat()
    }
}

/// Of a file's contents, or of a link's target. Anything else, such as a pipe, has none.
pub fn hash_of(path: &Path) -> Option<String> {
    match path.read_link() {
        Ok(target) => Some(digest::of_path(&target)),
        Err(_) if path.is_file() => Some(Checksum::sha256_of(path).ok()?.hex().into()),
        Err(_) => None,
    }
}

fn has_contents(path: &Path, listed: &Listed) -> bool {
    if listed.sha256.is_empty() {
        return listed.look.is_none();
    }
    if path.is_symlink() {
        return hash_of(path).as_ref() == Some(&listed.sha256);
    }
    path.is_file() && cache_entry::has_hash(path, &listed.sha256)
}

impl Inventory {
    /// Lists a generation that was just filled. `present` are its files, and `recorded` the hashes that are known of them.
    pub fn take(generation: &Generation, present: Vec<Found>, recorded: &FxHashMap<PathBuf, String>) -> Result<Self> {
        let prefix = generation.prefix();
        let list = |(file, look): Found| {
            let known = recorded.get(&file).filter(|hash| !hash.is_empty());
            let sha256 = known.cloned().or_else(|| hash_of(&prefix.join(&file))).unwrap_or_default();
            (file, Listed { look, sha256 })
        };
        let listed: Vec<_> = present.into_par_iter().map(list).collect();
        file_list::write(&generation.file(FILE_NAME), &prefix, &listed)?;
        Ok(Self { prefix, files: listed.into_iter().collect() })
    }

    pub fn of(generation: &Generation) -> Result<Self> {
        Self::with_at_least(generation, |_| true)
    }

    /// Enough to tell whether a Python package's list of files has changed, and much quicker to read.
    pub fn of_wheel_records(generation: &Generation) -> Result<Self> {
        Self::with_at_least(generation, |line| line.ends_with(b"RECORD"))
    }

    /// The same for the scripts that activate an environment.
    pub fn of_shell_scripts(generation: &Generation) -> Result<Self> {
        Self::with_at_least(generation, |line| line.ends_with(b".sh"))
    }

    fn with_at_least(generation: &Generation, is_wanted: fn(&[u8]) -> bool) -> Result<Self> {
        match Self::stored(generation, is_wanted)? {
            Some(inventory) => Ok(inventory),
            None => Self::from_package_records(generation),
        }
    }

    fn stored(generation: &Generation, is_wanted: fn(&[u8]) -> bool) -> Result<Option<Self>> {
        let prefix = generation.prefix();
        let listed = file_list::read(&generation.file(FILE_NAME), &prefix, is_wanted)?;
        Ok(listed.map(|listed| Self { prefix, files: listed.into_iter().collect() }))
    }

    /// The first release kept no list, and a purge may take one. Every file then has to be hashed.
    fn from_package_records(generation: &Generation) -> Result<Self> {
        let prefix = generation.prefix();
        let mut own = guards::paths(&prefix, generation.site_packages().as_deref());
        own.extend(files::entries(&prefix.join(layout::CUDA_VIEW))?);
        own.push(prefix.join("CACHEDIR.TAG"));
        let own = own
            .into_iter()
            .filter(|path| path.exists())
            .map(|path| (paths::relative_to(&path, &prefix), String::new()));
        let all =
            package_records::hashes(generation)?.into_iter().chain(own).filter(|(path, _)| !scan::is_disposable(path));
        let files = all.map(|(path, sha256)| (path, Listed { look: None, sha256 })).collect();
        Ok(Self { prefix, files })
    }

    /// After a carried package has replaced a locked one, whose files are not to be restored.
    pub fn forget_missing(generation: &Generation) -> Result<()> {
        let mut inventory = Self::of(generation)?;
        inventory.files.retain(|file, _| inventory.prefix.join(file).symlink_metadata().is_ok());
        inventory.save(generation)
    }

    /// Makes these files writable and the generation's own, so that they can be edited.
    pub fn unshare(generation: &Generation, files: &[PathBuf]) -> Result<()> {
        let mut inventory = Self::of(generation)?;
        for file in files {
            let path = inventory.prefix.join(file);
            let was_unchanged = inventory.has_unchanged(file);
            files::unshare(&path)?;
            // It is another file now, and would have to be hashed at every look.
            if was_unchanged && let Some(listed) = inventory.files.get_mut(file) {
                listed.look = Look::of(&path);
            }
        }
        if generation.file(FILE_NAME).exists() { inventory.save(generation) } else { Ok(()) }
    }

    fn save(self, generation: &Generation) -> Result<()> {
        file_list::write(&generation.file(FILE_NAME), &self.prefix, &Vec::from_iter(self.files))
    }

    /// The hash that the file had when cuenv put it there.
    pub fn hash(&self, file: &Path) -> Option<&str> {
        self.files.get(file).map(|listed| listed.sha256.as_str())
    }

    /// Those that hold a `.py` file.
    pub fn folders_of_modules(&self) -> FxHashSet<&Path> {
        self.files.keys().filter(|file| paths::has_extension(file, "py")).filter_map(|file| file.parent()).collect()
    }

    /// Whether cuenv put this file there, as it is now.
    pub fn has_unchanged(&self, file: &Path) -> bool {
        let path = self.prefix.join(file);
        self.files.get(file).zip(Look::of(&path)).is_some_and(|(listed, now)| self.is_unchanged(file, listed, now))
    }

    pub fn differences(&self) -> Differences {
        let present: FxHashMap<_, _> = scan::files_in(&self.prefix).into_iter().collect();
        let mut differences = self.compare(|file| *present.get(file)?);
        differences.added =
            present.into_par_iter().map(|(file, _)| file).filter(|file| !self.files.contains_key(file)).collect();
        differences.added.sort();
        differences
    }

    /// The code that is changed or missing, in a fraction of the time. Nothing, for a generation with no list.
    pub fn differences_in_code(generation: &Generation) -> Result<Differences> {
        let is_code = |line: &[u8]| {
            let name = line.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default();
            let endings: [&[u8]; 5] = [b".py", b".pth", b".pyd", b".dll", b"RECORD"];
            endings.iter().any(|ending| name.ends_with(ending)) || name.windows(3).any(|part| part == b".so")
        };
        Ok(Self::stored(generation, is_code)?
            .map(|code| code.compare(|file| Look::of(&code.prefix.join(file))))
            .unwrap_or_default())
    }

    fn compare(&self, look_of: impl Fn(&Path) -> Option<Look> + Sync) -> Differences {
        let look_at = |(file, listed): (&PathBuf, &Listed)| {
            let now = look_of(file);
            (!now.is_some_and(|now| self.is_unchanged(file, listed, now))).then(|| (file.clone(), now))
        };
        let mut different: Vec<_> = self.files.par_iter().filter_map(look_at).collect();
        different.sort_by(|a, b| a.0.cmp(&b.0));
        let mut differences = Differences::default();
        for (file, now) in different {
            let Some(now) = now else {
                differences.missing.push(file);
                continue;
            };
            let is_in_place = self.files[&file].look.is_none_or(|look| look.number == 0 || look.number == now.number);
            if is_in_place && os::stored(&self.prefix.join(&file)).is_some_and(|stored| stored.links > 1) {
                differences.shared.push(file.clone());
            }
            differences.changed.push(file);
        }
        differences
    }

    /// The files that are gone or no longer have their hash, whatever their size and time say.
    pub fn damaged(&self) -> Vec<PathBuf> {
        let is_damaged = |(file, listed): &(&PathBuf, &Listed)| !has_contents(&self.prefix.join(file), listed);
        let mut damaged: Vec<_> = self.files.par_iter().filter(is_damaged).map(|(file, _)| file.clone()).collect();
        damaged.sort();
        damaged
    }

    fn is_unchanged(&self, file: &Path, listed: &Listed, now: Look) -> bool {
        match listed.look {
            Some(look) if look.is_still(now) => true,
            Some(look) if look.size != now.size => false,
            _ => has_contents(&self.prefix.join(file), listed),
        }
    }
}
