//! The requirements have no solution. What is to blame is data, so that a caller can loosen it.

use miette::Diagnostic;
use rattler_conda_types::Subdir;

use crate::{
    model::{conda_requirement::CondaRequirement, source_line, version::Version},
    util::text,
};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Conflict {
    #[error("`{requirement}`{} is not available for {platform}: {found}", source_line::cite(&requirement.line))]
    #[diagnostic(code("unsolvable"), help("{hint}"))]
    CondaUnavailable { requirement: CondaRequirement, platform: Subdir, found: String, hint: &'static str },

    #[error("no solution found; these conda requirements conflict:\n{}", text::indent(explanation, 2))]
    #[diagnostic(code("unsolvable"), help("loosen or drop one of them"))]
    Conda {
        explanation: String,
        /// The requirements that the solver started from.
        requested: Vec<String>,
        /// Every package in the explanation, the deepest first.
        culprits: Vec<String>,
    },

    #[error(
        "no solution found for the PyPI requirements on Python {python}:\n{}",
        text::indent(&report.explanation, 2)
    )]
    #[diagnostic(code("unsolvable"), help("{hint}"))]
    Pypi { python: Version, report: PypiConflict, hint: String },

    #[error("{index} has no wheel of {name} {version} for Python {python} on {platform}")]
    #[diagnostic(code("unsolvable"), help("choose another Python version"))]
    NoWheel { index: String, name: String, version: Version, python: Version, platform: Subdir },

    #[error("{name} has no file for Python {python} on {platform}")]
    #[diagnostic(code("unsolvable"), help("choose another version of it, or of Python"))]
    NoFile { name: String, python: Version, platform: Subdir },

    #[error("PyPI packages need Python")]
    #[diagnostic(code("unsolvable"), help("add `python` to the dependencies"))]
    NoPython,

    #[error("conda and PyPI need different versions of the same packages")]
    #[diagnostic(code("unsolvable"), help("take those packages from one of the two"))]
    CondaAgainstPypi,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PypiConflict {
    pub explanation: String,
    /// Its first clause, to quote as the reason for loosening a pin.
    pub summary: String,
    /// The user's requirements that it names, in their own order.
    pub requested: Vec<String>,
    /// The same, the likeliest to be at fault first.
    pub culprits: Vec<String>,
    /// A package that no index has.
    pub unknown_package: Option<String>,
}
