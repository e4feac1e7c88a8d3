//! `cuenv run`.

use std::ffi::OsString;

use serde_json::json;

use crate::{
    cli::{
        app::{self, App},
        render::{change_text, columns, usage_text},
    },
    model::error::Result,
    ops::{
        run::{Ran, Runnable, Supervision},
        sync::IfStale,
    },
    util::interrupt,
};

/// Run a command or a task in an environment, or in several in turn
#[derive(clap::Args)]
pub struct Arguments {
    /// The environment; repeat it to run in several
    #[arg(long, short, value_name = "ENV")]
    name: Vec<String>,
    /// Fail rather than sync a stale project
    #[arg(long)]
    no_sync: bool,
    /// Afterwards, say whether the command used a GPU, how busy it kept it, and its peak memory
    #[arg(long)]
    gpu_stats: bool,
    /// A command and its arguments, or one of the project's tasks
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let (program, arguments) = self.command.split_first().expect("the parser requires a command");
        let show = change_text::on_stderr(app);
        let if_stale = if self.no_sync { IfStale::Fail } else { IfStale::Sync { show: &show } };
        let names =
            if self.name.is_empty() { vec![None] } else { self.name.iter().map(|name| Some(name.as_str())).collect() };
        // All of them first, so that a misspelt name does not surface after an hour's run.
        let environments =
            names.into_iter().map(|name| Runnable::named(&app.session, name, if_stale)).collect::<Result<Vec<_>>>()?;

        // clap does not tell whether it met `--`.
        let follows_dashes = std::env::args_os().rev().nth(self.command.len()).is_some_and(|word| word == "--");
        let meaning_in = |environment: &Runnable| environment.meaning_of(program, arguments, follows_dashes);
        let is_json = app.terminal.options.json;
        if !self.gpu_stats
            && !is_json
            && let [only] = &environments[..]
        {
            interrupt::check()?;
            let (program, arguments) = meaning_in(only)?;
            return Err(only.exec(&program, &arguments));
        }
        interrupt::install_for_forwarding();
        let supervision = Supervision { watches_gpus: self.gpu_stats, sends_stdout_to_stderr: is_json };
        let mut runs: Vec<Ran> = Vec::new();
        for environment in &environments {
            if runs.last().is_some_and(|ran| ran.was_stopped) {
                break;
            }
            if environments.len() > 1 {
                app.session.reporter().step(&format!("== {}", environment.name));
            }
            let (program, arguments) = meaning_in(environment)?;
            let ran = environment.supervise(&program, &arguments, supervision)?;
            if let Err(error) = &ran.status {
                app.session.reporter().warn(&error.to_string());
            }
            runs.push(ran);
        }
        report(app, &runs, environments.len() > 1)?;
        Ok(runs.iter().map(status).find(|status| *status != app::SUCCESS).unwrap_or(app::SUCCESS))
    }
}

fn status(ran: &Ran) -> u8 {
    ran.status.as_ref().map_or_else(app::status_of, |status| *status)
}

/// Text goes to stderr, since stdout is the command's.
fn report(app: &App, runs: &[Ran], with_table: bool) -> Result<()> {
    if app.terminal.options.json {
        let data =
            |ran: &Ran| json!({"name": ran.name, "status": status(ran), "seconds": ran.seconds, "gpus": ran.gpus});
        return app.terminal.answer(json!({"runs": runs.iter().map(data).collect::<Vec<_>>()}), String::new);
    }
    for ran in runs {
        if let Some(gpus) = &ran.gpus {
            app.terminal.remark(&format!(
                "\nGPU use of {}, over {:.1} s:\n{}",
                ran.name,
                ran.seconds,
                usage_text::describe(gpus)
            ));
        }
    }
    if with_table {
        let row = |ran: &Ran| {
            let ending = if status(ran) == app::SUCCESS { "ok".into() } else { format!("exit {}", status(ran)) };
            vec![ran.name.clone(), ending, format!("{:.1} s", ran.seconds)]
        };
        app.terminal.remark(&format!(
            "\n{}",
            columns::table(&["ENVIRONMENT", "STATUS", "TIME"], runs.iter().map(row)).trim_end()
        ));
    }
    Ok(())
}
