//! Takes one file from a generation to the same place in another. A script or a link that names the first then names
//! the second, since the first will be deleted.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use regex::bytes::{Captures, Regex};

use crate::{
    env::store::{generation::Generation, inventory},
    model::error::Result,
    util::{error::SystemError, files, os, paths},
};

/// A larger file is data, and is not searched.
const SCRIPT_LIMIT: u64 = 1 << 20;

pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
    /// The first prefix, as its files spell it.
    old_spelling: PathBuf,
    mention: Regex,
}

impl Relocation {
    pub fn between(old: &Generation, new: &Generation) -> Result<Self> {
        let old_spelling = old.built_at();
        // Generation 1 is not generation 12.
        let pattern = format!("({})(?-u:[0-9]*)", regex::escape(&old_spelling.to_string_lossy()));
        let mention = Regex::new(&pattern).map_err(|error| SystemError::Internal(error.to_string()))?;
        Ok(Self { from: old.prefix(), to: new.prefix(), old_spelling, mention })
    }

    /// What the file is to hold in the second generation, if that differs.
    fn rewritten(&self, file: &Path) -> Result<Option<Vec<u8>>> {
        let source = self.from.join(file);
        if !source.symlink_metadata().is_ok_and(|about| about.is_file() && about.len() <= SCRIPT_LIMIT) {
            return Ok(None);
        }
        let contents = fs_err::read(source)?;
        // On Windows, pip puts a script behind a launcher, in one file.
        let is_launcher = contents.starts_with(b"MZ") && file.parent() == Some(os::SCRIPTS.as_ref());
        if !self.mention.is_match(&contents) || (contents.contains(&0) && !is_launcher) {
            return Ok(None);
        }
        let new = |found: &Captures| {
            if found[0] == found[1] { self.to.as_os_str().as_encoded_bytes().to_vec() } else { found[0].to_vec() }
        };
        Ok(Some(self.mention.replace_all(&contents, new).into_owned()))
    }

    fn new_target(&self, link: &Path) -> Option<PathBuf> {
        let target = self.from.join(link).read_link().ok()?;
        Some(target.strip_prefix(&self.old_spelling).map_or(target.clone(), |inside| self.to.join(inside)))
    }

    /// Whether the second generation has this file already.
    pub fn is_done(&self, file: &Path) -> bool {
        let source = self.from.join(file);
        let destination = self.to.join(file);
        if paths::is_behind_link(&self.to, file) {
            return false;
        }
        if source.is_symlink() || destination.is_symlink() {
            return self.new_target(file) == destination.read_link().ok();
        }
        let Some((old, new)) = os::stored(&source).zip(os::stored(&destination)) else { return false };
        if old.device == new.device && old.number == new.number {
            return true;
        }
        if let Ok(Some(contents)) = self.rewritten(file) {
            return std::fs::read(destination).is_ok_and(|found| found == contents);
        }
        let size = |path: &Path| path.metadata().ok().map(|about| about.len());
        size(&source) == size(&destination)
            && inventory::hash_of(&source).is_some_and(|hash| inventory::hash_of(&destination) == Some(hash))
    }

    /// Shares the file, so that model weights cost nothing. False if it cannot be taken.
    pub fn link(&self, file: &Path) -> Result<bool> {
        self.take(file, |source, destination| match std::fs::hard_link(source, destination) {
            Ok(()) => Ok(true),
            // It is in a folder that is mounted here, which must not be emptied once this generation is old.
            Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(false),
            Err(_) => Ok(files::copy_private(source, destination).map(|()| true)?),
        })
    }

    /// For a file that may be linked to the cache.
    pub fn copy(&self, file: &Path) -> Result<bool> {
        self.take(file, |source, destination| Ok(files::copy_private(source, destination).map(|()| true)?))
    }

    fn take(&self, file: &Path, place: impl Fn(&Path, &Path) -> Result<bool>) -> Result<bool> {
        let source = self.from.join(file);
        let destination = self.to.join(file);
        let is_in_the_way = |folder: &Path| self.to.join(folder).symlink_metadata().is_ok_and(|about| !about.is_dir());
        let is_folder = destination.symlink_metadata().is_ok_and(|about| about.is_dir());
        if is_folder || file.ancestors().skip(1).any(is_in_the_way) {
            return Ok(false);
        }
        if let Some(target) = self.new_target(file) {
            files::make_room(&destination)?;
            return Ok(os::symlink(&target, &destination).is_ok());
        }
        if !source.is_file() || std::fs::File::open(&source).is_err() {
            return Ok(false);
        }
        files::make_room(&destination)?;
        match self.rewritten(file)? {
            Some(contents) => {
                files::write_private(&destination, contents)?;
                fs_err::set_permissions(&destination, fs_err::metadata(&source)?.permissions())?;
                Ok(true)
            }
            None => place(&source, &destination),
        }
    }
}
