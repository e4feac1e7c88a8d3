//! `run`: isolation, statuses and signals.

use std::io::BufRead;

use crate::{
    packages,
    support::{native, sandbox::*, write},
    world::World,
};

#[test]
fn a_foreign_cudnn_loses_while_its_neighbours_are_still_found() {
    let world = World::with_torch();
    let toolkit = world.path("toolkit/lib64");
    native::cuda_library(&toolkit, "cudnn", [8, 0, 5]);
    native::library(&world.path("toolkit/plugins/libplugin.so"), "", &[]);
    native::library(
        &toolkit.join("libmpi.so.40"),
        "int answer(void) { return 42; }",
        &["-L../plugins", "-lplugin", "-Wl,-rpath,$ORIGIN/../plugins"],
    );
    let user = world.searching(&toolkit);
    let code = "import ctypes, torch; print(torch.backends.cudnn.version(), ctypes.CDLL('libmpi.so.40').answer())";
    assert_eq!(user.python("-n t", code), "8302 42");
    assert_eq!(user.with("CUENV_ISOLATE", "0").python("-n t", code), "8005 42");
    let launcher = world.json("info t", 0)["python"].as_str().unwrap().to_string();
    assert_eq!(user.exec(launcher, &format!("-c \"{code}\"")).exits(0).stdout, "8302 42\n");
    is_healthy(&user.json("check t", 0));
}

#[test]
fn the_users_site_packages_never_shadow_but_pythonpath_is_theirs() {
    let world = World::with_torch();
    let site = world.path("user/.local/lib/python3.7/site-packages");
    for (path, contents) in packages::module("torch", "0.0") {
        write(site.join(path), contents);
    }
    let code = "import torch; print(torch.__version__)";
    assert_eq!(world.python("-n t", code), "1.12.1");
    assert_eq!(world.exec(world.prefix("t").join("bin/python"), &format!("-c '{code}'")).stdout, "1.12.1\n");
    assert_eq!(world.with("PYTHONPATH", &site).python("-n t", code), "0.0");
    first(&world.with("PYTHONPATH", &site).json("check t", 3), "foreign-torch");
    assert_eq!(
        first(&world.with("CUENV_ISOLATE", "0").json("doctor t", 3), "foreign-torch")["fix"],
        "export PYTHONNOUSERSITE=1"
    );
}

#[test]
fn statuses_are_the_commands_or_say_whose_failure_it_is() {
    let world = World::with_torch();
    world.write("plain.txt", "");
    for (line, status) in [
        ("-n t -- sh -c 'exit 7'", 7),
        ("-n t python -c pass", 0),
        ("-n t -- nosuch", 127),
        ("-n t -- ./plain.txt", 126),
        ("-n nosuch -- true", 125),
        ("-- true", 125),
    ] {
        world.cuenv(&format!("run {line}")).exits(status);
    }
    assert_eq!(world.feeding("echo $CUENV_ENV").with("SHELL", "/bin/sh").cuenv("shell t").exits(0).stdout, "t\n");
}

#[test]
fn several_environments_run_in_turn_and_end_with_a_table() {
    let world = World::with_torch();
    world.cuenv("create old --template torch-1.11-cu113 --no-check").exits(0);
    let ran = world.cuenv("run -n t -n old -- python -c 'import torch; print(torch.__version__); exit(4 * (torch.version.cuda == \"11.3\"))'").exits(4);
    assert_eq!(ran.stdout, "1.12.1\n1.11.0.post202\n");
    contains(
        ran.stderr.split_whitespace().collect::<Vec<_>>().join(" "),
        &["ENVIRONMENT STATUS TIME t exit 4", "old ok"],
    );

    let mut child = world
        .command(CUENV, "run -n t -n old -- sh -c 'trap \"exit 9\" TERM; echo ready; while :; do sleep 0.1; done'")
        .spawn()
        .unwrap();
    std::io::BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    send_signal(&child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(9));
}

#[test]
fn gpu_stats_say_whether_the_command_used_a_gpu() {
    let world = World::with_torch();
    let user = world.with("SIM_GPUS", "A100:80,T4:75").with("SIM_CLIENT", world.path("client"));
    let report = user.json("run -n t --gpu-stats -- sh -c 'echo $$ > $SIM_CLIENT; sleep 2; rm $SIM_CLIENT'", 0);
    let gpus = &report["runs"][0]["gpus"];
    assert_eq!(
        serde_json::json!([gpus[0]["used"], gpus[0]["peak_bytes"], gpus[0]["peak_busy_percent"], gpus[1]["used"]]),
        serde_json::json!([true, 750_000_000, 80, false])
    );
    contains(user.cuenv("run -n t --gpu-stats -- sleep 1").exits(0).stderr, &["(A100): not used"]);
    contains(world.cuenv("run -n t --gpu-stats -- false").exits(1).stderr, &["not checked"]);
}
