//! An environment, or the machine, is not in a state to do what was asked.

use std::{io, path::PathBuf};

use miette::Diagnostic;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum EnvironmentError {
    #[error("{name} has lost its files, as happens when a scratch folder is purged")]
    #[diagnostic(code("environment-damaged"), help("run `cuenv repair{selector}`, which rebuilds it from its lock"))]
    FilesLost { name: String, selector: String },

    #[error("{name} was built at {}, which its programs still name, and has been moved since", from.display())]
    #[diagnostic(code("environment-moved"), help("run `cuenv repair{selector}`, which rebuilds it here"))]
    Moved { name: String, from: PathBuf, selector: String },

    #[error("{} cannot be read", .0.display())]
    #[diagnostic(code("damaged-state"), help("try again; if it stays so, remove the environment and create it again"))]
    PointerDamaged(PathBuf),

    #[error("{0} has no environment yet")]
    #[diagnostic(code("not-synced"), help("run `cuenv sync`"))]
    NotSynced(String),

    #[error("{0} has to be built for the pack, in an environment that matches the lock")]
    #[diagnostic(code("not-synced"), help("run `cuenv sync`"))]
    NotBuilt(String),

    #[error("the environment of {name} does not match its files, and {why_not_synced}")]
    #[diagnostic(code("environment-stale"), help("run `cuenv sync` first"))]
    Stale { name: String, why_not_synced: &'static str },

    #[error("cuenv.yaml or cuenv.lock was edited while this command ran; nothing was changed")]
    #[diagnostic(code("spec-changed"), help("run the command again"))]
    EditedMeanwhile,

    #[error("cuenv.yaml is laid out in a way that cuenv cannot edit")]
    #[diagnostic(code("cannot-edit"), help("make the change by hand, then run `cuenv sync`"))]
    CannotEdit,

    #[error("packages that were installed by hand cannot be carried over: {}", stuck.join(", "))]
    #[diagnostic(
        code("unmanaged-packages"),
        help(
            "`cuenv sync{selector} --adopt` adds them to the dependencies, and `cuenv sync{selector} --discard` drops them"
        )
    )]
    UnmanagedPackages { stuck: Vec<String>, selector: String },

    #[error("the index's {package} is not the one that was installed by hand: {} differs", file.display())]
    #[diagnostic(
        code("unmanaged-packages"),
        help("name its real source, as in `cuenv add{selector} --pip PATH`; without --adopt it is carried as it is")
    )]
    OtherCode { package: String, file: PathBuf, selector: String },

    #[error("{0} was not removed")]
    #[diagnostic(code("declined"), help("copy out what you need, then run the command again"))]
    RemovalDeclined(String),

    #[error("syncing would break a check that passes now")]
    #[diagnostic(code("check-failed"), help("fix it as above, or run `cuenv sync --keep-failed`"))]
    SyncBreaksCheck,

    #[error("{name} is in use by {}", users.join(", "))]
    #[diagnostic(code("in-use"), help("stop that first, or pass --yes"))]
    InUse { name: String, users: Vec<String> },

    #[error("conda has no packages for this kind of machine")]
    #[diagnostic(code("unsupported-platform"))]
    UnknownPlatform,

    #[error("macOS has no CUDA, so this cannot be installed here")]
    #[diagnostic(
        code("unsupported-platform"),
        help(
            "take a CPU template such as `torch-cpu`, in a project as a variant for osx-arm64; `cuenv plan` and `cuenv lock` work for any"
        )
    )]
    NoCudaOnMacos,

    #[error("cannot start srun: {0}")]
    #[diagnostic(code("slurm-failed"), help("run this on a Slurm cluster, or leave out --slurm"))]
    NoSrun(io::Error),

    #[error("no node answered")]
    #[diagnostic(
        code("slurm-failed"),
        help("see srun's messages above; cuenv itself must be on a file system that the nodes share")
    )]
    NoNodeAnswered,
}
