//! A project whose files go back to what they were, as at a switch of branches, takes up the generation that it kept.

use crate::{
    support::{sandbox::*, write},
    world::World,
};

const FILES: [&str; 2] = ["cuenv.yaml", "cuenv.lock"];

type Branch = [String; 2];

/// On the second branch, in generation 2. Only that one has `gamma`.
fn two_branches() -> (World, Branch, Branch) {
    let world = World::new();
    world.write("cuenv.yaml", "dependencies: [python=3.7, pip: [packaging]]\n");
    world.cuenv("sync").exits(0);
    let main = FILES.map(|name| world.read(name));
    world.cuenv("add --pip gamma").exits(0);
    let other = FILES.map(|name| world.read(name));
    (world, main, other)
}

fn check_out(world: &World, branch: &Branch) {
    for (name, text) in FILES.iter().zip(branch) {
        world.write(name, text);
    }
}

fn has_gamma(world: &World) -> bool {
    world.python("", "import importlib.util; print(importlib.util.find_spec('gamma'))") != "None"
}

#[test]
fn each_switch_returns_to_its_generation() {
    let (world, main, other) = two_branches();
    check_out(&world, &main);
    let synced = world.json("sync --locked", 0);
    assert_eq!(synced["generation"], 1);
    assert_eq!(synced["switched"], true);
    contains(synced["changes"].to_string(), &["- gamma"]);
    assert_eq!(rung(&synced, "packages")["from_generation"], 1);
    assert!(!has_gamma(&world));
    check_out(&world, &other);
    assert!(has_gamma(&world) && world.prefix(".").ends_with("2"));
    assert_eq!(FILES.map(|name| world.read(name)), other);
}

#[test]
fn rollback_undoes_a_switch_and_then_goes_on_back() {
    let (world, main, _) = two_branches();
    check_out(&world, &main);
    world.cuenv("sync").exits(0);
    assert_eq!(world.json("rollback", 0)["generation"], 2);
    assert_eq!(world.json("rollback", 0)["generation"], 1);
    world.cuenv("rollback").exits(2);
}

#[test]
fn what_was_added_by_hand_since_is_carried_into_a_new_one() {
    let (world, main, _) = two_branches();
    write(world.site(".").join("mine.py"), "VALUE = 7");
    check_out(&world, &main);
    assert_eq!(world.json("sync", 0)["generation"], 3);
    assert_eq!(world.python("", "import mine; print(mine.VALUE)"), "7");
}

#[test]
fn a_kept_generation_that_has_lost_a_file_is_not_taken() {
    let (world, main, _) = two_branches();
    let kept = world.prefix(".").with_file_name("1");
    std::fs::remove_file(kept.join(crate::world::SITE).join("packaging/__init__.py")).unwrap();
    check_out(&world, &main);
    assert_eq!(world.json("sync", 0)["generation"], 3);
}

#[test]
fn a_kept_generation_that_fails_its_check_gives_way_to_a_new_one() {
    let (world, main, _) = two_branches();
    let kept = world.prefix(".").with_file_name("1");
    let compiled = kept.join(crate::world::SITE).join("packaging/__pycache__/__init__.cpython-37.pyc");
    write(&compiled, &std::fs::read(&compiled).unwrap()[..20]);
    check_out(&world, &main);
    assert_eq!(world.json("sync --require-gpu", 3)["generation"], 3);
    world.python("", "import packaging");
}

#[test]
fn an_editable_package_with_compiled_files_is_built_again() {
    let world = World::new();
    world.write_tree("own", "import shutil; shutil.copy('kernel.c', 'kernel.so')");
    world.write("own/kernel.c", "main");
    world.sync_python(&["-e ./own"]);
    let main = FILES.map(|name| world.read(name));
    world.write("own/kernel.c", "other");
    world.cuenv("add --pip gamma --no-check").exits(0);
    world.write("own/kernel.c", "main");
    check_out(&world, &main);
    world.cuenv("sync --no-check").exits(0);
    assert_eq!(world.read("own/kernel.so"), "main");
}
