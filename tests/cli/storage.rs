//! `repair`, `gc` and `list`, purges, and caches that are shared or on odd file systems.

use std::{io::BufRead, os::unix::process::CommandExt, path::Path};

use cuenv::util::{files, os, paths};
use serde_json::json;

use crate::{
    lab::{installed, spec, whole_packages},
    support::{read, sandbox::*, skip, write},
    world::World,
};

fn with_project(packages: &str) -> World {
    let world = World::lab();
    world.write("cuenv.yaml", spec(packages));
    world.cuenv("sync --no-check").exits(0);
    world
}

/// The first two letters of each entry in the package cache: `p0` for that package, `mi` for a folder `mine`.
fn cached(world: &World) -> String {
    cuenv::util::text::join(
        files::entries(&world.path("home/cache/packages"))
            .unwrap()
            .iter()
            .map(|entry| paths::file_name(entry)[..2].to_string()),
        " ",
    )
}

#[test]
fn repair_finds_an_edit_through_a_hard_link_that_kept_the_size_and_time() {
    let world = with_project("p0 p1");
    let prefix = world.prefix(".");
    let file = prefix.join("share/p0/1");
    let time = file.metadata().unwrap().modified().unwrap();
    os::set_mode(&file, false, true).unwrap();
    std::fs::write(&file, "evil").unwrap();
    std::fs::File::options().write(true).open(&file).unwrap().set_modified(time).unwrap();
    std::fs::remove_file(prefix.join("share/p1/3")).unwrap();
    world.server.requests();
    assert_eq!(world.json("repair --no-check", 0)["restored"], json!(["share/p0/1", "share/p1/3"]));
    assert_eq!(installed(&world, "work"), "p0 p1");
    let fetched = world.server.requests().join("\n");
    assert!(fetched.contains("/p0-") && !fetched.contains("/p1-"), "{fetched}");
}

#[test]
fn a_purged_environment_is_recognised_and_rebuilt_from_its_lock() {
    let world = with_project("p0 p1");
    world.cuenv("create e --file cuenv.yaml --no-check").exits(0);
    let purge = |is_old: &dyn Fn(&str) -> bool| {
        for file in files::files_under(&world.path("home")).unwrap() {
            if is_old(file.to_str().unwrap()) {
                std::fs::remove_file(file).unwrap();
            }
        }
    };
    purge(&|file| file.contains("/share/p1/") || file.ends_with("/cuenv.lock"));
    assert_eq!(named(&world.json("list", 0)["environments"], "e")["purged"], true);
    contains(world.refused("run -n e -- true", 125, "environment-damaged"), &["purged", "cuenv repair -n e"]);
    assert_eq!(first(&world.json("doctor e", 3), "environment-purged")["fix"], "cuenv repair -n e");
    // No further file is purged, then the files named `current`, then every file.
    for ending in ["nothing", "/current", ""] {
        purge(&|file| file.ends_with(ending));
        for (target, name) in [("e", "e"), (".", "work")] {
            world.cuenv(&format!("repair {target} --no-check")).exits(0);
            assert_eq!(installed(&world, name), "p0 p1");
        }
    }
    world.cuenv("remove e").exits(0);
    world.refused("repair e", 2, "unknown-environment");
}

#[test]
fn gc_shows_first_and_keeps_what_is_current_in_use_or_the_users() {
    let world = with_project("p0 p1");
    let first = world.prefix(".");
    let mut job = world.cuenv_command("run -- sh -c 'echo; read line'").spawn().unwrap();
    std::io::BufReader::new(job.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    for line in ["drop p0", "add p2", "drop p2"] {
        world.cuenv(&format!("{line} --no-check")).exits(0);
    }
    let previous = first.with_file_name("3");
    let notes = write(first.with_file_name("3/share/notes.txt"), "mine");
    let own = ["packages/mine/x", "tmp/mine", "downloads/data.zip"]
        .map(|name| write(world.path("home/cache").join(name), "mine"));
    let swept = world.json("gc --all --yes", 0);
    contains(swept["kept"].to_string(), &[&format!("in use by process {}", job.id()), "share/notes.txt"]);
    assert_eq!(whole_packages(&first), "p0 p1");
    assert_eq!(cached(&world), "mi p0 p1 p2");

    drop(job.stdin.take());
    job.wait().unwrap();
    let shown = world.json("gc", 0);
    assert_eq!(shown["deleted"], false);
    assert!(first.exists());
    assert!(shown["bytes"].as_u64().unwrap() > 0);
    let swept = world.json("gc --yes", 0);
    assert_eq!(swept["bytes"], shown["bytes"]);
    assert!(!first.exists());
    assert_eq!(cached(&world), "mi p1 p2");
    std::fs::remove_file(notes).unwrap();
    world.cuenv("gc --all --yes").exits(0);
    assert!(!previous.exists());
    assert_eq!(cached(&world), "mi p1");
    assert_eq!(installed(&world, "work"), "p1");
    for file in &own {
        assert_eq!(read(file), "mine");
    }
    world.cuenv("repair --offline --no-check").exits(0);
    world.cuenv("rollback --to 1").exits(0);
    assert_eq!(installed(&world, "work"), "p0 p1");
}

#[test]
fn gc_knows_a_python_environments_own_files_from_the_users() {
    let mut world = World::new();
    world.sandbox = world.without("CUENV_CACHE_DIR");
    world.cuenv("create t --template torch112 --pip gamma --pip plain").exits(0);
    let old = world.prefix("t");
    world.cuenv("add -n t --pip tk --no-check").exits(0);
    world.exec(old.join("bin/python"), "-m pip install delta --no-deps").exits(0);
    contains(world.json("gc --all --yes", 0)["kept"].to_string(), &["delta 1.0"]);
    world.exec(old.join("bin/python"), "-m pip uninstall -y delta").exits(0);
    assert_eq!(world.json("gc --all --yes", 0)["kept"], json!([]));
    assert!(!old.exists());
    is_healthy(&world.json("check t", 0));
}

#[test]
fn list_counts_files_and_tells_shared_bytes_from_own() {
    let world = World::lab();
    crate::packages::conda(
        &world.path("served/lab/linux-64"),
        "large 1.0 0",
        &[],
        [("share/large".into(), vec![1; 3_000_000])].into(),
    );
    world.write("spec.yml", spec("large"));
    world.cuenv("create linked --file spec.yml --no-check").exits(0);
    let copying = world.with_fault("FAULT_NO_LINKS", 1).cuenv("create copied --file spec.yml --no-check").exits(0);
    contains(copying.stderr, &["so they are copied"]);
    let listed = world.json("list", 0);
    let disk = |name| {
        ["bytes", "own_bytes"]
            .map(|field| named(&listed["environments"], name)["disk"][field].as_u64().unwrap() / 1_000_000)
    };
    assert_eq!([disk("linked"), disk("copied")], [[3, 0], [3, 3]]);
    assert_eq!(
        named(&listed["environments"], "linked")["disk"]["files"],
        files::files_under(&world.path("home/envs/linked")).unwrap().len()
    );
}

#[test]
fn a_cache_on_another_file_system_is_copied_from_with_a_warning() {
    let world = World::lab();
    let Some(other) =
        tempfile::tempdir_in("/dev/shm").ok().filter(|other| !os::same_file_system(other.path(), &world.directory))
    else {
        return skip("/dev/shm is not another file system");
    };
    world.write("cuenv.yaml", spec("p0"));
    contains(
        world.with("CUENV_CACHE_DIR", other.path()).cuenv("sync --no-check").exits(0).stderr,
        &["warning:", "so they are copied"],
    );
    assert_eq!(installed(&world, "work"), "p0");
}

/// Runs cuenv as someone else, from a folder that they own, where this process may; else as this user.
pub fn as_another_user(world: &World, folder: &Path) -> impl Fn(&Sandbox, &str) -> Ran + use<> {
    const NOBODY: u32 = 65534;
    let is_root = std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY)).is_ok();
    let folder = folder.to_path_buf();
    os::set_mode(&world.path("."), true, true).unwrap();
    std::fs::copy(CUENV, folder.join("cuenv")).unwrap();
    move |user, line| {
        let mut command = user
            .with("HOME", &folder)
            .with("CUENV_HOME", folder.join("other home"))
            .command(folder.join("cuenv"), line);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&folder);
        user.finish(command)
    }
}

#[test]
fn a_read_only_shared_cache_serves_what_it_has_and_the_rest_goes_to_the_users_own() {
    let world = World::lab();
    let shared = tempfile::tempdir().unwrap();
    let theirs = tempfile::tempdir().unwrap();
    let user = world.with("CUENV_CACHE_DIR", shared.path());
    world.write("cuenv.yaml", spec("p0"));
    user.cuenv("sync --no-check").exits(0);
    os::set_mode(shared.path(), true, false).unwrap();
    let before = files::files_under(shared.path()).unwrap().len();
    let run = as_another_user(&world, theirs.path());
    write(theirs.path().join("spec.yml"), spec("p0 p1"));
    world.server.requests();
    run(&user, "create e --file spec.yml --no-check").exits(0);
    run(&user, "gc --all --yes").exits(0);
    assert_eq!(whole_packages(&theirs.path().join("other home/envs/e/1")), "p0 p1");
    assert!(!world.server.requests().join("").contains("/p0-"));
    assert_eq!(files::files_under(shared.path()).unwrap().len(), before);
    os::set_mode(shared.path(), true, true).unwrap();
}
