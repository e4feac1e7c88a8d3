//! What someone adds to an environment, or edits in it, is carried on, or kept and named.

use cuenv::util::files;
use serde_json::json;

use crate::{
    lab::spec,
    packages::{self, module},
    support::{read, sandbox::*, script, write},
    world::World,
};

fn lab_project() -> World {
    let world = World::lab();
    world.write("cuenv.yaml", spec("p0 p1"));
    world.cuenv("sync --no-check").exits(0);
    world
}

fn change(world: &World, line: &str) -> String {
    world.cuenv(&format!("{line} --no-check")).exits(0).stderr
}

#[test]
fn added_and_edited_files_follow_each_change_and_old_generations_go() {
    let world = lab_project();
    let first = world.prefix(".");
    write(first.join("weights.pt"), "weights");
    write(first.join("share/p0/1"), "edited");
    script(first.join("bin/tool"), &format!("#!/bin/sh\ncat {}/weights.pt\n", first.display()));
    std::os::unix::fs::symlink(first.join("share/p0/1"), first.join("shortcut")).unwrap();
    contains(change(&world, "add p2"), &["weights.pt", "share/p0/1", "bin/tool"]);
    // What was carried on may then be deleted, like any file.
    std::fs::remove_file(world.prefix(".").join("share/p0/1")).unwrap();
    write(world.prefix(".").join("share/p0/1"), "edited again");
    for line in ["add p3", "add p4"] {
        let said = change(&world, line);
        assert!(!said.contains("warning"), "{said}");
    }

    assert!(!first.exists() && !first.with_file_name("2").exists());
    assert_eq!(world.cuenv("run -- tool").exits(0).stdout, "weights");
    assert_eq!(read(world.prefix(".").join("shortcut")), "edited again");
    assert_eq!(world.json("info", 0)["unmanaged_files"], json!(["share/p0/1", "bin/tool", "shortcut", "weights.pt"]));
}

#[test]
fn what_cannot_be_carried_keeps_its_generation_until_it_is_discarded() {
    let world = lab_project();
    let first = world.prefix(".");
    let edit = write(first.join("share/p0/1"), "edited");
    contains(change(&world, "drop p0"), &["kept in", "share/p0/1"]);
    // A job that still runs in the old generation writes there.
    let late = write(first.with_file_name("1/share/late.ckpt"), "late");
    contains(change(&world, "add p2"), &["is kept", "share/p0/1", "share/late.ckpt"]);
    contains(world.json("gc --all --yes", 0)["kept"].to_string(), &["share/p0/1"]);
    assert_eq!([read(&edit), read(&late)], ["edited", "late"]);

    assert_eq!(world.json("remove . --dry-run", 0)["dropped"], json!(["share/p0/1", "share/late.ckpt"]));
    let weights = write(world.prefix(".").join("share/weights"), "weights");
    contains(world.json("gc --discard --yes", 0)["discarded"].to_string(), &["share/p0/1", "share/late.ckpt"]);
    assert!(!first.exists() && weights.exists());
    contains(change(&world, "sync --discard"), &["Dropped", "share/weights"]);
    change(&world, "add p3");
    assert!(!weights.exists());
}

#[test]
fn a_change_that_fails_where_the_pointer_is_lost_deletes_nothing() {
    let world = lab_project();
    let first = world.prefix(".");
    let weights = write(first.join("share/weights"), "weights");
    std::fs::remove_file(first.with_file_name("current")).unwrap();
    world.write("cuenv.yaml", spec("p0") + "patches: {p0: cuenv.yaml}");
    world.refused("sync", 1, "patch-failed");
    assert_eq!(read(weights), "weights");
}

#[test]
fn a_rollback_leaves_nothing_to_be_deleted_later() {
    let world = lab_project();
    change(&world, "add p2");
    let notes = write(world.prefix(".").join("share/notes"), "mine");
    change(&world, "add p3");
    // Back where the file was carried from, with the generation that it went to deleted.
    world.cuenv("rollback").exits(0);
    world.cuenv("gc --all --yes").exits(0);
    world.cuenv("rollback --to 1").exits(0);
    std::fs::remove_file(world.prefix(".").join("share/notes")).unwrap();
    world.cuenv("rollback --to 2").exits(0);
    contains(world.cuenv("rollback --to 4").exits(0).stderr, &["staying in generation 2", "share/notes"]);
    contains(change(&world, "add p4"), &["is kept", "share/notes"]);
    assert_eq!(read(notes), "mine");
    assert_eq!(world.json("remove .", 0)["dropped"], json!(["share/notes"]));
}

#[test]
fn a_generation_with_no_list_of_files_is_judged_by_its_packages_records() {
    let world = lab_project();
    let first = world.prefix(".");
    std::fs::remove_file(first.with_file_name("history/1/files")).unwrap();
    write(first.join("share/p0/1"), "edited");
    write(first.join("share/notes"), "mine");
    assert_eq!(world.json("info", 0)["unmanaged_files"], json!(["share/p0/1", "share/notes"]));
    change(&world, "add p2");
    change(&world, "add p3");
    assert!(!first.exists());
    assert_eq!(read(world.prefix(".").join("share/p0/1")), "edited");
}

#[test]
fn gc_deletes_nothing_of_others_in_a_folder_that_it_shares() {
    let world = World::lab();
    let hash = "0123456789abcdef".repeat(2);
    let theirs = [
        "logs/train-1700000000.log".to_string(),
        "tmp/work-abcdef/x".into(),
        "tools/python-3.9/bin/python".into(),
        "uv/CACHEDIR.TAG".into(),
        "uv/archive-v0/x".into(),
        format!("downloads/resnet-{hash}.tar"),
        format!("packages/mine-{hash}/x"),
        format!("pages/{hash}"),
        format!("solves/{hash}{hash}"),
    ];
    let theirs = theirs.map(|name| write(world.path("scratch").join(name), "theirs"));
    let user = world.with("CUENV_CACHE_DIR", world.path("scratch"));
    world.write("cuenv.yaml", spec("p0"));
    for line in ["sync --no-check", "remove .", "gc --all --yes"] {
        user.cuenv(line).exits(0);
    }
    for file in &theirs {
        assert_eq!(read(file), "theirs");
    }
    assert_eq!(files::entries(&world.path("scratch/packages")).unwrap().len(), 1);
}

#[test]
fn a_fork_of_the_locked_version_is_carried_and_adopted_from_where_it_lies() {
    let world = World::with_python(&["gamma==1.0.0"]);
    packages::wheel(&world.directory, "gamma 1.0.0", &[], module("gamma", "fork"));
    world.cuenv("run -- pip install --force-reinstall gamma/gamma-1.0.0-py3-none-any.whl").exits(0);
    contains(world.cuenv("sync").exits(0).stderr, &["pip has replaced the locked gamma"]);
    // Its script is rewritten as it is carried, and still counts as its own.
    packages::wheel(
        &world.directory,
        "tool 1.0",
        &[],
        packages::files([("tool-1.0.dist-info/entry_points.txt", "[console_scripts]\ndb:go = os:getcwd")]),
    );
    world.cuenv("run -- pip install tool/tool-1.0-py3-none-any.whl").exits(0);
    for line in ["add --pip alpha", "sync --adopt"] {
        change(&world, line);
        assert_eq!(world.python("", "import gamma; print(gamma.__version__)"), "fork");
    }
    let manifest = world.read("cuenv.yaml");
    assert!(manifest.contains("./gamma/gamma-1.0.0") && !manifest.contains("gamma=="), "{manifest}");
    assert!(world.prefix(".").join("bin/db:go").exists());
    assert_eq!(world.without("CUENV_CACHE_DIR").json("gc --all --yes", 0)["kept"], json!([]));
}

#[test]
fn adopting_never_takes_the_indexs_namesake_for_local_code() {
    let world = World::with_python(&[]);
    world.publish("mine 1.0", &[]);
    world
        .write("mine/setup.py", "from setuptools import setup; setup(name='mine', version='1.0', py_modules=['mine'])");
    world.write("mine/mine.py", "__version__ = 'local'");
    world.at("mine").cuenv("run -- python setup.py install").exits(0);
    contains(change(&world, "add --adopt --pip tk"), &["mine 1.0 does not say where it came from"]);
    assert_eq!(world.python("", "import mine; print(mine.__version__)"), "local");

    packages::wheel(&world.directory, "alpha 0.9.0", &[], module("alpha", "local"));
    world.cuenv("run -- pip install --no-index --find-links alpha alpha").exits(0);
    contains(world.refused("sync --adopt", 1, "unmanaged-packages"), &["alpha/__init__.py differs"]);
    assert_eq!(world.python("", "import alpha; print(alpha.__version__)"), "local");
}
