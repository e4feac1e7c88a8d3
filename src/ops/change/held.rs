//! An environment that is locked against other commands, for the length of one change.

use crate::{
    discover::manifest_file,
    env::store::{environment::Environment, generation::Generation, journal, project},
    model::{error::Result, errors::environment::EnvironmentError, locks::Locks, pip_line::PipLine},
    ops::{
        change::request::{ChangeOptions, LockSource, Request},
        session::Session,
    },
    util::{file_lock::FileLock, files},
};

pub struct Held<'a> {
    pub session: &'a Session,
    pub environment: Environment,
    pub current: Option<Generation>,
    /// A project's files as they were when it was locked, so that an edit made meanwhile is not overwritten.
    digests: Option<[String; 2]>,
    _lock: FileLock,
}

impl<'a> Held<'a> {
    pub fn open(session: &'a Session, environment: Environment) -> Result<Self> {
        session.explain_variant();
        let _lock = journal::lock_environment(&session.context, &environment)?;
        let digests = environment.project.as_deref().map(project::digests).transpose()?;
        Ok(Self { session, current: Generation::current(&environment)?, environment, digests, _lock })
    }

    /// Goes on to another variant of the same project, which the same lock covers.
    pub fn with_variant(self, environment: Environment) -> Result<Self> {
        self.session.explain_variant();
        Ok(Self { current: Generation::current(&environment)?, environment, ..self })
    }

    /// The manifest as it stands: the project's, else the current generation's.
    pub fn manifest_text(&self) -> Result<String> {
        match (&self.environment.project, &self.current) {
            (Some(project), _) => project::read_manifest_text(project, self.session.catalog()),
            (None, Some(current)) => current.manifest_text(),
            (None, None) => Ok(String::new()),
        }
    }

    pub fn lockfile(&self) -> Result<Option<Locks>> {
        match &self.environment.project {
            Some(project) => project::read_lock(project),
            None => self.current.as_ref().map(Generation::locks).transpose(),
        }
    }

    /// A request to match the manifest as it stands, for the caller to edit.
    pub fn request(&self, options: ChangeOptions) -> Result<Request> {
        Ok(Request::new(&self.manifest_text()?, LockSource::keeping(self.lockfile()?), options))
    }

    /// The manifest's entries that give this package by its path, and so not by its name.
    pub fn paths_to(&self, package: &str) -> Result<Vec<String>> {
        let base = self.environment.base();
        let lock = self.lockfile()?.unwrap_or_default();
        let manifest = manifest_file::parse_generated(&self.manifest_text()?, base, self.session.catalog())?
            .merging_groups(|_| true);
        let locked: Vec<_> = lock.all_locked().filter_map(|locked| locked.pypi_package(package)).collect();
        let unnamed = manifest.pip.iter().filter_map(PipLine::requirement).filter(|asked| asked.name().is_none());
        Ok(unnamed
            .filter(|asked| locked.iter().any(|locked| locked.answers(asked, base)))
            .map(ToString::to_string)
            .collect())
    }

    /// The text of one of the project's files, if this is a project and it has that file.
    pub fn project_text(&self, name: &str) -> Result<Option<String>> {
        match self.environment.project.as_ref().map(|project| project.join(name)) {
            Some(path) if files::exists(&path)? => project::read_text(&path).map(Some),
            _ => Ok(None),
        }
    }

    /// For a command that had to read the project's files before it knew which environment to lock.
    pub fn require_digests(&self, before: [String; 2]) -> Result<()> {
        if self.digests == Some(before) { Ok(()) } else { Err(EnvironmentError::EditedMeanwhile.into()) }
    }

    pub fn require_unedited(&self) -> Result<()> {
        if self.environment.project.as_deref().map(project::digests).transpose()? != self.digests {
            return Err(EnvironmentError::EditedMeanwhile.into());
        }
        Ok(())
    }
}
