//! The `packages` rung: each failure is blamed on the right package, and its fix works when it is run.

use serde_json::Value;

use crate::{
    packages::{Files, conda, files, module, wheel},
    support::{native, sandbox::*, write},
    world::World,
};

/// `release` is as for `wheel`. The package's one module runs `code`.
fn publish(world: &World, release: &str, requires: &[&str], code: &str) {
    let name = release.split(' ').next().unwrap().replace('-', "_");
    wheel(&world.path("served/simple"), release, requires, files([(&format!("{name}/__init__.py"), code)]));
}

fn failing_project(world: &World, pip: &str) -> Value {
    world.write("cuenv.yaml", format!("dependencies: [python=3.7, pip: [{pip}]]\n"));
    let report = world.json("sync", 3);
    assert_eq!(rung(&report, "packages")["status"], "fail");
    report
}

#[track_caller]
fn run_fix(world: &World, finding: &Value) -> Value {
    let fix = text(&finding["fix"]).split("  #").next().unwrap();
    let report = world.json(fix.strip_prefix("cuenv ").unwrap_or_else(|| panic!("{finding:#}")), 0);
    assert_eq!(rung(&report, "packages")["status"], "pass");
    report
}

fn library(soname: &str, folder: &str) -> Files {
    let scratch = tempfile::tempdir().unwrap();
    native::library(&scratch.path().join(soname), "", &[]);
    [(format!("{folder}/{soname}"), std::fs::read(scratch.path().join(soname)).unwrap())].into()
}

#[test]
fn a_crash_or_a_hang_is_one_packages_alone() {
    let world = World::new();
    publish(&world, "crashes 1.0", &[], "import os; os.abort()");
    publish(&world, "hangs 1.0", &[], "import time; time.sleep(600)");
    publish(&world, "meddles 1.0", &[], "import sys; assert not sys.argv[1:]; open('litter', 'w').close()");
    world.sync_python(&["crashes", "hangs", "meddles"]);
    let report = world.with("CUENV_CHECK_TIMEOUT", "10").json("check", 3);
    contains(
        report["findings"].to_string(),
        &["crashes 1.0 does not work", "SIGABRT", "`import hangs` did not finish"],
    );
    assert_eq!(named(&report["packages"], "meddles")["imports"], true);
    assert!(!world.directory.join("litter").exists());
}

#[test]
fn a_dependency_goes_back_to_the_day_of_its_user() {
    let world = World::new();
    publish(&world, "hub 1.0 py3-none-any 2020-01-01", &[], "def fetch(): pass");
    publish(&world, "hub 1.1 py3-none-any 2020-05-01", &[], "def fetch(): pass");
    publish(&world, "hub 2.0 py3-none-any 2023-01-01", &[], "");
    publish(&world, "models 1.0 py3-none-any 2020-06-01", &["hub"], "from hub import fetch");
    publish(&world, "paper 1.0 py3-none-any 2024-01-01", &["models"], "import models");
    let report = failing_project(&world, "paper");
    let finding = first(&report, "package-broken");
    contains(finding.to_string(), &["paper 1.0 does not work", "hub 2.0 does not suit models 1.0", "'hub<=1.1'"]);
    contains(text(&first(&world.json("--offline check", 3), "package-broken")["fix"]), &["# take the release of hub"]);
    run_fix(&world, finding);
}

#[test]
fn a_bound_whose_releases_have_no_wheel_for_this_python_asks_for_an_older_one() {
    let world = World::new();
    world.publish("pyarrow 20.0.0 cp36-cp36m-linux_x86_64", &[]);
    world.publish("pyarrow 21.0.0", &[]);
    publish(&world, "datasets 2.10.0", &["pyarrow"], "import pyarrow; pyarrow.PyExtensionType");
    let report = failing_project(&world, "datasets");
    contains(text(&first(&report, "package-broken")["fix"]), &["cuenv add 'python<3.7'", "pyarrow<21"]);
}

#[test]
fn an_editable_is_imported_whatever_its_package_is_called_and_fails_once_its_tree_is_gone() {
    let world = World::new();
    world.write_tree("mine", "");
    world.sync_python(&["-e ./mine"]);
    let line = format!("doctor --prefix '{}'", text(&world.json("info", 0)["prefix"]));
    std::fs::remove_file(world.directory.join("mine/mine.py")).unwrap();
    world.write("mine/core/__init__.py", "from os import DISPLAY");
    contains(first(&world.json(&line, 3), "package-broken").to_string(), &["DISPLAY"]);
    std::fs::remove_dir_all(world.directory.join("mine")).unwrap();
    first(&world.json(&line, 3), "package-broken");
}

#[test]
fn a_module_is_added_only_where_its_package_is_known() {
    let world = World::new();
    publish(&world, "forgetful 1.0", &[], "import packaging");
    run_fix(&world, first(&failing_project(&world, "forgetful"), "package-broken"));

    publish(&world, "obscure 1.0", &[], "import gamma");
    let report = world.json("add --pip obscure", 3);
    assert_eq!(report["switched"], false);
    assert_eq!(first(&report, "package-broken")["fix"], "# add the package that provides gamma");
}

#[test]
fn a_missing_system_library_comes_from_conda_forge() {
    let world = World::new();
    let code = "import os, sys\nif not os.path.exists(sys.prefix + '/lib/libEGL.so.1'):\n    \
        raise ImportError('libEGL.so.1: cannot open shared object file: No such file or directory')";
    publish(&world, "renders 1.0", &[], code);
    conda(&world.path("served/lab/linux-64"), "libegl 1.7 0", &[], library("libEGL.so.1", "lib"));
    world.write("cuenv.yaml", "channels: [lab]\ndependencies: [python=3.7, pip: [renders]]\n");
    run_fix(&world, first(&world.json("sync", 3), "system-library-missing"));
}

#[test]
fn a_package_that_needs_the_driver_is_not_checked_without_a_gpu() {
    let world = World::new();
    publish(&world, "linked 1.0", &[], "raise ImportError('libcuda.so.1: cannot open shared object file')");
    world.sync_python(&["linked"]);
    assert_eq!(rung(&world.json("check", 0), "packages")["status"], "not-checked");
    assert_eq!(rung(&world.with("SIM_GPUS", "T4:75").json("check", 3), "packages")["status"], "fail");
}

#[test]
fn a_known_breakage_is_avoided_and_noted_unless_the_user_pins_it() {
    let world = World::new();
    world.publish("datasets 2.10.0", &["pyarrow"]);
    world.publish("pyarrow 20.0.0", &[]);
    world.publish("pyarrow 21.0.0", &[]);
    for more in ["", ", gamma"] {
        let locked = world.lock(&format!("dependencies: [python=3.7, pip: [datasets{more}]]"));
        assert_eq!(versions(&locked, &["pyarrow"]), "20.0.0");
        contains(world.read("cuenv.lock"), &["breakage-avoided", "pyarrow<21"]);
    }
    for asked in ["pyarrow==21.0.0", "pyarrow>=21"] {
        let locked = world.lock_anew(&format!("dependencies: [python=3.7, pip: [datasets, '{asked}']]"));
        assert_eq!(versions(&locked, &["pyarrow"]), "21.0.0");
    }
}

#[test]
fn another_tools_environment_has_what_its_user_installed_imported() {
    let world = World::with_python(&[]);
    let venv = world.path("venv");
    let python = text(&world.json("info", 0)["prefix"]).to_string() + "/bin/python";
    world.exec(python, &format!("-m venv '{}'", venv.display())).exits(0);
    publish(&world, "unused 1.0", &[], "raise ImportError('never imported by its user')");
    publish(&world, "wanted 1.0", &["unused"], "");
    world.exec(venv.join("bin/pip"), "install wanted").exits(0);
    let line = format!("doctor --prefix '{}'", venv.display());
    assert_eq!(named(&world.json(&line, 0)["packages"], "wanted")["imports"], true);
    write(venv.join(crate::world::SITE).join("wanted/__init__.py"), "1 / 0");
    first(&world.json(&line, 3), "package-broken");
}

fn publish_speech(world: &World) {
    let index = world.path("served/simple");
    let code =
        "import ctypes\n__version__ = '2'\ndef get_cuda_device_count(): return ctypes.CDLL('libcublas.so.12') and 1";
    publish(world, "ctranslate2 4.4.0", &[], code);
    wheel(&index, "nvidia-cublas-cu12 12.4.5", &[], library("libcublas.so.12", "nvidia/cublas/lib"));
    wheel(&index, "nvidia-cudnn-cu12 9.1.0", &[], library("libcudnn.so.9", "nvidia/cudnn/lib"));
}

#[test]
fn another_cuda_and_cudnn_are_served_beside_the_first_and_found_by_name() {
    let world = World::new();
    publish_speech(&world);
    let parts = ["libcudnn_ops_infer.so.8", "libcudnn_cnn_infer.so.8"].iter().flat_map(|name| library(name, "lib"));
    conda(&world.path("served/lab/linux-64"), "cudnn 8.9.7 0", &[], parts.collect());
    world.write(
        "cuenv.yaml",
        "template: torch112\nchannels: [lab]\ndependencies: [pip: [ctranslate2, nvidia-cudnn-cu12==9.1.0]]\n",
    );
    let report = world.with("SIM_GPUS", "T4:75").json("sync", 0);
    assert_eq!(named(&report["packages"], "ctranslate2")["runs_on_gpu"], true);
    contains(report["findings"].to_string(), &["cuda-libraries-added", "nvidia-cublas-cu12, cudnn"]);
    contains(world.cuenv("which").exits(0).stdout, &["ctranslate2 4.4.0", "nvidia/cublas/lib/libcublas.so.12"]);
    world.python("", "import ctypes; ctypes.CDLL('libcudnn_ops_infer.so.8')");
}

#[test]
fn one_that_cannot_be_served_is_named_with_the_release_that_matches() {
    let world = World::new();
    publish_speech(&world);
    let report = world.json("create t --template torch112 --pip ctranslate2==4.4.0", 3);
    contains(
        first(&report, "package-cuda-missing").to_string(),
        &["libcudnn_ops_infer.so.8", "'ctranslate2>=2.17,<4'"],
    );
}

#[test]
fn an_open_version_takes_the_release_for_the_environments_cuda() {
    let world = World::new();
    publish_speech(&world);
    wheel(&world.path("served/simple"), "ctranslate2 2.24.0", &[], module("ctranslate2", "2.24.0"));
    let locked = world.lock("template: torch112\ndependencies: [pip: [ctranslate2]]");
    assert_eq!(versions(&locked, &["ctranslate2"]), "2.24.0");
}
