//! Finds the environment that `doctor`, `which` or `bench` is to look at, whoever made it.

use std::path::{Path, PathBuf};

use crate::{
    diagnose::facts::subject::Subject,
    env::store::generation::Generation,
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        manifest,
    },
    ops::session::Session,
    util::{files, os, paths},
};

#[derive(Clone, Copy)]
pub enum Examined<'a> {
    /// cuenv's own environment here, else an active venv or conda one, else the Python on `PATH`.
    Implied,
    /// One of cuenv's, or the folder of any other.
    Named(&'a str),
    Prefix(&'a Path),
    Python(&'a Path),
}

impl Examined<'_> {
    pub fn subject(self, session: &Session) -> Result<Subject> {
        let directory = &session.context.directory;
        match self {
            Self::Implied => implied(session),
            Self::Named(name) if paths::is_path(name) && !directory.join(name).join(manifest::FILE_NAME).exists() => {
                in_prefix(session, name.as_ref())
            }
            Self::Named(name) => {
                session.subject(&session.current_generation(Some(name)).map_err(with_other_tools_hint)?)
            }
            Self::Prefix(prefix) => in_prefix(session, prefix),
            Self::Python(python) => of_python(session, python),
        }
    }
}

fn with_other_tools_hint(error: Error) -> Error {
    let Error::Usage(UsageError::UnknownEnvironment { name, hint }) = error else { return error };
    UsageError::UnknownEnvironment {
        name,
        hint: format!("{hint}; for another tool's environment, use --prefix or --python"),
    }
    .into()
}

fn implied(session: &Session) -> Result<Subject> {
    let variables = &session.context.variables;
    if session.has_implied_environment()? {
        let environment = session.existing_environment(None)?;
        return session.subject(&Generation::require_current(&environment)?);
    }
    if let Some(prefix) = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().find_map(|name| variables.path(name)) {
        return in_prefix(session, &prefix);
    }
    let python =
        ["python", "python3"].iter().find_map(|name| variables.which(name)).ok_or(UsageError::NothingToExamine)?;
    as_it_is(session, PathBuf::new(), Some(python))
}

fn of_python(session: &Session, given: &Path) -> Result<Subject> {
    let on_path =
        given.to_str().filter(|name| !paths::is_path(name)).and_then(|name| session.context.variables.which(name));
    let python = on_path.unwrap_or_else(|| session.context.directory.join(given));
    if !os::is_executable(&python) {
        let problem = format!("{} is not a program", given.display());
        return Err(UsageError::NotAnEnvironment {
            problem,
            hint: "give the path of a Python, or a folder with --prefix",
        }
        .into());
    }
    // On Windows, conda's Python lies at the top of its prefix.
    let depth = if python.with_file_name("conda-meta").is_dir() { 1 } else { 2 };
    as_it_is(session, python.ancestors().nth(depth).unwrap_or(&python).into(), Some(python.clone()))
}

fn in_prefix(session: &Session, given: &Path) -> Result<Subject> {
    let prefix = paths::real(&session.context.directory.join(given));
    let mut python = None;
    for name in ["bin/python", "bin/python3", "python.exe", "Scripts/python.exe"] {
        let path = paths::normalize(&prefix.join(name));
        if files::if_present(fs_err::symlink_metadata(&path))?.is_some() {
            python = Some(path);
            break;
        }
    }
    if python.is_none() && !prefix.join("conda-meta").is_dir() {
        let problem = format!("{} is not an environment: it has neither a Python nor conda-meta", given.display());
        return Err(UsageError::NotAnEnvironment {
            problem,
            hint: "give a conda prefix or a venv, or a Python with --python",
        }
        .into());
    }
    as_it_is(session, prefix, python)
}

/// Under the user's variables as they are, since those are often the cause.
fn as_it_is(session: &Session, prefix: PathBuf, python: Option<PathBuf>) -> Result<Subject> {
    let mut variables = session.context.variables.clone();
    variables.set("PYTHONDONTWRITEBYTECODE", "1");
    match Generation::at(&prefix) {
        Some(generation) => Subject::of_generation(session.folders(), &generation, variables),
        None => Ok(Subject { prefix, python, variables, managed: None }),
    }
}
