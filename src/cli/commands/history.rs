//! `cuenv history`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    env::store::generation::Generation,
    model::error::Result,
    ops,
    ops::history::Revision,
    util::text,
};

/// List an environment's generations and how their packages differ
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let environment = app.session.existing_environment(self.environment.name())?;
        let revisions = ops::history::history(&app.session, &environment)?;
        let generations: Vec<_> = revisions.iter().map(data).collect();
        app.answer(json!({"name": environment.name, "generations": generations}), || {
            revisions.iter().map(describe).collect()
        })
    }
}

fn data(Revision { generation, is_current, changes, .. }: &Revision) -> serde_json::Value {
    json!({
        "generation": generation.number,
        "created": generation.record.created,
        "command": generation.record.command,
        "current": is_current,
        "on_disk": generation.has_prefix(),
        "changes": changes,
    })
}

fn describe(revision: &Revision) -> String {
    let Generation { number, record, .. } = &revision.generation;
    let state = if revision.is_current { "  (current)" } else { "" };
    let changes = if revision.has_known_parent {
        revision.changes.join("\n")
    } else {
        text::count(revision.package_count, "package")
    };
    format!(
        "{number}  {}  cuenv {}{state}\n{}\n",
        record.created.strftime("%F %R"),
        record.command,
        text::indent(&changes, 4)
    )
}
