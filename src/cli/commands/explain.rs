//! `cuenv explain`.

use serde_json::json;

use crate::{
    catalog::explanations::{Explanation, Explanations},
    cli::app::App,
    model::error::Result,
    ops,
};

/// Explain a finding code
#[derive(clap::Args)]
pub struct Arguments {
    /// The code that a finding shows in brackets
    #[arg(required_unless_present = "all")]
    code: Option<String>,
    /// Print every code, as Markdown
    #[arg(long, conflicts_with = "code")]
    all: bool,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let catalog = app.session.catalog();
        let Some(code) = self.code else {
            return app.answer(json!({"codes": catalog.explanations.all().collect::<Vec<_>>()}), || {
                page(&catalog.explanations)
            });
        };
        let explanation = ops::explain::explain(catalog, &code)?;
        let Explanation { code, symptom, cause, fix } = explanation;
        app.answer(json!(explanation), || format!("{code}\n  You see  {symptom}\n  Cause    {cause}\n  Fix      {fix}"))
    }
}

/// `docs/codes.md`.
fn page(explanations: &Explanations) -> String {
    let mut page = String::from("# Finding codes\n\n");
    page += "`cuenv explain CODE` prints one entry. `cuenv explain --all` writes this page from `data/codes.yaml`.\n";
    for (title, group) in &explanations.groups {
        page += &format!("\n## {title}\n\n| Code | You see | Cause | Fix |\n|---|---|---|---|\n");
        for Explanation { code, symptom, cause, fix } in group {
            page += &format!("| `{code}` | {symptom} | {cause} | {fix} |\n");
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_page_is_current() {
        let is_current = page(&Explanations::built_in()) == include_str!("../../../docs/codes.md");
        assert!(is_current, "run `cargo run -- explain --all > docs/codes.md`");
    }
}
