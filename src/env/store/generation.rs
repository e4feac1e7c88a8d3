//! One generation of an environment: a prefix, with the manifest, the lock and the record that it was made from.

use std::path::{Path, PathBuf};

use rattler_conda_types::Subdir;

use super::environment::{PATCHES, UNFINISHED, WHEELS, numbers_in};
use crate::{
    catalog::lookup::Catalog,
    discover::{
        installed::{self, Distribution},
        manifest_file,
    },
    env::store::{
        environment::Environment,
        project::{self, ProjectFiles},
        record::{self, Record},
    },
    model::{
        error::Result,
        errors::environment::EnvironmentError,
        lock::{self, Lock, Locked},
        lock_format,
        locks::Locks,
        manifest::{self, Manifest},
    },
    prefix::guards,
    util::{files, os, paths, redact, stored, text_file},
};

const RECORD: &str = "generation.json";
/// What installers may add to the top of a prefix later on.
pub(super) const USUAL_FOLDERS: [&str; 12] =
    ["Lib", "Library", "Scripts", "bin", "conda-meta", "doc", "etc", "include", "lib", "lib64", "man", "share"];

#[derive(Debug, Clone)]
pub struct Generation {
    pub environment: Environment,
    pub number: u32,
    pub record: Record,
}

fn file_of(environment: &Environment, number: u32, name: &str) -> PathBuf {
    environment.history_folder().join(number.to_string()).join(name)
}

fn existing_file(environment: &Environment, number: u32, name: &str) -> Result<PathBuf> {
    let path = file_of(environment, number, name);
    if files::exists(&path)? { Ok(path) } else { Err(environment.files_lost()) }
}

impl Generation {
    pub fn is_recorded(environment: &Environment, number: u32) -> Result<bool> {
        Ok(files::exists(&file_of(environment, number, RECORD))?)
    }

    pub fn open(environment: &Environment, number: u32) -> Result<Self> {
        let record = stored::read(&existing_file(environment, number, RECORD)?, record::FORMAT)?;
        Ok(Self { environment: environment.clone(), number, record })
    }

    /// The generation whose prefix this is, if cuenv made it.
    pub fn at(prefix: &Path) -> Option<Self> {
        Self::open(&Environment::open(prefix.parent()?).ok()?, paths::file_name(prefix).parse().ok()?).ok()
    }

    pub fn current(environment: &Environment) -> Result<Option<Self>> {
        match environment.pointer()? {
            Some(pointer) => Self::open(environment, pointer.current).map(Some),
            None if environment.has_pointer_file()? => {
                Err(EnvironmentError::PointerDamaged(environment.pointer_file()).into())
            }
            None => Ok(None),
        }
    }

    pub fn require_current(environment: &Environment) -> Result<Self> {
        Ok(Self::current(environment)?.ok_or_else(|| EnvironmentError::NotSynced(environment.label()))?)
    }

    /// Every generation that was ever current, oldest first.
    pub fn history(environment: &Environment) -> Result<Vec<Self>> {
        let unfinished = environment.unfinished()?;
        let mut history = Vec::new();
        for number in numbers_in(&environment.history_folder())? {
            if Self::is_recorded(environment, number)? && !unfinished.contains(&number) {
                history.push(Self::open(environment, number)?);
            }
        }
        Ok(history)
    }

    /// Those that still have a prefix. One with no record to tell what is cuenv's in it is left out, and so stays.
    pub fn on_disk(environment: &Environment) -> Result<Vec<Self>> {
        let unfinished = environment.unfinished()?;
        let numbers = numbers_in(&environment.folder)?.into_iter().filter(|number| !unfinished.contains(number));
        Ok(numbers.filter_map(|number| Self::open(environment, number).ok()).collect())
    }

    /// The prefix that its scripts and libraries name.
    pub fn built_at(&self) -> PathBuf {
        // The first release recorded it only in pip's settings.
        let in_guard = || self.record.python.as_ref().and_then(|_| guards::prefix_named_in(&self.prefix()));
        self.record.prefix.clone().or_else(in_guard).unwrap_or_else(|| self.prefix())
    }

    /// A link or a mount at the old place keeps it working.
    pub fn is_moved(&self) -> bool {
        let identity = |path: &Path| os::stored(&paths::real(path)).map(|stored| (stored.device, stored.number));
        let built_at = self.built_at();
        built_at != self.prefix() && self.has_prefix() && identity(&built_at) != identity(&self.prefix())
    }

    /// An error, unless it can run.
    pub fn require_complete(&self) -> Result<()> {
        let Environment { name, .. } = &self.environment;
        if self.is_moved() {
            let selector = self.environment.selector();
            return Err(EnvironmentError::Moved { name: name.clone(), from: self.built_at(), selector }.into());
        }
        if self.is_complete() { Ok(()) } else { Err(self.environment.files_lost()) }
    }

    pub fn prefix(&self) -> PathBuf {
        self.environment.prefix(self.number)
    }

    pub fn python(&self) -> Option<PathBuf> {
        self.record.python.is_some().then(|| self.prefix().join(os::PYTHON))
    }

    pub fn site_packages(&self) -> Option<PathBuf> {
        Some(self.prefix().join(self.record.site_packages.as_ref()?))
    }

    /// The Python distributions that are there now, whoever installed them.
    pub fn distributions(&self) -> Result<Vec<Distribution>> {
        self.site_packages().map_or(Ok(Vec::new()), |site| installed::distributions_in(&site))
    }

    pub fn has_prefix(&self) -> bool {
        files::may_exist(&self.prefix().join("conda-meta"))
    }

    /// False once a cluster's purge of old files, or anything else, has deleted much of it; and once it is moved.
    pub fn is_complete(&self) -> bool {
        let sample = &self.record.sample_files;
        // A file in a folder that cannot be read is not gone, and a rebuild would not help.
        let gone = sample.iter().filter(|file| !files::may_exist(&self.prefix().join(file))).count();
        self.has_prefix()
            && !self.is_moved()
            && 4 * gone <= sample.len()
            && self.python().is_none_or(|python| files::may_exist(&python))
    }

    /// One of the files about it, such as its copy of `cuenv.yaml`.
    pub fn file(&self, name: &str) -> PathBuf {
        file_of(&self.environment, self.number, name)
    }

    pub fn manifest_text(&self) -> Result<String> {
        Ok(self.in_this_home(text_file::read(&existing_file(&self.environment, self.number, manifest::FILE_NAME)?)?))
    }

    /// A named environment's patches, and the wheels from its pack, lie in the home and move with it.
    fn in_this_home(&self, text: String) -> String {
        let home_of = |prefix: PathBuf| prefix.ancestors().nth(3).map(paths::with_slashes).unwrap_or_default();
        if self.environment.project.is_some() || !self.is_moved() {
            return text;
        }
        let old = home_of(self.built_at());
        let new = home_of(self.prefix());
        [PATCHES, WHEELS]
            .iter()
            .fold(text, |text, part| text.replace(&format!("{old}/{part}/"), &format!("{new}/{part}/")))
    }

    pub fn manifest(&self, catalog: &Catalog) -> Result<Manifest> {
        manifest_file::parse_generated(&self.manifest_text()?, self.environment.base(), catalog)
    }

    /// What is installed: its variant, with its groups.
    pub fn lock(&self) -> Result<Lock> {
        Ok(self.locks()?.variant(self.environment.variant_name())?.clone().less_unwanted_groups(&self.record.groups))
    }

    pub fn locks(&self) -> Result<Locks> {
        let path = existing_file(&self.environment, self.number, lock::FILE_NAME)?;
        lock_format::parse(&path.display().to_string(), &self.in_this_home(project::read_text(&path)?))
    }

    /// `platform` is for a generation that does not record its own.
    pub fn locked(&self, platform: Subdir) -> Result<Locked> {
        Ok(self.lock()?.platform(self.record.platform.unwrap_or(platform))?.clone())
    }

    /// `original` is the file that the manifest is from. Its text, and its variables, are as private here as there.
    pub fn save(&self, texts: &ProjectFiles, original: Option<&Path>) -> Result<()> {
        let copy = self.file(manifest::FILE_NAME);
        if redact::has_secret(&texts.manifest) {
            files::write_private(&copy, &texts.manifest)?;
        } else {
            files::write_copy_of(original, &copy, &texts.manifest)?;
        }
        files::write_atomic(&self.file(lock::FILE_NAME), &texts.lock)?;
        let has_secret = self.record.variables.values().any(|value| redact::has_secret(value));
        let as_private_as = if has_secret {
            Some(copy.as_path())
        } else if self.record.variables.is_empty() {
            None
        } else {
            original
        };
        Ok(files::write_copy_of(as_private_as, &self.file(RECORD), self.record_bytes()?)?)
    }

    pub fn save_record(&self) -> Result<()> {
        Ok(files::write_atomic(&self.file(RECORD), self.record_bytes()?)?)
    }

    fn record_bytes(&self) -> Result<Vec<u8>> {
        Ok(stored::render(&Record { format: record::FORMAT, ..self.record.clone() })?)
    }

    pub(super) fn uses_folder(&self) -> PathBuf {
        self.environment.folder.join("uses").join(self.number.to_string())
    }

    /// Once `retention` has found nothing of the user's in it.
    pub fn delete_prefix(&self) -> Result<()> {
        self.delete_own_folders()?;
        self.environment.discard(&self.prefix())
    }

    /// Whether it is there at all, if only in part.
    pub fn is_on_disk(&self) -> bool {
        self.prefix().symlink_metadata().is_ok()
    }

    /// Those that `delete_own_folders` takes.
    pub fn own_folders(&self) -> impl Iterator<Item = &str> {
        self.record.top_level.iter().map(String::as_str).chain(USUAL_FOLDERS).chain([UNFINISHED, ".lock"])
    }

    /// Leaves any folder or file that someone put at the top of the prefix.
    pub(super) fn delete_own_folders(&self) -> Result<()> {
        // First, so that a prefix that is half deleted does not pass for complete.
        files::remove(&self.prefix().join("conda-meta"))?;
        for name in self.own_folders() {
            self.environment.discard(&self.prefix().join(name))?;
        }
        files::remove_if_empty(&self.prefix());
        Ok(files::remove(&self.uses_folder())?)
    }
}
