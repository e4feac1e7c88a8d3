//! Work that is not done twice: compiling bytecode, solving conda's half, and running activation scripts.

use std::os::unix::fs::MetadataExt;

use cuenv::util::files::entries;

use crate::{
    packages::{conda, files, module, wheel},
    support::{sandbox::*, write},
    world::World,
};

const COMPILED: &str = "gamma/__pycache__/__init__.cpython-37.pyc";

#[test]
fn bytecode_is_handed_on_and_names_the_new_generation() {
    for mode in ["hardlink", "copy"] {
        let world = World::new();
        let user = world.with("CUENV_LINK_MODE", mode);
        world.write("cuenv.yaml", "dependencies: [python=3.7, pip: [gamma]]\n");
        let source_of_code = || user.python("", "import gamma.cli; print(gamma.cli.main.__code__.co_filename)");
        source_of_code();
        let compiled = world.site(".").join(COMPILED).metadata().unwrap().ino();
        user.cuenv("add --pip packaging --no-check").exits(0);
        assert_eq!(source_of_code(), world.site(".").join("gamma/cli.py").display().to_string());
        // Python would have replaced one that it did not accept.
        assert_eq!(world.site(".").join(COMPILED).metadata().unwrap().ino(), compiled, "{mode}");
    }
}

#[test]
fn the_bytecode_of_another_release_and_of_a_repair_stays_behind() {
    let world = World::with_python(&["gamma==1.0.0"]);
    world.python("", "import gamma");
    world.cuenv("add --pip gamma==1.0.7 --no-check").exits(0);
    assert!(!world.site(".").join(COMPILED).exists());
    world.python("", "import gamma");
    world.cuenv("repair --no-check").exits(0);
    assert!(!world.site(".").join(COMPILED).exists());
}

#[test]
fn a_pip_package_is_added_with_no_channel_unless_it_moves_one_of_condas() {
    let world = World::new();
    world.write("cuenv.yaml", "template: torch-1.11-cu113\nroute: conda-forge\ndependencies: [beta]\n");
    let before = world.json("lock", 0)["platforms"]["linux-64"].take();
    let log_of = |line: &str| world.cuenv(&format!("-v {line} --no-check")).exits(0).stderr;
    let log = log_of("add --pip gamma");
    assert!(
        log.contains("locked conda packages still suit")
            && !log.contains("solving with conda for linux-64: conda-forge"),
        "{log}"
    );
    assert_eq!(world.json("lock", 0)["platforms"]["linux-64"]["notes"], before["notes"]);

    wheel(&world.path("served/simple"), "numpy 1.20.3", &[], module("numpy", "1.20.3"));
    log_of("add --pip numpy==1.20.3");
    contains(log_of("drop --pip numpy"), &["solving with conda"]);
    world.python("", "import numpy");
}

/// An environment whose one package has this activation script.
fn activated_by(script: &str) -> World {
    let world = World::lab();
    conda(&world.path("served/lab/linux-64"), "act 1.0 0", &[], files([("etc/conda/activate.d/a.sh", script)]));
    world.write("cuenv.yaml", crate::lab::spec("act"));
    world.cuenv("sync --no-check").exits(0);
    world
}

fn value_of_a(user: &Sandbox) -> String {
    user.cuenv("run -- printenv A").exits(0).stdout.trim().into()
}

fn kept_results(world: &World) -> usize {
    entries(&world.prefix(".").with_file_name("history").join("1/activations")).unwrap().len()
}

#[test]
fn a_scripts_result_is_kept_for_each_value_of_what_it_reads() {
    let world = activated_by("if [ -n \"${B:-}\" ]; then export A=\"with $B\"; else export A=without; fi\n");
    for _ in 0..2 {
        assert_eq!([value_of_a(&world), value_of_a(&world.with("B", "/b"))], ["without", "with /b"]);
        assert_eq!(value_of_a(&world.with("UNRELATED", "1")), "without");
    }
    assert_eq!(value_of_a(&world.with("B", "s3cret")), "with s3cret");
    assert_eq!(kept_results(&world), 2);

    write(world.prefix(".").join("etc/conda/activate.d/mine.sh"), "export A=my-key\n");
    assert_eq!((value_of_a(&world).as_str(), kept_results(&world)), ("my-key", 2));
}

#[test]
fn a_script_that_looks_at_the_disk_runs_each_time() {
    for script in ["A=0; if [ -e marker ]; then A=1; fi; export A", "A=0; if ls marker; then A=1; fi; export A"] {
        let world = activated_by(script);
        assert_eq!(value_of_a(&world), "0");
        world.write("marker", "");
        assert_eq!((value_of_a(&world).as_str(), kept_results(&world)), ("1", 0));
    }
}
