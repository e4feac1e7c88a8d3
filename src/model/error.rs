//! Why a command could not do its job. A problem *with an environment* is a finding instead.
//!
//! Code decides by variant. The stable code and the message are only how a variant is shown.

use std::{fmt, io};

use miette::Diagnostic;
use rattler_conda_types::Subdir;

use crate::{
    model::{
        errors::{
            conflict::Conflict,
            environment::EnvironmentError,
            install::InstallError,
            misfit::Misfit,
            solve::{PypiFailure, SolveError, Trouble},
            source::SourceError,
            usage::UsageError,
        },
        route::Route,
        template_name::TemplateName,
    },
    util::{
        error::{InputError, SystemError, describe, is_disk_full},
        text,
    },
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("interrupted; nothing was changed")]
    #[diagnostic(code("interrupted"), help("run the command again: what was downloaded is kept"))]
    Interrupted,

    #[error(transparent)]
    #[diagnostic(transparent)]
    System(SystemError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Input(#[from] InputError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Usage(#[from] UsageError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Source(#[from] SourceError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Solve(#[from] SolveError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Pypi(Box<PypiFailure>),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Install(#[from] InstallError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Environment(#[from] EnvironmentError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Misfit(Box<Misfit>),

    #[error("{conflict}{}", first_lines(other_routes))]
    #[diagnostic(forward(conflict))]
    Unsolvable { conflict: Box<Conflict>, other_routes: Vec<RouteFailure> },

    /// The one route that was named, or that the lock has, failed.
    #[error("the {} route failed: {}", failure.route, failure.error)]
    #[diagnostic(forward(failure))]
    RouteFailed { failure: Box<RouteFailure>, other_routes: Vec<Route> },

    #[error("no route gives {template} on {platform}:\n{}", all_reasons(failures))]
    #[diagnostic(code("no-route"), help("{hint}"))]
    NoRoute {
        template: String,
        platform: Subdir,
        failures: Vec<RouteFailure>,
        nearest: Vec<TemplateName>,
        hint: String,
    },

    #[error("no variant fits {machine}:\n{}", text::indent(&needs.join("\n"), 2))]
    #[diagnostic(code("no-variant-fits"), help("{hint}"))]
    NoVariantFits { machine: String, needs: Vec<String>, hint: String },

    #[error("{step} failed: {reason}")]
    #[diagnostic(code("bench-failed"), help("{hint}"))]
    BenchFailed { step: String, reason: String, hint: &'static str },

    #[error("`{program}` is not in the environment or on PATH")]
    #[diagnostic(code("command-not-found"), help("{hint}"))]
    CommandNotFound { program: String, hint: String },

    #[error("`{program}` is not in the environment, and the system's would work on other packages")]
    #[diagnostic(
        code("command-not-found"),
        help("use `python` or `python -m pip`, or run `cuenv repair`; for the system's, give its full path")
    )]
    NotInEnvironment { program: String },

    #[error("cannot start `{program}`: {reason}")]
    #[diagnostic(code("cannot-start"), help("{hint}"))]
    CommandNotRunnable { program: String, reason: io::Error, hint: &'static str },

    /// `up` found nothing that installs.
    #[error("nothing that was tried installs: {0}")]
    #[diagnostic(code("gave-up"), help("cuenv.yaml holds the last attempt: correct it, and run `cuenv up` again"))]
    GaveUp(Box<Error>),
    #[error("{problem}")]
    #[diagnostic(code("bisect-failed"), help("{hint}"))]
    BisectFailed { problem: String, hint: &'static str },
    /// Another error, after the file, line or package that it is about.
    #[error("{place}: {error}")]
    #[diagnostic(forward(error))]
    At { place: String, error: Box<Error> },
}

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{route}: {error}")]
#[diagnostic(forward(error))]
pub struct RouteFailure {
    pub route: Route,
    pub error: Error,
}

fn first_lines(failures: &[RouteFailure]) -> String {
    let line = |failure: &RouteFailure| {
        let reason = failure.error.to_string();
        format!("\nthe {} route: {}", failure.route, reason.lines().next().unwrap_or_default())
    };
    failures.iter().map(line).collect()
}

fn all_reasons(failures: &[RouteFailure]) -> String {
    text::indent(&text::join(failures.iter().map(|failure| failure.to_string().replace('\n', "\n  ")), "\n"), 2)
}

impl Error {
    /// The code in the JSON form, which scripts may rely on.
    pub fn stable_code(&self) -> String {
        self.code().map(|code| code.to_string()).unwrap_or_default()
    }

    /// The next step for the user.
    pub fn hint(&self) -> Option<String> {
        let own = self.help().map(|hint| hint.to_string());
        match self {
            Self::RouteFailed { other_routes, .. } if !other_routes.is_empty() => {
                let others = text::join(other_routes, " or ");
                Some(format!(
                    "{}; or take another route, with `route:`, or --route of `cuenv create` or `cuenv update`: {others}",
                    own.unwrap_or_default()
                ))
            }
            _ => own,
        }
    }

    pub fn at(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Interrupted => self,
            error => Self::At { place: place.to_string(), error: error.into() },
        }
    }

    /// With fixes that change the project, if it is about one.
    pub fn in_project(mut self, is_in_project: bool) -> Self {
        if let Self::Misfit(misfit) = &mut self {
            misfit.is_in_project = is_in_project;
        }
        self
    }

    /// The error itself, without what says where it happened.
    pub fn root(&self) -> &Self {
        match self {
            Self::At { error, .. } => error.root(),
            Self::RouteFailed { failure, .. } => failure.error.root(),
            other => other,
        }
    }

    pub fn conflict(&self) -> Option<&Conflict> {
        match self.root() {
            Self::Unsolvable { conflict, .. } => Some(conflict),
            _ => None,
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.conflict().is_some()
    }

    /// The sources that can be used from here have no such build.
    pub fn is_unavailable(&self) -> bool {
        self.allows_another_route()
            || matches!(self.root(), Self::NoRoute { .. } | Self::Solve(SolveError::NoBuild { .. }))
    }

    pub fn is_source_missing(&self) -> bool {
        matches!(self.root(), Self::Source(SourceError::Missing { .. } | SourceError::Forbidden { .. }))
    }

    pub fn is_source_unreachable(&self) -> bool {
        matches!(self.root(), Self::Source(SourceError::Unreachable { .. }))
            || self.pypi_failure().is_some_and(|failure| failure.trouble == Trouble::Unreachable)
    }

    pub fn pypi_failure(&self) -> Option<&PypiFailure> {
        match self.root() {
            Self::Pypi(failure) => Some(failure),
            _ => None,
        }
    }

    /// Whether another route is worth trying. A bad hash, a bad certificate or an overloaded
    /// server must not change what gets installed, so they are not among these.
    pub fn allows_another_route(&self) -> bool {
        let is_disallowed = matches!(self.root(), Self::Source(SourceError::Disallowed { .. }));
        is_disallowed || self.is_source_missing() || self.is_source_unreachable() || self.is_conflict()
    }

    /// A library's failure as `kind`, unless it comes down to a full disk.
    pub fn from_library<E: Into<Self>>(
        error: &(dyn std::error::Error + 'static),
        kind: impl FnOnce(String) -> E,
    ) -> Self {
        if is_disk_full(error) { SystemError::from_library(error).into() } else { kind(describe(error)).into() }
    }
}

impl From<SystemError> for Error {
    fn from(error: SystemError) -> Self {
        match error {
            SystemError::Interrupted => Self::Interrupted,
            SystemError::Input(error) => Self::Input(error),
            other => Self::System(other),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        SystemError::from(error).into()
    }
}

impl From<PypiFailure> for Error {
    fn from(failure: PypiFailure) -> Self {
        Self::Pypi(failure.into())
    }
}

impl From<Conflict> for Error {
    fn from(conflict: Conflict) -> Self {
        Self::Unsolvable { conflict: conflict.into(), other_routes: Vec::new() }
    }
}
