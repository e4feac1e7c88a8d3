//! `bisect` names the first bad release, and leaves the project alone.

use crate::{support::sandbox::*, up::publish, world::World};

const PROBE: &str = "python -c 'import hub; hub.fetch'";

fn with_a_break() -> World {
    let world = World::new();
    publish(&world, "hub 1.0 py3-none-any 2020-01-01", "hub", "fetch = 1");
    publish(&world, "hub 1.1 py3-none-any 2020-05-01", "hub", "fetch = 1");
    publish(&world, "hub 1.2 py3-none-any 2020-06-01", "hub", "");
    publish(&world, "hub 2.0 py3-none-any 2021-01-01", "hub", "");
    // gamma 1.0.7 came out on the day of the break.
    world.sync_python(&["hub", "gamma"]);
    world
}

#[test]
fn days_lead_to_one_release_of_one_package() {
    let world = with_a_break();
    let state =
        || (world.read("cuenv.yaml"), world.read("cuenv.lock"), world.json("history", 0), world.json("list", 0));
    let before = state();
    let ran = world.cuenv(&format!("bisect --good 2020-02-01 --bad 2022-01-01 -- {PROBE}")).exits(0);
    contains(ran.stdout, &["The first bad release is hub 1.2.", "From 2020-05-31 to 2020-06-01"]);
    assert!(ran.stderr.find("to download").unwrap() < ran.stderr.find("2020-02-01: good").unwrap());
    assert_eq!(state(), before);
}

#[test]
fn ends_and_statuses_are_held_to_gits_rules() {
    let world = with_a_break();
    let between = |command: &str| format!("bisect --good 2020-02-01 --bad 2022-01-01 -- {command}");
    contains(world.refused(&between("true"), 1, "bisect-failed"), &["2022-01-01 is not bad"]);
    contains(world.refused(&between("false"), 1, "bisect-failed"), &["2020-02-01 is not good"]);
    contains(world.refused(&between("sh -c 'exit 125'"), 1, "bisect-failed"), &["cannot be tried"]);
    contains(world.refused(&between("sh -c 'exit 128'"), 1, "bisect-failed"), &["stops the search"]);
    for ends in [
        "2020-01-01 --bad torch112",
        "2020-01-01 --bad 2020-01-01",
        "torch112 --bad jax",
        "2020-13-01 --bad 2021-01-01",
    ] {
        world.refused(&format!("bisect --good {ends} -- true"), 2, "invalid-argument");
    }
}

#[test]
fn templates_lead_to_a_release_of_the_framework() {
    let world = World::with_torch();
    let probe = "python -c 'import sys, torch; sys.exit(torch.__version__ >= \"1.13\")'";
    let found = world.json(&format!("bisect -n t --good torch111 --bad torch-1.13-cu117 -- {probe}"), 0);
    // 1.13.0 is on no index here, so it cannot be ruled out.
    contains(found["culprits"].to_string(), &["torch 1.13.0", "torch 1.13.1"]);
    contains(text(&found["last_good"]), &["torch 1.12.1"]);
}
