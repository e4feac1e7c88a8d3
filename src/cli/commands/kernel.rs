//! `cuenv kernel`.

use serde_json::json;

use crate::{
    cli::{
        app::{self, App},
        flags::EnvironmentFlags,
        render::{
            change_text::{self, ChangeReport},
            report_text,
        },
    },
    env::store::{environment::Environment, generation::Generation},
    model::error::Result,
    ops::{self, change::request::ChangeOptions, report::Report, sync::IfStale},
};

/// Add or remove a Jupyter kernel for an environment
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: KernelAction,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        match self.action {
            KernelAction::Add(flags) => add(app, &app.session.environment(flags.name())?),
            KernelAction::Remove(flags) => remove(app, &app.session.existing_environment(flags.name())?),
        }
    }
}

#[derive(clap::Subcommand)]
enum KernelAction {
    /// Register the kernel, adding ipykernel if it is missing
    Add(EnvironmentFlags),
    /// Unregister the kernel
    Remove(EnvironmentFlags),
}

fn add(app: &App, environment: &Environment) -> Result<u8> {
    let if_stale = IfStale::Sync { show: &change_text::on_stderr(app) };
    if let Some(outcome) = ops::kernel::install_ipykernel(&app.session, environment, if_stale)?
        && !outcome.has_switched()
    {
        let data = ChangeReport::new(&outcome, "Changed", ChangeOptions::default()).data();
        app.answer(data, || report_text::body(&outcome.report, false))?;
        return Ok(app::status_of_checks(outcome.report.is_acceptable(false)));
    }
    let contents = report_text::contents(&Report::unchecked(&Generation::require_current(environment)?, ""));
    let title = format!("{} ({contents})", environment.label());
    let folder = ops::kernel::register(&app.session, environment, &title)?;
    let kernel = ops::kernel::name_of(environment);
    app.acknowledge(json!({"name": environment.name, "kernel": kernel, "path": folder.to_string_lossy()}), || {
        format!("Added the kernel {kernel}. In Jupyter, choose \"{title}\".")
    })
}

fn remove(app: &App, environment: &Environment) -> Result<u8> {
    let removed = ops::kernel::remove(&app.session, environment)?;
    let kernel = ops::kernel::name_of(environment);
    app.acknowledge(json!({"name": environment.name, "kernel": kernel, "removed": removed}), || {
        if removed { format!("Removed the kernel {kernel}.") } else { format!("{} has no kernel.", environment.name) }
    })
}
