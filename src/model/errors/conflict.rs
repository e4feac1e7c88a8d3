//! The requirements have no solution. What is to blame is data, so that a caller can loosen it.

use miette::Diagnostic;
use rattler_conda_types::Subdir;

use crate::{
    model::{conda_requirement::CondaRequirement, cuda::CudaVersion, route::Route, source_line, version::Version},
    util::text,
};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Conflict {
    #[error("`{requirement}`{} is not available for {platform}: {found}", source_line::cite(&requirement.line))]
    #[diagnostic(code("unsolvable"), help("{hint}"))]
    CondaUnavailable { requirement: CondaRequirement, platform: Subdir, found: String, hint: &'static str },

    #[error(
        "no solution found; these conda requirements conflict:\n{}{}",
        text::indent(explanation, 2),
        only_for_cpu(cpu_builds)
    )]
    #[diagnostic(code("unsolvable"), help("loosen or drop one of them"))]
    Conda {
        explanation: String,
        /// The requirements that the solver started from.
        requested: Vec<String>,
        /// Every package in the explanation, the deepest first.
        culprits: Vec<String>,
        /// The packages whose CPU builds would give a solution.
        cpu_builds: Vec<String>,
    },

    #[error( "no solution found for the PyPI requirements on Python {python}:\n{}",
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

    #[error("{name} is needed, and the {route} route has no build of it that matches torch and its CUDA")]
    #[diagnostic(code("unsolvable"), help("take another route or template, or do without it"))]
    NoCompanion { name: String, route: Route },

    #[error("PyPI's {name} is built for CUDA {built_for}, and this torch for {cuda}; {reason}")]
    #[diagnostic(
        code("unsolvable"),
        help("take a template with CUDA {built_for}, or build it with `--no-binary {name}`")
    )]
    OtherCuda { name: String, built_for: CudaVersion, cuda: CudaVersion, reason: String },

    #[error("{name} is needed, and PyPI has only an empty package of that name; {reason}")]
    #[diagnostic(code("unsolvable"), help("allow the PyTorch wheel index, or pin an older release of what needs it"))]
    Placeholder { name: String, reason: String },

    #[error("{requirement} would get no CUDA: {release} has no extra `{extra}`")]
    #[diagnostic(
        code("unsolvable"),
        help("name an extra that it has, or take a template: `cuenv templates` lists them")
    )]
    NoCudaExtra { requirement: String, release: String, extra: String },

    #[error("{requirement} is not met: the solution has {found}")]
    #[diagnostic(code("unsolvable"), help("list the package under conda or under pip, with one range of versions"))]
    NotMet { requirement: String, found: String },

    #[error("{stated} is not met: the PyPI requirements bring CUDA {found}")]
    #[diagnostic(code("unsolvable"), help("ask for their builds for that CUDA, or change `cuda:`"))]
    WheelsOfOtherCuda { stated: String, found: CudaVersion },

    #[error("PyPI packages need Python")]
    #[diagnostic(code("unsolvable"), help("add `python` to the dependencies"))]
    NoPython,

    #[error("conda and PyPI need different versions of the same packages")]
    #[diagnostic(code("unsolvable"), help("take those packages from one of the two"))]
    CondaAgainstPypi,
}

fn only_for_cpu(names: &[String]) -> String {
    if names.is_empty() {
        return String::new();
    }
    format!(
        "\nthere is a solution only with builds without CUDA of {}; a template can take them from wheels",
        names.join(", ")
    )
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
    /// Whether a release was ruled out for the version of Python.
    pub is_about_python: bool,
    /// Whether the index does not have a release that is pinned.
    pub lacks_a_release: bool,
    pub dates: DateTrouble,
}

/// The packages that `as-of` kept from the resolver.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DateTrouble {
    /// A later release would have met a requirement.
    pub too_new: Vec<String>,
    /// Their index gives no dates.
    pub undated: Vec<String>,
}
