//! `pack`, `unpack` and `--offline`.

use crate::{
    lab::{installed, spec},
    packages::{self, source_tree},
    storage::as_another_user,
    support::{sandbox::*, write},
    world::World,
};

#[test]
fn a_pack_installs_with_no_network_at_another_path_for_another_user() {
    let world = World::new();
    let theirs = tempfile::tempdir().unwrap();
    for (name, contents) in source_tree("mine", "") {
        world.write(&format!("src/{name}"), contents);
    }
    packages::wheel(&world.directory.join("wheels"), "local 1.0", &[], packages::module("local", "1.0"));
    world.write("requirements.txt", "gamma\nplain\nextension\n./wheels/local/local-1.0-py3-none-any.whl\n-e ./src\n");
    world.write(
        "cuenv.yaml",
        "template: torch112\nroute: wheels\ndependencies: [alpha, {pip: ['-r requirements.txt']}]\n",
    );
    world.cuenv("lock").exits(0);
    world.refused("pack -o early.pack", 1, "not-synced");
    world.cuenv("sync --no-check").exits(0);
    let packed = world.json(&format!("pack -o {}/work.pack", theirs.path().display()), 0);
    assert_eq!(
        packed["sha256"],
        cuenv::util::digest::sha256_hex(std::fs::read(theirs.path().join("work.pack")).unwrap())
    );
    cuenv::util::files::remove(&world.directory.join("src")).unwrap();

    let run = as_another_user(&world, theirs.path());
    let offline = world.without("CUENV_CACHE_DIR").with_fault("FAULT_OFFLINE", 1);
    world.server.requests();
    is_healthy(&serde_json::from_str(&run(&offline, "unpack work.pack --json").exits(0).stdout).unwrap());
    run(&offline, "run -n work -- python -c 'import torch, alpha, gamma, plain, extension, local, mine'").exits(0);
    contains(run(&offline, "run -n work -- gamma").exits(0).stdout, &["other home"]);
    contains(run(&offline, "unpack work.pack").exits(0).stdout, &["up to date"]);
    run(&offline, "repair work --offline --no-check").exits(0);
    let uv = theirs.path().join(format!("other home/cache/tools/uv-{}/bin/uv", cuenv::prefix::tools::UV_VERSION));
    world.exec(uv, "--version").exits(0);
    assert!(world.server.requests().is_empty());
    // With a network again, it is an environment like any other.
    run(&world.without("CUENV_CACHE_DIR"), "add -n work --pip packaging --no-check").exits(0);
}

#[test]
fn a_pack_for_another_platform_is_made_here_and_refused_here() {
    let world = World::new();
    world.write("cuenv.yaml", "template: torch112\nplatforms: [linux-64, win-64]\n");
    world.cuenv("lock").exits(0);
    assert_eq!(world.json("pack --platform win-64 -o w.pack", 0)["platform"], "win-64");
    contains(world.refused("unpack w.pack", 2, "platform-not-locked"), &["is for win-64"]);
    world.refused("pack -o cuenv.yaml", 2, "file-exists");
}

#[test]
fn a_damaged_pack_never_installs_other_bytes() {
    let world = World::lab();
    world.write("cuenv.yaml", spec("p0 p1"));
    world.cuenv("lock").exits(0);
    world.cuenv("pack -o clean.pack").exits(0);
    let clean = std::fs::read(world.directory.join("clean.pack")).unwrap();
    let mut random = fastrand::Rng::with_seed(11);
    let mut refused = 0;
    for round in 0..60 {
        let mut bytes = clean.clone();
        match round % 3 {
            0 => bytes.truncate(random.usize(..bytes.len())),
            _ => bytes[random.usize(..clean.len())] ^= random.u8(1..),
        }
        world.write("damaged.pack", bytes);
        let user = world.with("CUENV_HOME", world.path(&format!("home-{round}")));
        let ran = user.cuenv("unpack damaged.pack e --no-check");
        assert_eq!(installed(&user, "e"), if ran.status == 0 { "p0 p1" } else { "" });
        assert!(ran.status == 0 || ran.stderr.contains("hint:"), "{ran:?}");
        refused += usize::from(ran.status != 0);
    }
    assert!(refused > 25, "{refused}");
    world.refused("unpack clean.pack ../x", 2, "invalid-name");
    world.cuenv("create work p2 --file cuenv.yaml --no-check").exits(0);
    world.refused("unpack clean.pack", 2, "name-taken");
}

#[test]
fn offline_makes_no_connection_whether_or_not_the_cache_has_enough() {
    let world = World::new();
    world.cuenv("create t --template torch112 --route wheels --pip gamma --pip plain --no-check").exits(0);
    let offline = world.with_fault("FAULT_OFFLINE", 1);
    // Without `--offline`, the first connection kills the command.
    offline.cuenv("create online --template torch112 --pip delta").exits(-1);
    world.server.requests();
    offline.cuenv("--offline create u --template torch112 --route wheels --pip gamma --pip plain").exits(0);
    offline.cuenv("--offline repair t").exits(0);
    offline.refused("--offline pack t -o t.pack", 1, "offline");
    write(world.path("empty/x"), "");
    offline.with("CUENV_CACHE_DIR", world.path("empty")).refused(
        "--offline create v --template torch112",
        1,
        "offline",
    );
    assert!(world.server.requests().is_empty());
}
