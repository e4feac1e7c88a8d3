//! `why`, `tree`, `outdated`, `search`, `list ENV` and the dry runs.

use serde_json::json;

use crate::{support::sandbox::*, world::World};

const MANIFEST: &str = "template: torch112\ndependencies: [python=3.7, lightning, alpha<2, pip: [delta, uses-torch]]\n";

#[test]
fn why_and_tree_cross_between_conda_and_pypi_without_an_environment() {
    let world = World::new();
    world.lock(MANIFEST);
    for name in ["torch", "PyTorch"] {
        let pytorch = &world.json(&format!("why {name}"), 0)["packages"][0];
        contains(pytorch["asked_by"].to_string(), &["the template torch-1.12-cu113"]);
        assert_eq!(named(&pytorch["children"], "uses-torch")["requirement"], "torch>=1.10");
        assert_eq!(named(&pytorch["children"], "lightning")["asked_by"], json!(["cuenv.yaml: lightning"]));
    }
    let tree = world.json("tree --offline", 0);
    assert_eq!(named(&named(&tree["packages"], "delta")["children"], "gamma")["requirement"], "gamma>=1.0.5,<2");
    contains(world.cuenv("tree delta").exits(0).stdout, &["└─ gamma 1.0.7"]);
    contains(world.refused("why gama", 2, "not-in-lock"), &["`gamma`"]);

    let on_wheels = world.lock_anew(&format!("route: wheels\n{MANIFEST}"));
    assert_eq!(named(&on_wheels["packages"], "torch")["source"], "pypi");
    contains(world.cuenv("why torch").exits(0).stdout, &["lightning 1.0", "uses-torch 1.0"]);
}

#[test]
fn outdated_and_update_say_what_holds_a_package_back() {
    let world = World::new();
    world.lock(MANIFEST);
    world.publish("uses-torch 1.1", &[]);
    let outdated = &world.json("outdated", 0)["packages"];
    assert_eq!(named(outdated, "alpha")["held_by"], json!(["cuenv.yaml needs alpha<2"]));
    assert_eq!(named(outdated, "gamma")["held_by"], json!(["delta 1.0 needs gamma>=1.0.5,<2"]));
    assert_eq!(
        [&named(outdated, "uses-torch")["newest"], &named(outdated, "uses-torch")["held_by"]],
        [&json!("1.1"), &json!([])]
    );
    for flag in ["--dry-run", "--no-check"] {
        contains(
            world.cuenv(&format!("update gamma {flag}")).exits(0).stdout,
            &["gamma stays at 1.0.7", "delta 1.0 needs"],
        );
    }
}

#[test]
fn a_dry_run_shows_the_change_and_makes_none() {
    let world = World::with_python(&["tk"]);
    let state = || (world.read("cuenv.yaml"), world.read("cuenv.lock"), world.json("info", 0)["generation"].clone());
    let before = state();

    assert_eq!(world.json("add --pip delta --dry-run", 0)["changes"], json!(["+ delta 1.0", "+ gamma 1.0.7"]));
    assert_eq!(world.json("drop tk --dry-run", 0)["changes"], json!(["- tk 0.1.0"]));
    world.publish("tk 0.2.0", &[]);
    contains(world.json("update --dry-run", 0)["changes"].to_string(), &["~ tk 0.1.0 -> 0.2.0"]);
    contains(world.json("update --template torch112 --dry-run", 0)["changes"].to_string(), &["+ pytorch 1.12.1"]);
    assert_eq!(state(), before);

    contains(world.refused("remove tk", 2, "unknown-environment"), &["cuenv drop tk"]);
    world.cuenv("run -- pip install -q packaging").exits(0);
    let listed = &world.json("list --packages", 0)["packages"];
    assert_eq!([&named(listed, "tk")["source"], &named(listed, "packaging")["source"]], ["conda-forge", "by hand"]);
}

#[test]
fn search_looks_in_both_halves_under_both_names() {
    let world = World::new();
    let found = world.json("search torch -c pytorch", 0);
    let sources: Vec<_> = found["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {}", text(&one["source"]), text(&one["name"])))
        .collect();
    assert_eq!(sources, ["conda-forge pytorch", "pytorch pytorch", "pypi torch"]);
    assert_eq!(world.json("search gamma", 0)["packages"][0]["versions"], json!(["2.0.0", "1.0.7", "1.0.0"]));
    contains(world.refused("search lightnin", 2, "unknown-package"), &["lightning"]);
    world.refused("search ../x", 2, "invalid-argument");
}
