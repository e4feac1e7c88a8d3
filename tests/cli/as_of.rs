//! `as-of` holds each package back by itself.

use crate::{
    packages::{self, Files, module},
    support::{read, sandbox::*, write},
    world::World,
};

#[test]
fn one_late_pin_moves_only_what_it_needs_and_the_note_names_that() {
    let world = World::new();
    world.publish("late 1.0 py3-none-any 2023-07-01", &["needed>=2"]);
    for release in ["1.0 py3-none-any 2019-01-01", "2.0 py3-none-any 2022-01-01", "3.0 py3-none-any 2026-01-01"] {
        world.publish(&format!("needed {release}"), &[]);
    }
    for release in ["tool 1.0 0 2019", "tool 2.0 0 2025"] {
        world.publish_in_lab(release, &[]);
    }
    let locked =
        world.lock("as-of: 2020-09-01\nchannels: [lab]\ndependencies: [beta, tool, {pip: [gamma, late==1.0]}]\n");
    assert_eq!(versions(&locked, &["alpha", "tool", "needed", "gamma"]), "2.0.0 1.0 2.0 1.0.7");
    let notes = locked["notes"].to_string();
    contains(&notes, &["as-of-relaxed", "alpha 2.0.0", "needed 2.0"]);
    assert!(!notes.contains("gamma") && !notes.contains("tool"), "{notes}");
}

#[test]
fn an_undated_package_frees_no_other() {
    let world = World::new();
    packages::wheel(&world.path("served/simple"), "undated 1.0", &[], module("undated", "1.0"));
    let page = world.path("served/simple/undated/index.html");
    write(&page, read(&page).replace("data-upload-time", "data-other"));
    let locked = world.lock("as-of: 2020-09-01\ndependencies: [python=3.7, {pip: [gamma, undated]}]\n");
    assert_eq!(versions(&locked, &["gamma", "undated"]), "1.0.7 1.0");
    contains(locked["notes"].to_string(), &["gives no dates: undated 1.0"]);
}

#[test]
fn the_linker_and_the_certificates_are_todays() {
    let world = World::new();
    for name in ["binutils_impl_linux-64", "ca-certificates", "tool"] {
        for release in ["2998 0 2019", "2999 0 2025"] {
            packages::conda(&world.path("served/lab/linux-64"), &format!("{name} {release}"), &[], Files::new());
        }
    }
    let locked = world
        .lock("as-of: 2020-09-01\nchannels: [lab]\ndependencies: [binutils_impl_linux-64, ca-certificates, tool]\n");
    assert_eq!(versions(&locked, &["binutils_impl_linux-64", "ca-certificates", "tool"]), "2999 2999 2998");
}

#[test]
fn the_date_picks_the_template() {
    let world = World::new();
    for (folder, options) in [("empty", ""), ("pasted", "--from -")] {
        let user = world.at(folder).feeding("conda install pytorch -c pytorch");
        user.cuenv(&format!("init --as-of 2022-04-20 {options}")).exits(0);
        contains(user.read("cuenv.yaml"), &["template: torch-1.11-"]);
    }
}
