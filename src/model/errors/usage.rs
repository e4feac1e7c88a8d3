//! The command was asked for something that makes no sense. These exit with status 2.

use std::{fmt, path::PathBuf};

use miette::Diagnostic;
use rattler_conda_types::Subdir;

use crate::{
    model::{
        route::Route,
        source_line::{self, SourceLine},
        template_name::TemplateName,
    },
    util::text,
};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum UsageError {
    #[error("{problem}")]
    #[diagnostic(code("usage"), help("{hint}"))]
    Arguments { problem: String, hint: &'static str },

    #[error("{problem}")]
    #[diagnostic(code("invalid-argument"), help("{hint}"))]
    InvalidArgument { problem: String, hint: &'static str },

    #[error("`{text}` is not a conda requirement: {reason}")]
    #[diagnostic(
        code("invalid-requirement"),
        help(
            "write it like `numpy`, `numpy=1.21` or `numpy>=1.19,<2`; a PyPI package goes after --pip or under `pip:`"
        )
    )]
    NotCondaRequirement { text: String, reason: String },

    #[error("`{text}` is not a pip requirement: {reason}")]
    #[diagnostic(
        code("invalid-requirement"),
        help("write it like `numpy`, `numpy==1.21.6`, `-e .` or `name @ git+https://…`")
    )]
    NotPipRequirement { text: String, reason: String },

    #[error("`{requirement}`{} names a path that does not exist", source_line::cite(line))]
    #[diagnostic(
        code("invalid-requirement"),
        help("check the path; for a git submodule, run `git submodule update --init`")
    )]
    PathMissing { requirement: String, line: Option<SourceLine> },

    #[error("there is no template `{name}`{}", source_line::cite(line))]
    #[diagnostic(code("unknown-template"), help("{hint}"))]
    UnknownTemplate { name: TemplateName, line: Option<SourceLine>, hint: String },

    #[error("`{name}` is not a GPU that cuenv knows")]
    #[diagnostic(code("unknown-gpu"), help("{hint}"))]
    UnknownGpu { name: String, hint: String },

    #[error("there is no variant `{name}`")]
    #[diagnostic(code("unknown-variant"), help("{hint}"))]
    UnknownVariant { name: String, hint: String },

    #[error("there is no group `{name}`")]
    #[diagnostic(code("unknown-group"), help("{hint}"))]
    UnknownGroup { name: String, hint: String },

    #[error("there is no task `{name}`")]
    #[diagnostic(code("unknown-task"), help("{hint}"))]
    UnknownTask { name: String, hint: String },

    #[error("these tasks wait for each other: {0}")]
    #[diagnostic(code("task-cycle"), help("take one of them out of an `after:` list"))]
    TaskCycle(String),

    #[error("the task `{name}` cannot be read: {reason}")]
    #[diagnostic(
        code("invalid-task"),
        help(
            "a task has commands, variables, `&&`, `||`, `;`, pipes and redirections; for loops and the like, run a script"
        )
    )]
    InvalidTask { name: String, reason: String },

    #[error("the variant `{name}` is for {platforms}, not for {platform}")]
    #[diagnostic(code("platform-not-locked"), help("run this on such a machine, or take another variant"))]
    VariantElsewhere { name: String, platforms: String, platform: Subdir },

    #[error("no channel or index has a package `{name}`")]
    #[diagnostic(code("unknown-package"), help("{hint}"))]
    UnknownPackage { name: String, hint: String },

    #[error("`{code}` is not a finding code")]
    #[diagnostic(code("unknown-code"), help("{hint}"))]
    UnknownCode { code: String, hint: String },

    #[error("{template} has no {route} route on {platform}")]
    #[diagnostic(code("no-route"), help("its routes are: {routes}"))]
    NoSuchRoute { template: TemplateName, route: Route, platform: Subdir, routes: String },

    #[error("{template} has no build for {platform}")]
    #[diagnostic(code("no-route"), help("`cuenv templates {template}` shows its routes"))]
    NothingToPlan { template: TemplateName, platform: Subdir },

    #[error("{file} is not a valid lock: {reason}")]
    #[diagnostic(code("invalid-lock"), help("restore it from version control, or delete it and run `cuenv lock`"))]
    InvalidLock { file: String, reason: String },

    #[error("{0}")]
    #[diagnostic(code("invalid-lock"), help("lock again from a source that you trust"))]
    InvalidLockEntry(String),

    #[error("the lock is for {locked}, not for {platform}")]
    #[diagnostic(
        code("platform-not-locked"),
        help("add {platform} to `platforms:` in cuenv.yaml, then run `cuenv lock`")
    )]
    PlatformNotLocked { locked: String, platform: Subdir },

    #[error("the pack is for {packed}, and this machine is {host}")]
    #[diagnostic(code("platform-not-locked"), help("make one with `cuenv pack --platform {host} -o FILE`"))]
    PackForOtherPlatform { packed: Subdir, host: Subdir },

    #[error("{} is not a complete pack: {reason}", path.display())]
    #[diagnostic(code("invalid-pack"), help("make one with `cuenv pack -o FILE`, or copy it again"))]
    InvalidPack { path: PathBuf, reason: String },

    #[error("{} exists, and is not {kind}", path.display())]
    #[diagnostic(code("file-exists"), help("choose another name, or pass --yes"))]
    OutputExists { path: PathBuf, kind: &'static str },

    #[error("{base} cannot be a base: {reason}")]
    #[diagnostic(
        code("invalid-base"),
        help(
            "give one image, as a registry's reference or as `docker save`, `podman save` or `skopeo copy` writes it"
        )
    )]
    InvalidBase { base: String, reason: String },

    #[error("{problem}")]
    #[diagnostic(code("unsuitable-base"), help("{hint}"))]
    UnsuitableBase { problem: String, hint: String },

    #[error("this user has no home folder")]
    #[diagnostic(code("no-home"), help("set {variables}"))]
    NoHome { variables: &'static str },

    #[error("`{}` is not a valid environment name", name.escape_debug())]
    #[diagnostic(
        code("invalid-name"),
        help(
            "use up to {limit} letters, digits, `.`, `_` and `-`, and no path; \
             for a file, use `cuenv create NAME --file FILE`"
        )
    )]
    InvalidName { name: String, limit: usize },

    #[error("the environment `{name}` exists already")]
    #[diagnostic(
        code("name-taken"),
        help(
            "use it with `cuenv run -n {name} -- python`, delete it with `cuenv remove {name}`, or choose another name"
        )
    )]
    NameTaken { name: String },

    #[error("{} exists, and cuenv did not make it", .0.display())]
    #[diagnostic(code("name-taken"), help("choose another name, or move that folder"))]
    FolderTaken(PathBuf),

    #[error("there is no environment `{name}`")]
    #[diagnostic(code("unknown-environment"), help("{hint}"))]
    UnknownEnvironment { name: String, hint: String },

    #[error("{0} has no environment")]
    #[diagnostic(code("unknown-environment"), help("`cuenv list` shows them"))]
    NothingToRemove(String),

    #[error("no environment is named or activated, and there is no cuenv.yaml here or above")]
    #[diagnostic(
        code("no-environment"),
        help("name one with -n (see `cuenv list`), or start a project with `cuenv init`")
    )]
    NoEnvironment,

    #[error("no environment is active, and there is no Python on PATH")]
    #[diagnostic(code("no-environment"), help("name one, or use --prefix or --python"))]
    NothingToExamine,

    #[error("{problem}")]
    #[diagnostic(code("not-an-environment"), help("{hint}"))]
    NotAnEnvironment { problem: String, hint: &'static str },

    #[error("there is no cuenv.yaml here or above")]
    #[diagnostic(code("no-project"), help("start one with `cuenv init`, or `cuenv init --from environment.yml`"))]
    NoProject,

    #[error("{} holds no Python code, and no list of packages", .0.display())]
    #[diagnostic(
        code("no-python-project"),
        help("name the repository's folder, or start an empty project with `cuenv init --template T`")
    )]
    NoPythonProject(PathBuf),
    #[error("{} holds more than {limit} Python files", folder.display())]
    #[diagnostic(code("repository-too-large"), help("name the folder of one project in it"))]
    RepositoryTooLarge { folder: PathBuf, limit: usize },
    #[error("there is a cuenv.yaml here already")]
    #[diagnostic(code("project-exists"), help("run `cuenv sync`, or delete it to start again"))]
    ProjectExists,

    #[error("`{name}` is not among the listed dependencies")]
    #[diagnostic(code("not-in-spec"), help("{hint}"))]
    NotListed { name: String, hint: String },

    #[error("the lock has no package `{name}`")]
    #[diagnostic(code("not-in-lock"), help("{hint}"))]
    NotLocked { name: String, hint: String },

    #[error("{environment} has no {wanted}")]
    #[diagnostic(code("no-generation"), help("`cuenv history{selector}` lists them"))]
    NoGeneration { environment: String, wanted: String, selector: String },

    #[error("a program cannot change the shell that started it, so this needs cuenv's shell hook")]
    #[diagnostic(code("hook-missing"), help("{hint}"))]
    HookMissing { hint: &'static str },
}

impl UsageError {
    pub fn arguments(problem: impl Into<String>, hint: &'static str) -> Self {
        Self::Arguments { problem: problem.into(), hint }
    }

    pub fn invalid_argument(problem: impl Into<String>, hint: &'static str) -> Self {
        Self::InvalidArgument { problem: problem.into(), hint }
    }

    pub fn not_pip_requirement(text: &str, reason: impl fmt::Display) -> Self {
        Self::NotPipRequirement { text: text::shortened(text, 400), reason: reason.to_string() }
    }
}
