//! `cuenv lock`.

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, render::change_text},
    model::{error::Result, variant},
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

fn changes_on<'a>(result: &'a LockResult, variant: &str, platform: Subdir) -> &'a [String] {
    result.changes.get(&(variant.into(), platform)).map_or(&[], Vec::as_slice)
}

fn data(result: &LockResult) -> serde_json::Value {
    // At the top, each platform is that of the first variant which has it.
    let mut first_of_each = serde_json::Map::new();
    let mut variants = Vec::new();
    for (name, lock) in &result.locks.variants {
        let mut platforms = serde_json::Map::new();
        for (platform, locked) in &lock.platforms {
            let fields = json!({
                "route": locked.route,
                "packages": locked.packages(),
                "changes": changes_on(result, name, *platform),
                "notes": locked.notes,
            });
            first_of_each.entry(platform.to_string()).or_insert_with(|| fields.clone());
            platforms.insert(platform.to_string(), fields);
        }
        let template = lock.template.as_ref().map(|template| &template.name);
        variants.push(json!({"name": name, "template": template, "platforms": platforms}));
    }
    json!({
        "changed": result.has_changed,
        "platforms": first_of_each,
        "variants": variants,
        "passed_over": result.passed_over,
    })
}

fn describe(result: &LockResult) -> String {
    if !result.has_changed {
        return "cuenv.lock is up to date.".into();
    }
    let mut page = String::from("Wrote cuenv.lock\n");
    for (name, lock) in &result.locks.variants {
        if name != variant::DEFAULT || !lock.requests.names_same_template(&result.locks.requests) {
            page += &format!(
                "{name}: {}\n",
                lock.template.as_ref().map_or("no template", |template| template.name.as_str())
            );
        }
        for (platform, locked) in &lock.platforms {
            let route = locked.route.map(|route| format!(", by the {route} route")).unwrap_or_default();
            page += &format!("  {platform}: {}{route}\n", text::count(locked.package_count(), "package"));
            for line in changes_on(result, name, *platform).iter().chain(locked.notes.iter().map(|note| &note.message))
            {
                page += &format!("    {line}\n");
            }
        }
    }
    page + &change_text::passed_over(&result.passed_over)
}
