//! `cuenv lock`.

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, render::change_text},
    model::error::Result,
    ops,
    ops::lock::Locking,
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
        let locking = if self.check { ops::lock::check(&app.session)? } else { ops::lock::lock(&app.session)? };
        app.acknowledge(data(&locking), || describe(&locking))
    }
}

fn changes_on<'a>(locking: &'a Locking, platform: &Subdir) -> &'a [String] {
    locking.changes.get(platform).map_or(&[], Vec::as_slice)
}

fn data(locking: &Locking) -> serde_json::Value {
    let mut platforms = serde_json::Map::new();
    for (platform, locked) in &locking.lock.platforms {
        let fields = json!({
            "route": locked.route,
            "packages": locked.packages(),
            "changes": changes_on(locking, platform),
            "notes": locked.notes,
        });
        platforms.insert(platform.to_string(), fields);
    }
    json!({"changed": locking.has_changed, "platforms": platforms, "passed_over": locking.passed_over})
}

fn describe(locking: &Locking) -> String {
    if !locking.has_changed {
        return "cuenv.lock is up to date.".into();
    }
    let mut page = String::from("Wrote cuenv.lock\n");
    for (platform, locked) in &locking.lock.platforms {
        let route = locked.route.map(|route| format!(", by the {route} route")).unwrap_or_default();
        page += &format!("  {platform}: {}{route}\n", text::count(locked.package_count(), "package"));
        for line in changes_on(locking, platform).iter().chain(locked.notes.iter().map(|note| &note.message)) {
            page += &format!("    {line}\n");
        }
    }
    page + &change_text::passed_over(&locking.passed_over)
}
