//! `cuenv remove`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    model::{error::Result, errors::usage::UsageError},
    ops::{self, remove::Removed},
    util::text,
};

/// Delete an environment
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    /// Only show what of yours it would drop
    #[arg(long)]
    dry_run: bool,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let unnamed = || {
            UsageError::arguments(
                "say which environment to remove",
                "`cuenv remove NAME`, or `cuenv remove .` for this project's",
            )
        };
        let name = self.environment.name().ok_or_else(unnamed)?;
        let environment = ops::remove::find(&app.session, name)?;
        if self.dry_run {
            let dropped = ops::remove::would_drop(&environment)?;
            return app
                .answer(json!({"name": environment.name, "removed": false, "kept": [], "dropped": dropped}), || {
                    format!("Would remove {}.{}", environment.name, listed("That would drop", &dropped))
                });
        }
        let confirm = |question: &str| app.terminal.confirm(question);
        // A script that says `remove` means it.
        let may_drop = |question: &str| !app.terminal.can_ask() || confirm(question);
        let Removed { name, kept, dropped } = ops::remove::remove(&app.session, environment, &confirm, &may_drop)?;
        let kept: Vec<_> = kept.iter().map(|path| path.to_string_lossy()).collect();
        app.acknowledge(json!({"name": name, "removed": true, "kept": kept, "dropped": dropped}), || {
            let left: String =
                kept.iter().map(|path| format!("\nLeft {path}: it holds files that cuenv has no record of.")).collect();
            format!("Removed {name}.{}{left}", listed("That dropped", &dropped))
        })
    }
}

fn listed(lead: &str, dropped: &[String]) -> String {
    if dropped.is_empty() {
        return String::new();
    }
    format!(" {lead} what was added or edited by hand: {}", text::some_of(dropped))
}
