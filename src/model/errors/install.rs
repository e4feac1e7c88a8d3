//! A locked package could not be unpacked, linked or built.

use std::path::PathBuf;

use miette::Diagnostic;
use rattler_conda_types::Subdir;

use crate::{
    model::{cuda::CudaVersion, version::Version},
    util::text,
};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum InstallError {
    #[error("{0}")]
    #[diagnostic(
        code("bad-archive"),
        help("the file matches its hash, so it was published damaged; ask for another version")
    )]
    BadArchive(String),

    #[error("conda-forge's package has no {0}")]
    #[diagnostic(code("bad-archive"), help("check your mirror settings"))]
    ToolMissing(&'static str),

    #[error("{0} would be written outside its folder")]
    #[diagnostic(code("unsafe-archive"), help("do not install this package"))]
    UnsafeArchive(String),

    #[error("{0}")]
    #[diagnostic(code("link-failed"), help("check that CUENV_HOME and the cache are folders you can write to"))]
    LinkFailed(String),

    #[error("the environment's path has {length} bytes, and {package} has room for {room}")]
    #[diagnostic(code("prefix-too-long"), help("set CUENV_HOME to a shorter path"))]
    PrefixTooLong { package: String, length: usize, room: usize },

    #[error("{} holds the character {character}, which would break the Python code of {package}", prefix.display())]
    #[diagnostic(
        code("prefix-unusable"),
        help("set CUENV_HOME, and CUENV_CACHE_DIR if it is set, to a path without it")
    )]
    PrefixUnusable { prefix: PathBuf, character: String, package: String },

    #[error("the patch {file} does not apply to {package}: {reason}")]
    #[diagnostic(
        code("patch-failed"),
        help(
            "pin {package} to the version that it was made for, correct the file, or run `cuenv patch{selector} {package} --remove`"
        )
    )]
    PatchFailed { package: String, file: String, reason: String, selector: String },

    #[error("the lock is for glibc {needed} or later, and this system has {found}")]
    #[diagnostic(code("glibc-too-old"), help("set `glibc: \"{found}\"` in cuenv.yaml, then run `cuenv lock`"))]
    GlibcTooOld { needed: Version, found: Version },

    #[error("the lock has builds for x86-64-v{needed} processors, and this one is x86-64-v{found}")]
    #[diagnostic(
        code("processor-too-old"),
        help("add `_x86_64-microarch-level <={found}` to the dependencies, and loosen what then conflicts")
    )]
    ProcessorTooOld { needed: u64, found: u64 },

    #[error("the post-link script of {package} failed:\n{}", text::indent(printed, 2))]
    #[diagnostic(code("link-script-failed"), help("take {package} out of CUENV_LINK_SCRIPTS to install without it"))]
    LinkScriptFailed { package: String, printed: String },

    #[error("{package} could not be built:\n{}", text::indent(details, 2))]
    #[diagnostic(code("build-failed"), help("{hint}"))]
    BuildFailed { package: String, details: String, hint: String },

    #[error("{package} could not be built:\n{}", text::indent(details, 2))]
    #[diagnostic(code("build-needs-torch"), help("{hint}"))]
    BuildNeedsEnvironment { package: String, details: String, hint: String },

    #[error("{package} has no wheel for {platform}, and holds compiled code")]
    #[diagnostic(code("build-failed"), help("run this command on {platform}"))]
    CannotCrossCompile { package: String, platform: Subdir },

    #[error("Python could not compile the image's bytecode:\n{}", text::indent(.0, 2))]
    #[diagnostic(code("bytecode-failed"), help("`cuenv check` tells whether the environment's Python works"))]
    BytecodeFailed(String),

    #[error("no nvcc for CUDA {cuda} is available from the channels, and this machine has none")]
    #[diagnostic(code("toolchain-missing"), help("{hint}"))]
    ToolchainMissing { cuda: CudaVersion, hint: String },

    #[error("{package} has CUDA code to compile, and there is no toolchain with nvcc")]
    #[diagnostic(
        code("build-failed"),
        help("{command}; or, if it has a build for the CPU alone, set FORCE_CUDA=0 for that")
    )]
    NeedsToolchain { package: String, command: String },

    #[error("{problem}")]
    #[diagnostic(code("msvc-missing"), help("{hint}"))]
    MsvcMissing { problem: String, hint: String },

    #[error("{problem}")]
    #[diagnostic(code("msvc-too-new"), help("{hint}"))]
    MsvcTooNew { problem: String, hint: String },
}
