//! `cuenv lock`.

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, render::change_text},
    model::error::Result,
    ops,
    ops::lock::LockResult,
    util::text,
};

/// Bring cuenv.lock up to date, without installing
#[derive(clap::Args)]
pub struct Arguments {
    /// Change nothing, and fail if the lock is stale
    #[arg(long)]
    check: bool,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let result = if self.check { ops::lock::check(&app.session)? } else { ops::lock::lock(&app.session)? };
        app.acknowledge(data(&result), || describe(&result))
    }
}

fn changes_on<'a>(result: &'a LockResult, platform: &Subdir) -> &'a [String] {
    result.changes.get(platform).map_or(&[], Vec::as_slice)
}

fn data(result: &LockResult) -> serde_json::Value {
    let mut platforms = serde_json::Map::new();
    for (platform, locked) in &result.lock.platforms {
        let fields = json!({
            "route": locked.route,
            "packages": locked.packages(),
            "changes": changes_on(result, platform),
            "notes": locked.notes,
        });
        platforms.insert(platform.to_string(), fields);
    }
    json!({"changed": result.has_changed, "platforms": platforms, "passed_over": result.passed_over})
}

fn describe(result: &LockResult) -> String {
    if !result.has_changed {
        return "cuenv.lock is up to date.".into();
    }
    let mut page = String::from("Wrote cuenv.lock\n");
    for (platform, locked) in &result.lock.platforms {
        let route = locked.route.map(|route| format!(", by the {route} route")).unwrap_or_default();
        page += &format!("  {platform}: {}{route}\n", text::count(locked.package_count(), "package"));
        for line in changes_on(result, platform).iter().chain(locked.notes.iter().map(|note| &note.message)) {
            page += &format!("    {line}\n");
        }
    }
    page + &change_text::passed_over(&result.passed_over)
}
