//! The explanation of every finding code: the source of `cuenv explain` and of `docs/codes.md`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    pub code: String,
    /// What the user sees without cuenv.
    pub symptom: String,
    pub cause: String,
    pub fix: String,
}

fn groups() -> &'static indexmap::IndexMap<String, Vec<Code>> {
    static GROUPS: LazyLock<indexmap::IndexMap<String, Vec<Code>>> = LazyLock::new(|| {
        serde_yaml::from_str(include_str!("../../data/codes.yaml")).expect("the embedded codes are valid")
    });
    &GROUPS
}

pub fn all() -> impl Iterator<Item = &'static Code> {
    groups().values().flatten()
}

pub fn find(code: &str) -> Option<&'static Code> {
    all().find(|known| known.code.eq_ignore_ascii_case(code))
}

pub fn markdown() -> String {
    let mut page = String::from(
        "# Finding codes\n\n`cuenv explain CODE` prints one entry. `cuenv explain --all` writes this page from `data/codes.yaml`.\n",
    );
    for (title, codes) in groups() {
        page += &format!("\n## {title}\n\n| Code | You see | Cause | Fix |\n|---|---|---|---|\n");
        page.extend(
            codes
                .iter()
                .map(|Code { code, symptom, cause, fix }| format!("| `{code}` | {symptom} | {cause} | {fix} |\n")),
        );
    }
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_page_is_current() {
        assert!(
            super::markdown() == include_str!("../../docs/codes.md"),
            "run `cargo run -- explain --all > docs/codes.md`"
        );
    }
}
