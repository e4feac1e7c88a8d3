//! Holds the source to the structure that `docs/architecture.md` describes.

mod source;

use std::collections::BTreeSet;

use regex::Regex;
use source::{Module, Source};

/// Each may use only those before it.
const LAYERS: [&str; 11] =
    ["util", "model", "catalog", "discover", "sources", "prefix", "resolve", "env", "diagnose", "ops", "cli"];

fn rank(module: &str) -> usize {
    let layer = module.split("::").next().unwrap();
    LAYERS.iter().position(|known| *known == layer).unwrap_or_else(|| panic!("{module} is in no layer"))
}

fn upward_uses(source: &Source) -> Vec<String> {
    let mut found = Vec::new();
    for (name, module) in &source.modules {
        let later = module.uses.iter().filter(|used| rank(used) > rank(name));
        found.extend(later.map(|used| format!("{name} uses {used}")));
    }
    found
}

/// The files that use themselves, directly or through any number of others.
fn in_a_cycle(source: &Source) -> Vec<&str> {
    let reaches_itself = |start: &str| {
        let mut seen = BTreeSet::new();
        let mut waiting = Vec::from_iter(&source.modules[start].uses);
        while let Some(name) = waiting.pop() {
            if seen.insert(name.as_str()) {
                waiting.extend(&source.modules[name].uses);
            }
        }
        seen.contains(start)
    };
    source.modules.keys().map(String::as_str).filter(|name| reaches_itself(name)).collect()
}

/// The layers whose code matches, unit tests aside.
fn layers_that_match(pattern: &str) -> Vec<&'static str> {
    let pattern = Regex::new(pattern).unwrap();
    let source = Source::of_crate();
    let matches = |module: &Module| pattern.is_match(module.code_before_tests());
    let ranks: BTreeSet<_> =
        source.modules.iter().filter(|(_, module)| matches(module)).map(|(name, _)| rank(name)).collect();
    ranks.into_iter().map(|rank| LAYERS[rank]).collect()
}

#[test]
fn each_layer_uses_only_those_before_it() {
    assert_eq!(upward_uses(&Source::of_crate()), [""; 0]);
}

#[test]
fn no_files_use_each_other() {
    assert_eq!(in_a_cycle(&Source::of_crate()), [""; 0]);
}

#[test]
fn only_cli_prints() {
    assert_eq!(
        layers_that_match(r"\b(e?print(ln)?|dbg)!|\bstdout\(\)|stderr\(\)[.,]|\b(console|indicatif)::"),
        ["cli"]
    );
}

#[test]
fn only_ops_asks_which_platform_this_is() {
    assert_eq!(layers_that_match(r"Subdir::current\b"), ["ops"]);
}

#[test]
fn the_model_and_the_rules_do_no_input_or_output() {
    let touches_the_machine = Regex::new(concat!(
        r"\b(fs|fs_err|files|text_file|process|std::env)::",
        r"|\.(exists|is_file|is_dir|metadata|canonicalize|read_dir|read_link)\(\)"
    ))
    .unwrap();
    for (name, module) in &Source::of_crate().modules {
        if name.starts_with("model::") || name.starts_with("diagnose::rules::") {
            let found = touches_the_machine.find(module.code_before_tests());
            assert_eq!(found.map(|found| found.as_str()), None, "{name}");
        }
    }
}

#[test]
fn a_wrong_use_is_seen_however_it_is_written() {
    for code in [
        "use crate::ops::add;",
        "use crate::{model::lock, ops::{add::{self, Added as Done}}};",
        "use crate::ops::add::*;",
        "use super::super::ops::add;",
        "use crate::ops as later; fn call() { later::add::add() }",
        r#"fn call() { format!("{}", crate::ops::add::NAME); }"#,
        "#[cfg(test)] mod tests { use crate::ops::add; }",
    ] {
        let source = Source::new([("model::lock", code), ("ops::add", "use crate::model::lock::Lock;")]);
        assert_eq!(upward_uses(&source), ["model::lock uses ops::add"], "{code}");
        assert_eq!(in_a_cycle(&source), ["model::lock", "ops::add"], "{code}");
    }
}
