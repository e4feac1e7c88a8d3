//! `-v` and `-vv`.

use std::io::{BufRead, BufReader};

use crate::{
    packages,
    support::{read, sandbox::*, server::Fault, write},
    world::World,
};

/// A project with a local package whose build runs this Python code.
fn project_that_builds(world: &World, setup: &str) {
    for (path, contents) in packages::source_tree("mine", setup) {
        world.write(&format!("lib/{path}"), contents);
    }
    world.write("cuenv.yaml", "dependencies: [python=3.7, {pip: [./lib]}]\n");
}

#[test]
fn one_v_shows_routes_solves_and_probes_and_two_show_requests() {
    let log_of = |flag: &str| {
        let user = World::new();
        let without_channel = user.with("CONDA_DENYLIST_CHANNELS", "pytorch");
        let ran = without_channel.cuenv(&format!("{flag} --json create t --template torch112")).exits(0);
        is_healthy(&serde_json::from_str(&ran.stdout).unwrap());
        ran.stderr
    };
    let steps = [
        "the channels route is passed over",
        "the wheels route gives",
        "solving with conda for linux-64: ",
        "solving with uv for Python 3.7",
        "uv | Resolved",
        "probing torch",
        "probed the driver in",
    ];
    let request = "/conda-forge/linux-64/repodata.json: 200 OK";

    let plain = log_of("");
    assert!(steps.iter().all(|step| !plain.contains(step)), "{plain}");
    let verbose = log_of("-v");
    contains(&verbose, &steps);
    assert!(!verbose.contains(request), "{verbose}");
    let very_verbose = log_of("-vv");
    contains(&very_verbose, &steps);
    contains(&very_verbose, &[request]);
}

#[test]
fn a_builds_output_is_shown_while_it_runs() {
    let world = World::new();
    let answer = world.path("answer");
    // The build ends well only if its first line is seen before it ends.
    let setup = format!(
        "import time\nprint('compiling kernel.cu')\n\
         assert any(os.path.exists('{}') or time.sleep(0.1) for _ in range(600)), 'nobody saw it'",
        answer.display()
    );
    project_that_builds(&world, &setup);
    let mut child = world.cuenv_command("-v sync --no-check").spawn().unwrap();
    let mut log = String::new();
    for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if line.ends_with("compiling kernel.cu") {
            write(&answer, "");
        }
        log += &format!("{line}\n");
    }
    assert!(child.wait().unwrap().success(), "{log}");
}

#[test]
fn a_failed_build_gives_the_same_error_with_and_without_the_log() {
    let world = World::new();
    project_that_builds(&world, "raise SystemExit('kernel.cu:3: error: no good')");
    let quiet = world.refused("sync", 1, "build-failed");
    contains(&quiet, &["kernel.cu:3: error: no good"]);
    assert_eq!(world.refused("-v sync", 1, "build-failed"), quiet);
}

#[test]
fn no_secret_reaches_the_log() {
    // "me:s3cret-pw" in Base64.
    const BASIC: &str = "bWU6czNjcmV0LXB3";
    let world = World::lab();
    let host = world.server.url.replace("http://", "");
    packages::wheel(&world.path("served/private"), "secretive 1.0", &[], packages::module("secretive", "1.0"));
    packages::conda(&world.path("served/team/linux-64"), "ours 1.0 0", &[], packages::files([("share/ours", "")]));
    world.server.fail("/private/", Fault::Require(BASIC), usize::MAX);
    world.server.fail("/team/", Fault::Require(BASIC), usize::MAX);
    world.server.fail("/lab/", Fault::Require("s3cret-token"), usize::MAX);
    project_that_builds(&world, "print('the build sees', dict(os.environ))");
    let manifest = format!(
        "channels: [conda-forge, 'http://{host}/t/${{LAB_TOKEN}}/lab', 'http://me:s3cret-pw@{host}/team']\n\
         dependencies: [python=3.7, p0, ours, {{pip: [secretive, ./lib]}}]\n"
    );
    world.write("cuenv.yaml", manifest);

    let user = world
        .with("LAB_TOKEN", "s3cret-token")
        .with("PIP_EXTRA_INDEX_URL", format!("http://me:s3cret-pw@{host}/private"))
        .with("HF_TOKEN", "hf_s3cretabcdefghijklmnop");
    let log = user.cuenv("-vv sync").exits(0).stderr;
    contains(&log, &["/lab/linux-64/p0-", "/team/linux-64/ours-", "/private/secretive/", "the build sees"]);
    for text in [log, read(world.directory.join("cuenv.lock"))] {
        let leaks: Vec<_> = text.lines().filter(|line| line.contains("s3cret") || line.contains(BASIC)).collect();
        assert_eq!(leaks, [""; 0]);
    }
}

#[test]
fn nor_does_a_token_that_condarc_names() {
    let world = World::lab();
    write(world.path("user/.condarc"), format!("custom_channels:\n  lab: {}/${{REPO_TOKEN}}\n", world.server.url));
    world.write("cuenv.yaml", "channels: [lab]\ndependencies: [p0]\n");
    let log = world.with("REPO_TOKEN", "s3cret-token").cuenv("-vv lock").stderr;
    assert!(log.contains("/***/lab/") && !log.contains("s3cret"), "{log}");
}
