//! What each finding code means: the source of `cuenv explain` and of `docs/codes.md`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{catalog::embedded, model::code::Code};

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Explanation {
    pub code: Code,
    /// What the user sees without cuenv.
    pub symptom: String,
    pub cause: String,
    pub fix: String,
}

pub struct Explanations {
    /// By their heading.
    pub groups: IndexMap<String, Vec<Explanation>>,
}

impl Explanations {
    pub fn built_in() -> Self {
        Self { groups: embedded::yaml(include_str!("../../data/codes.yaml")) }
    }

    pub fn all(&self) -> impl Iterator<Item = &Explanation> {
        self.groups.values().flatten()
    }

    pub fn find(&self, code: &str) -> Option<&Explanation> {
        self.all().find(|known| known.code.to_string().eq_ignore_ascii_case(code))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_became_a_variant() {
        for explanation in Explanations::built_in().all() {
            assert!(!matches!(explanation.code, Code::Unknown(_)), "{}", explanation.code);
        }
    }
}
