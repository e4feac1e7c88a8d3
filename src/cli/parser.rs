//! The command line: the global flags, and the commands by job.

use std::ffi::OsString;

use clap::{ArgAction, ColorChoice, CommandFactory, Parser, Subcommand};

use crate::{
    cli::{app::App, commands},
    model::error::Result,
};

/// Makes a variant of `Subcommands` for each module of `commands`, and the table for `--help`.
macro_rules! commands_by_job {
    ($($job:literal: $($variant:ident $module:ident),+;)+) => {
        #[derive(Subcommand)]
        #[command(defer = true)]
        pub enum Subcommands {
            $($($variant(commands::$module::Arguments),)+)+
        }

        pub const JOBS: &[(&str, &[&str])] = &[$(($job, &[$(stringify!($module)),+])),+];

        impl Subcommands {
            /// Gives the status to exit with.
            pub fn run(self, app: &App) -> Result<u8> {
                match self {
                    $($(Self::$variant(arguments) => arguments.run(app),)+)+
                }
            }
        }
    };
}

commands_by_job! {
    "Make an environment": Create create, Templates templates, Plan plan;
    "Use it": Run run, Shell shell, Activate activate, Deactivate deactivate, Kernel kernel;
    "Change its packages": Add add, Drop drop, Update update, Patch patch, History history, Rollback rollback;
    "Ask about packages": Why why, Tree tree, Outdated outdated, Search search;
    "Work in a project": Up up, Init init, Lock lock, Sync sync, Allow allow, Deny deny;
    "Check and diagnose": Check check, Doctor doctor, Which which, Bench bench, Bisect bisect, Explain explain;
    "Take it elsewhere": Export export, Pack pack, Unpack unpack, Image image;
    "Look after environments": List list, Info info, Repair repair, Remove remove, Gc gc;
    "Set up a shell or an editor": Hook hook, Completions completions, Schema schema;
}

/// Isolated environments for CUDA-pinned toolchains, proven on your GPU.
#[derive(Parser)]
#[command(
    name = "cuenv",
    version,
    after_help = "Start with `cuenv create torch14`, or ask `cuenv doctor` about an environment that you have."
)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Subcommands,
    /// Print one JSON object, on failure too
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Use only the cache
    #[arg(long, global = true, help_heading = "Global options")]
    pub offline: bool,
    /// Go ahead without asking
    #[arg(long, short, global = true, help_heading = "Global options")]
    pub yes: bool,
    /// Show no progress
    #[arg(long, short, global = true, help_heading = "Global options")]
    pub quiet: bool,
    /// Show routes, solves, probes and what builds print; twice, also each request
    #[arg(long, short, global = true, action = ArgAction::Count, help_heading = "Global options")]
    pub verbose: u8,
    /// A project's variant [default: CUENV_VARIANT, else the first that fits this machine]
    #[arg(long, global = true, value_name = "V", help_heading = "Global options")]
    pub variant: Option<String>,
    /// Install only this group of a project's; `add` and `drop` edit it [default: all groups]
    #[arg(long, global = true, value_name = "G", help_heading = "Global options")]
    pub group: Vec<String>,
    /// Leave this group out
    #[arg(long, global = true, value_name = "G", help_heading = "Global options")]
    pub no_group: Vec<String>,
    /// When to use colors
    #[arg(long, global = true, default_value = "auto", value_name = "WHEN", help_heading = "Global options")]
    pub color: ColorChoice,
}

/// clap returns help as an error. Only that needs every command built, which would slow each `run` and prompt.
pub fn parse(arguments: &[OsString]) -> Result<CommandLine, clap::Error> {
    CommandLine::try_parse_from(arguments)
        .map_err(|answer| definition().try_get_matches_from(arguments).err().unwrap_or(answer))
}

/// With each command's description, which clap would otherwise learn only on entering that command.
pub fn definition() -> clap::Command {
    let mut built = CommandLine::command();
    built.build();
    CommandLine::command().help_template(help_template(&built)).mut_subcommands(|subcommand| {
        let about = about(&built, subcommand.get_name());
        subcommand.about(about)
    })
}

fn about(built: &clap::Command, name: &str) -> String {
    built.find_subcommand(name).and_then(clap::Command::get_about).unwrap_or_default().to_string()
}

/// clap has no headings for subcommands, so the list is written into the template.
fn help_template(built: &clap::Command) -> String {
    let header = built.get_styles().get_header();
    let literal = built.get_styles().get_literal();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (job, names) in JOBS {
        template += &format!("\n{header}{job}:{header:#}\n");
        for name in *names {
            template += &format!("  {literal}{name:<11}{literal:#}  {}\n", about(built, name));
        }
    }
    template + &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}
