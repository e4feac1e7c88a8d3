//! `cuenv outdated`.

use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags, render::columns},
    model::error::Result,
    ops::questions::{
        outdated::{self, Behind},
        solution::Solution,
    },
};

/// List the packages that have newer releases, and what holds each back
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let behind = outdated::outdated(&app.session, &Solution::of(&app.session, self.environment.name())?, &[])?;
        app.answer(json!({"packages": behind}), || describe(&behind))
    }
}

fn describe(behind: &[Behind]) -> String {
    if behind.is_empty() {
        return "No newer release was found.".into();
    }
    let row = |one: &Behind| {
        let more = if one.held_by.len() > 1 { format!(", and {} more", one.held_by.len() - 1) } else { String::new() };
        let holder = one.held_by.first().map(|first| format!("{first}{more}")).unwrap_or_default();
        vec![one.name.clone(), one.version.clone(), one.newest.clone(), one.source.clone(), holder]
    };
    let table = columns::table(&["PACKAGE", "LOCKED", "NEWEST", "SOURCE", "HELD BY"], behind.iter().map(row));
    format!("{table}\n`cuenv update --dry-run` shows what would move.")
}
