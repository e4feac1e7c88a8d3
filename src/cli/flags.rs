//! The arguments that several commands share.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jiff::civil::Date;

use crate::{
    diagnose::probes::gather::Scope,
    env::activation::shells::Shell,
    model::{error::Result, errors::usage::UsageError},
    ops::{
        add::Edit,
        change::request::{ByHand, ChangeOptions},
        examined::Examined,
        hook::CallingShell,
    },
};

#[derive(Args)]
pub struct NameFlag {
    /// The environment [default: the one activated by name, else this project's]
    #[arg(long, short, value_name = "ENV")]
    name: Option<String>,
}

impl NameFlag {
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

#[derive(Args)]
pub struct EnvironmentFlags {
    /// An environment's name, or a project's folder
    #[arg(value_name = "ENV", conflicts_with = "name")]
    environment: Option<String>,
    #[command(flatten)]
    named: NameFlag,
}

impl EnvironmentFlags {
    pub fn name(&self) -> Option<&str> {
        self.environment.as_deref().or(self.named.name())
    }
}

#[derive(Args)]
pub struct AnyEnvironmentFlags {
    #[command(flatten)]
    own: EnvironmentFlags,
    /// Any conda prefix or venv
    #[arg(long, short, value_name = "DIR", conflicts_with_all = ["environment", "name", "python"])]
    prefix: Option<PathBuf>,
    /// Any Python
    #[arg(long, value_name = "EXE", conflicts_with_all = ["environment", "name"])]
    python: Option<PathBuf>,
}

impl AnyEnvironmentFlags {
    pub fn examined(&self) -> Examined<'_> {
        match (&self.python, &self.prefix, self.own.name()) {
            (Some(python), ..) => Examined::Python(python),
            (_, Some(prefix), _) => Examined::Prefix(prefix),
            (_, _, Some(name)) => Examined::Named(name),
            _ => Examined::Implied,
        }
    }
}

#[derive(Args)]
pub struct ScopeFlags {
    /// Fail unless the GPU checks pass
    #[arg(long)]
    pub require_gpu: bool,
    /// Also build and import a small torch extension
    #[arg(long)]
    extension: bool,
    /// Also run torch.compile, Triton and an NCCL all-reduce, and look for what hinders several GPUs
    #[arg(long)]
    deep: bool,
}

impl ScopeFlags {
    pub fn scope(&self) -> Scope {
        Scope { builds_extension: self.extension, is_deep: self.deep, ..Scope::default() }
    }
}

#[derive(Args)]
pub struct CheckFlags {
    /// Skip the checks
    #[arg(long, conflicts_with = "require_gpu")]
    no_check: bool,
    /// Fail unless the GPU checks pass
    #[arg(long)]
    require_gpu: bool,
    /// Install a build that does not fit this machine's GPU or driver
    #[arg(long)]
    allow_misfit: bool,
}

impl CheckFlags {
    pub fn options(&self) -> ChangeOptions {
        ChangeOptions {
            skip_checks: self.no_check,
            require_gpu: self.require_gpu,
            allow_misfit: self.allow_misfit,
            ..ChangeOptions::default()
        }
    }
}

#[derive(Args)]
pub struct ChangeFlags {
    #[command(flatten)]
    checks: CheckFlags,
    /// Switch even if a check that passed now fails
    #[arg(long)]
    keep_failed: bool,
    /// Add packages that were installed by hand to the dependencies
    #[arg(long, conflicts_with = "discard")]
    adopt: bool,
    /// Drop all that was installed, added or edited by hand
    #[arg(long)]
    discard: bool,
}

impl ChangeFlags {
    pub fn options(&self) -> ChangeOptions {
        let by_hand = if self.adopt {
            ByHand::Adopt
        } else if self.discard {
            ByHand::Discard
        } else {
            ByHand::Carry
        };
        ChangeOptions { keep_failed: self.keep_failed, by_hand, ..self.checks.options() }
    }
}

#[derive(Args)]
pub struct EditFlags {
    /// A package, such as scipy; from conda unless --pip is given
    #[arg(value_name = "SPEC", required_unless_present_any = ["adopt", "discard", "toolchain"])]
    specs: Vec<String>,
    /// nvcc, headers and a host compiler that match
    #[arg(long)]
    toolchain: bool,
    /// They are PyPI packages
    #[arg(long)]
    pip: bool,
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    named: NameFlag,
    #[command(flatten)]
    change: ChangeFlags,
}

impl EditFlags {
    pub fn edit<'a>(&'a self, groups: &'a [String]) -> Edit<'a> {
        Edit {
            groups,
            environment: self.named.name(),
            words: &self.specs,
            is_pip: self.pip,
            toolchain: self.toolchain,
            options: self.change.options(),
        }
    }
}

#[derive(Args)]
pub struct AsOfFlag {
    /// Take unpinned packages as they were on this day [default: a file's last commit]
    #[arg(long = "as-of", value_name = "DAY")]
    pub day: Option<Date>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ShellName {
    Bash,
    Zsh,
    Fish,
    #[value(alias = "pwsh")]
    Powershell,
}

impl From<ShellName> for Shell {
    fn from(name: ShellName) -> Self {
        match name {
            ShellName::Bash => Self::Bash,
            ShellName::Zsh => Self::Zsh,
            ShellName::Fish => Self::Fish,
            ShellName::Powershell => Self::Powershell,
        }
    }
}

/// Filled in by the hook's `cuenv` function.
#[derive(Args)]
pub struct CallerFlags {
    #[arg(long, hide = true)]
    shell: Option<ShellName>,
    #[arg(long, hide = true)]
    shell_pid: Option<u32>,
}

impl CallerFlags {
    pub fn calling_shell(&self) -> Result<CallingShell, UsageError> {
        let hint = if cfg!(windows) {
            "put `cuenv hook powershell | Out-String | Invoke-Expression` in $PROFILE; in cmd.exe, use `cuenv shell`"
        } else {
            "put `eval \"$(cuenv hook bash)\"` in ~/.bashrc (there are hooks for zsh, fish and powershell too), \
            or use `cuenv shell`"
        };
        Ok(CallingShell { shell: self.shell.ok_or(UsageError::HookMissing { hint })?.into(), process: self.shell_pid })
    }
}
