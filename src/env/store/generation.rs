//! One generation of an environment: a prefix, with the manifest, the lock and the record that it was made from.

use std::path::{Path, PathBuf};

use rattler_conda_types::Subdir;

use super::environment::{UNFINISHED, numbers_in};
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
        manifest::{self, Manifest},
    },
    util::{files, os, paths, stored, text_file},
};

const RECORD: &str = "generation.json";
/// What installers may add to the top of a prefix later on.
const USUAL_FOLDERS: [&str; 12] =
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
        Ok(Self::current(environment)?.ok_or_else(|| EnvironmentError::NotSynced(environment.name.clone()))?)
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

    /// False once a cluster's purge of old files, or anything else, has deleted much of it.
    pub fn is_complete(&self) -> bool {
        let sample = &self.record.sample_files;
        // A file in a folder that cannot be read is not gone, and a rebuild would not help.
        let gone = sample.iter().filter(|file| !files::may_exist(&self.prefix().join(file))).count();
        self.has_prefix() && 4 * gone <= sample.len() && self.python().is_none_or(|python| files::may_exist(&python))
    }

    /// Its copy of `cuenv.yaml` or `cuenv.lock`.
    pub fn file(&self, name: &str) -> PathBuf {
        file_of(&self.environment, self.number, name)
    }

    pub fn manifest_text(&self) -> Result<String> {
        Ok(text_file::read(&existing_file(&self.environment, self.number, manifest::FILE_NAME)?)?)
    }

    pub fn manifest(&self, catalog: &Catalog) -> Result<Manifest> {
        manifest_file::parse_generated(&self.manifest_text()?, self.environment.base(), catalog)
    }

    pub fn lock(&self) -> Result<Lock> {
        project::read_lock_file(&existing_file(&self.environment, self.number, lock::FILE_NAME)?)
    }

    pub fn locked(&self, platform: Subdir) -> Result<Locked> {
        Ok(self.lock()?.platform(platform)?.clone())
    }

    pub fn save(&self, texts: &ProjectFiles) -> Result<()> {
        files::write_atomic(&self.file(manifest::FILE_NAME), &texts.manifest)?;
        files::write_atomic(&self.file(lock::FILE_NAME), &texts.lock)?;
        self.save_record()
    }

    pub fn save_record(&self) -> Result<()> {
        Ok(stored::write(&self.file(RECORD), &Record { format: record::FORMAT, ..self.record.clone() })?)
    }

    pub(super) fn uses_folder(&self) -> PathBuf {
        self.environment.folder.join("uses").join(self.number.to_string())
    }

    fn own_paths(&self) -> impl Iterator<Item = PathBuf> {
        let names = self.record.top_level.iter().map(String::as_str).chain(USUAL_FOLDERS).chain([UNFINISHED]);
        names.map(|name| self.prefix().join(name))
    }

    /// Whether `delete_prefix` would find anything to delete.
    pub fn has_own_files(&self) -> bool {
        self.own_paths().any(|path| path.symlink_metadata().is_ok())
    }

    /// Leaves any folder or file that someone put at the top of the prefix.
    pub fn delete_prefix(&self) -> Result<()> {
        // First, so that a prefix that is half deleted does not pass for complete.
        files::remove(&self.prefix().join("conda-meta"))?;
        for path in self.own_paths() {
            self.environment.discard(&path)?;
        }
        files::remove_if_empty(&self.prefix());
        Ok(files::remove(&self.uses_folder())?)
    }
}
