//! Locking failed for another reason than a conflict between requirements.

use miette::Diagnostic;
use rattler_conda_types::Subdir;

use crate::{
    model::{errors::conflict::DateTrouble, template_name::TemplateName},
    util::text,
};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SolveError {
    #[error("the conda solver found no answer in {0} s")]
    #[diagnostic(code("solve-timeout"), help("pin Python and the largest packages"))]
    Timeout(u64),

    #[error("{0}")]
    #[diagnostic(code("solve-failed"), help("run the command again with -v to see what was asked of the solver"))]
    Solver(String),

    #[error("uv's answer cannot be read: {0}")]
    #[diagnostic(code("resolve-failed"), help("run the command again with -v to see all that uv printed"))]
    UnreadableAnswer(String),

    #[error("the lock cannot be written: {0}")]
    #[diagnostic(code("invalid-lock"))]
    Unwritable(String),

    #[error("{template} has no build for {platform}")]
    #[diagnostic(code("no-route"), help("`cuenv templates` lists the platforms of each"))]
    NoBuild { template: TemplateName, platform: Subdir },

    #[error("no variant has a build for {0}")]
    #[diagnostic(
        code("no-route"),
        help("add one under `variants:`, or take {0} out of `platforms:`; a Mac takes a CPU template")
    )]
    NoVariantFor(Subdir),

    #[error("{requirement} has no wheel for {wanted}")]
    #[diagnostic(code("cuda-pin-unmatched"), help("{hint}"))]
    CudaPinUnmatched { requirement: String, wanted: String, hint: String },

    #[error("{build} is a nightly build, and those are deleted from the servers after a few weeks")]
    #[diagnostic(code("nightly-gone"), help("{hint}"))]
    NightlyGone { build: String, nearest: Option<TemplateName>, hint: String },

    #[error("cuenv.lock does not match cuenv.yaml:\n{}", text::indent(&changes.join("\n"), 2))]
    #[diagnostic(code("lock-stale"), help("run `cuenv lock`, and commit the result"))]
    StaleLock { changes: Vec<String> },
}

/// uv stopped before it could tell whether there is a solution.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("the PyPI packages could not be resolved:\n{}", text::indent(details, 2))]
#[diagnostic(forward(trouble))]
pub struct PypiFailure {
    pub trouble: Trouble,
    pub details: String,
    /// The user's requirements that the details name.
    pub requested: Vec<String>,
    /// The package whose build script was running.
    pub building: Option<String>,
    /// Its version, if it came from an index.
    pub building_version: Option<String>,
    pub dates: DateTrouble,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error, Diagnostic)]
pub enum Trouble {
    #[error("a build script needs the environment")]
    #[diagnostic(code("build-needs-torch"), help("add what its build script imports to the dependencies"))]
    NeedsEnvironment,

    #[error("a build needs nvcc")]
    #[diagnostic(
        code("build-failed"),
        help(
            "it needs a CUDA compiler that matches torch: set `toolchain: true`, or give --toolchain to `cuenv create` or `cuenv add`"
        )
    )]
    NeedsCompiler,

    #[error("a build failed")]
    #[diagnostic(
        code("build-failed"),
        help("ask for a version that has a wheel, or take the package from conda-forge")
    )]
    BuildFailed,

    #[error("the network is turned off")]
    #[diagnostic(code("offline"), help("run the command again without --offline"))]
    Offline,

    #[error("a certificate is not trusted")]
    #[diagnostic(
        code("bad-certificate"),
        help("if your network has its own authority, name its bundle in SSL_CERT_FILE")
    )]
    BadCertificate,

    #[error("a server failed")]
    #[diagnostic(code("server-error"), help("the server is having trouble; try again later"))]
    Server,

    #[error("an index cannot be reached")]
    #[diagnostic(code("source-unreachable"), help("check the network, proxy and index settings"))]
    Unreachable,

    #[error("uv failed")]
    #[diagnostic(code("resolve-failed"), help("run the command again with -v to see all that uv printed"))]
    Other,
}
