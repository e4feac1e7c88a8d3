//! `create` by each route, and what it does when a source, the disk or the user gives up.

use std::time::Duration;

use cuenv::util::files;

use crate::{
    packages,
    support::{sandbox::*, server::Fault, write},
    world::World,
};

fn environments(world: &World) -> Vec<std::path::PathBuf> {
    files::entries(&world.path("home/envs")).unwrap().into_iter().filter(|path| path.is_dir()).collect()
}

/// A package that no other test has put in the shared cache.
fn publish_unique(world: &World, size: usize) {
    let noise = std::iter::repeat_with(|| fastrand::u8(..)).take(size).collect();
    packages::conda(&world.path("served/lab/linux-64"), "unique 1.0 0", &[], [("share/noise".into(), noise)].into());
}

/// How many requests asked for only a part of the package of `publish_unique`.
fn resumed_downloads(world: &World) -> usize {
    let requests = world.server.requests();
    requests.iter().filter(|request| request.contains("unique-1.0") && request.contains("range: bytes=")).count()
}

#[test]
fn the_channels_route_takes_the_cuda_build_over_newer_cpu_ones() {
    let world = World::new();
    let planned = world.json("create torch112 --dry-run", 0);
    assert_eq!(planned["route"], "channels");
    assert!(environments(&world).is_empty());
    let package =
        |name| ["version", "build", "source"].map(|field| text(&named(&planned["packages"], name)[field])).join(" ");
    assert_eq!(package("pytorch"), "1.12.1 py3.7_cuda11.3_cudnn8.3.2_0 pytorch");
    assert_eq!(package("torchvision"), "0.13.1 py37_cu113 pytorch");
    assert_eq!([package("mkl"), package("numpy")], ["2024.0.0 h0_0 pytorch", "1.21.6 py37_0 conda-forge"]);

    let report = world.json("create torch112", 0);
    assert_eq!(ladder(&report), "pppnnnn");
    assert_eq!(report["verdict"], "partial");
    assert_eq!(report["switched"], true);
    assert_eq!(report["framework"], serde_json::json!({"name": "torch", "version": "1.12.1", "cuda": "11.3"}));
    assert_eq!(named(&report["libraries"], "cudnn")["version"], "8.3.2");
    assert_eq!(named(&world.json("list", 0)["environments"], "torch112")["template"], "torch-1.12-cu113");
    world.refused("create broken cpuonly --template torch112 --route channels", 1, "unsolvable");
}

#[test]
fn torch14_solves_in_both_spellings_of_its_build() {
    let world = World::new();
    world.write("cuenv.yaml", "template: torch14\nplatforms: [linux-64, win-64]\n");
    let platforms = &world.json("lock", 0)["platforms"];
    for (platform, build) in [("linux-64", "py3.6_cuda10.1.243_cudnn7.6.3_0"), ("win-64", "py3.6_cuda101_cudnn7_0")] {
        let packages = &platforms[platform]["packages"];
        assert_eq!(["pytorch", "torchvision"].map(|name| text(&named(packages, name)["build"])), [build, "py36_cu101"]);
        contains(platforms[platform]["notes"].to_string(), &["torchaudio is left out"]);
    }
}

#[test]
fn a_route_that_is_disallowed_or_missing_is_passed_over() {
    let world = World::new();
    let report = world.with("CONDA_ALLOWLIST_CHANNELS", "conda-forge").json("create torch112 lightning", 0);
    assert!(!world.server.requests().iter().any(|request| request.contains("/pytorch/")));
    assert_eq!((text(&report["route"]), text(&report["framework"]["version"])), ("wheels", "1.12.1+cu113"));
    contains(
        report["passed_over"].to_string() + &report["findings"].to_string(),
        &["allowlist", "torchaudio is left out"],
    );
    is_healthy(&report);

    world.server.fail("/pytorch/", Fault::Status(403), usize::MAX);
    let report = world.json("create torch-1.11-cu113", 0);
    assert_eq!((text(&report["route"]), text(&report["framework"]["cuda"])), ("conda-forge", "11.3"));
    contains(report["checks"][0].to_string(), &["built for CUDA 11.2, running on 11.3"]);
    is_healthy(&report);
}

#[test]
fn when_no_route_works_each_says_why_and_the_nearest_are_named() {
    let world = World::new();
    let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    write(world.path("user/.condarc"), format!("custom_channels:\n  pytorch: {closed}\n"));
    let said = world.with("CUENV_TORCH_INDEX", "off").refused("create torch112", 1, "no-route");
    contains(
        said,
        &[
            "cannot connect to the pytorch channel",
            "turned off",
            "only builds without CUDA",
            "cuenv create torch-1.12-cu102",
            "cuenv create torch-1.11-cu113",
        ],
    );
    assert!(environments(&world).is_empty());
}

#[test]
fn an_overloaded_server_is_retried_and_never_changes_the_route() {
    let world = World::new();
    world.server.fail("/pytorch/linux-64/repodata.json", Fault::Status(503), 2);
    assert_eq!(world.json("create torch112 --dry-run", 0)["route"], "channels");
    let world = World::new();
    world.server.fail("/pytorch/linux-64/repodata.json", Fault::Status(429), usize::MAX);
    world.refused("create torch112", 1, "server-error");
}

#[test]
fn bad_names_templates_and_requests_are_refused() {
    let world = World::with_torch();
    contains(world.refused("create troch14", 2, "unknown-template"), &["`torch14`"]);
    for name in ["''", "../x", "a/b", "."] {
        world.refused(&format!("create {name} --template torch112"), 2, "invalid-name");
    }
    world.refused("create t --template torch112", 2, "name-taken");
    contains(world.refused("create x alpha=1 beta --template torch112", 1, "unsolvable"), &["beta", "alpha >=2"]);
    contains(world.refused("create x nosuch --template torch112", 1, "unsolvable"), &["no package of that name"]);
    world.refused("create x --route sideways", 2, "usage");
    assert_eq!(environments(&world).len(), 1);
}

#[test]
fn a_bad_hash_leaves_nothing_and_a_cut_download_resumes() {
    let world = World::new();
    publish_unique(&world, 200_000);
    world.server.fail("unique-1.0", Fault::Corrupt, 1);
    world.refused("create x lab::unique --template torch112", 1, "hash-mismatch");
    assert!(environments(&world).is_empty());
    world.server.fail("unique-1.0", Fault::Cut, 2);
    world.cuenv("create x lab::unique --template torch112 --no-check").exits(0);
    assert_eq!(resumed_downloads(&world), 2);
}

#[test]
fn ctrl_c_leaves_nothing_and_the_next_run_continues() {
    let world = World::new();
    publish_unique(&world, 200_000);
    world.server.fail("unique-1.0", Fault::Stall, 1);
    let mut command = world.command(CUENV, "create x lab::unique --template torch112");
    // SAFETY: `signal` is safe after a fork. Tests that run in the background inherit an ignored Ctrl-C.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL)))
    };
    let mut child = command.spawn().unwrap();
    while !world.server.requests().iter().any(|request| request.starts_with("GET /lab/linux-64/unique")) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    std::thread::sleep(Duration::from_secs(1));
    send_signal(&child, libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(environments(&world).is_empty());
    world.cuenv("create x lab::unique --template torch112 --no-check").exits(0);
    assert!(resumed_downloads(&world) > 0);
}

#[test]
fn too_little_disk_is_refused_before_or_during_the_install() {
    let world = World::with_torch();
    let huge = serde_json::json!({"name": "huge", "version": "1", "build": "0", "build_number": 0, "depends": [], "size": 1u64 << 55, "sha256": "ab".repeat(32)});
    packages::add_record(&world.path("served/lab/linux-64"), "huge-1-0.tar.bz2", huge);
    contains(
        world.refused("create x lab::huge --template torch112", 1, "disk-full"),
        &["of disk is needed", "CUENV_HOME"],
    );
    assert!(!world.server.requests().iter().any(|request| request.contains("huge-1-0")));
    // A limit on file size fails writes as a quota does.
    let limited =
        world.exec("sh", "-c 'trap \"\" XFSZ; ulimit -f 4000; cuenv create x --template torch112 --json'").exits(1);
    contains(limited.stdout, &["disk-full"]);
    assert_eq!(environments(&world).len(), 1);
}

#[test]
fn the_executable_stack_is_cleared_once_for_all_environments() {
    let world = World::with_torch();
    let library = world.site("t").join("torch/lib/libtorch_cuda.so");
    assert!(!cuenv::util::binary::inspect::read(&library).unwrap().has_executable_stack);
    assert!(cuenv::util::os::stored(&library).unwrap().links > 1);
    // Reading the requests empties their log.
    world.server.requests();
    // The cleared flag is not taken for damage.
    assert_eq!(world.json("repair t --no-check", 0)["restored"], serde_json::json!([]));
    assert!(!world.server.requests().iter().any(|request| request.contains("pytorch-1.12.1")));
}

#[test]
fn remove_deletes_only_what_cuenv_made() {
    let world = World::with_torch();
    let outside = write(world.path("data/set.csv"), "1");
    let inside = write(world.prefix("t").join("results/run.txt"), "2");
    cuenv::util::os::symlink(outside.parent().unwrap(), &world.prefix("t").join("lib/data")).unwrap();
    let foreign = write(world.path("home/envs/theirs/file"), "3");
    world.refused("remove theirs", 2, "unknown-environment");
    world.refused("create theirs --template torch112", 2, "name-taken");
    assert_eq!(world.json("remove t", 0)["kept"].as_array().unwrap().len(), 1);
    for kept in [&outside, &foreign, &inside] {
        assert!(kept.exists(), "{}", kept.display());
    }
    assert!(!inside.parent().unwrap().with_file_name("lib").exists());
    world.refused("info t", 2, "unknown-environment");
}

#[test]
fn a_users_template_works_from_a_home_with_a_space() {
    let world = World::new();
    let user = world.with("CUENV_HOME", world.path("my höme"));
    write(
        world.path("user/.config/cuenv/templates/lab.yaml"),
        user.cuenv("templates torch112 --yaml").stdout.replace("name: torch-1.12-cu113", "name: lab"),
    );
    is_healthy(&user.json("create lab --pip gamma", 0));
    contains(user.cuenv("run -n lab -- gamma").exits(0).stdout, &["my höme"]);
    user.cuenv("run -n lab -- pip --version").exits(0);
}

#[test]
fn a_newer_stored_format_is_refused_by_name() {
    let world = World::with_torch();
    write(world.prefix("t").with_file_name("history/1/generation.json"), r#"{"format": 2}"#);
    contains(world.refused("info t", 2, "newer-format"), &["generation.json", "format version 2"]);
}
