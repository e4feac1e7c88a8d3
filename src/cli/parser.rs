//! The command line: the global flags, and the commands by job.

use clap::{ArgAction, ColorChoice, CommandFactory, Parser, Subcommand};

use crate::{
    cli::{app::App, commands},
    model::error::Result,
};

/// Makes a variant of `Subcommands` for each module of `commands`, and the table for `--help`.
macro_rules! commands_by_job {
    ($($job:literal: $($variant:ident $module:ident),+;)+) => {
        #[derive(Subcommand)]
        pub enum Subcommands {
            $($($variant(commands::$module::Arguments),)+)+
        }

        const JOBS: &[(&str, &[&str])] = &[$(($job, &[$(stringify!($module)),+])),+];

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
    "Change its packages": Add add, Drop drop, Update update, History history, Rollback rollback;
    "Work in a project": Init init, Lock lock, Sync sync, Allow allow, Deny deny;
    "Check and diagnose": Check check, Doctor doctor, Which which, Bench bench, Explain explain;
    "Take it elsewhere": Export export, Pack pack, Unpack unpack;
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
    /// When to use colors
    #[arg(long, global = true, default_value = "auto", value_name = "WHEN", help_heading = "Global options")]
    pub color: ColorChoice,
}

/// clap has no headings for subcommands, so the list is written into the help's template.
pub fn definition() -> clap::Command {
    let command = CommandLine::command();
    let header = command.get_styles().get_header();
    let literal = command.get_styles().get_literal();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (job, names) in JOBS {
        template += &format!("\n{header}{job}:{header:#}\n");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = subcommand.get_about().unwrap_or_default();
            template += &format!("  {literal}{:<11}{literal:#}  {about}\n", subcommand.get_name());
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}
