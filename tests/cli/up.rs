//! `up`: a repository is read, installed and mended until its code starts, or the user is told why not.

use serde_json::Value;

use crate::{
    packages::{files, wheel},
    support::sandbox::*,
    world::World,
};

/// A repository of these files. Python 3.7 is the only one here that runs.
fn repository(contents: &[(&str, &str)]) -> World {
    let world = World::new();
    world.write(".python-version", "3.7\n");
    for (file, text) in contents {
        world.write(file, text);
    }
    world
}

/// `release` is as for `wheel`.
pub fn publish(world: &World, release: &str, module: &str, code: &str) {
    wheel(&world.path("served/simple"), release, &[], files([(&format!("{module}/__init__.py"), code)]));
}

fn commit(world: &World, day: &str) {
    let when = format!("{day}T12:00:00");
    let git = world.with("GIT_COMMITTER_DATE", &when).with("GIT_AUTHOR_DATE", &when);
    git.exec("sh", "-c 'git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm change'").exits(0);
}

fn plan(world: &World) -> Value {
    world.json("up --dry-run", 0)
}

#[test]
fn imports_and_a_readme_are_enough() {
    let world = repository(&[
        ("README.md", "Tested with PyTorch 1.13.1.\n\n    python train.py --lr 1\n"),
        (
            "train.py",
            "import torch\nfrom lib import net\nopen('ran', 'w')\ntry:\n    import apex\nexcept ImportError:\n    pass\n",
        ),
        ("lib/net.py", "import yaml\nopen('ran', 'w')\n"),
        ("unused.py", "import absent\n"),
    ]);
    publish(&world, "pyyaml 5.0", "yaml", "");
    let report = world.json("up", 0);
    assert_eq!(rung(&report, "project")["status"], "pass");
    contains(
        world.read("cuenv.yaml"),
        &["torch-1.13-cu117  # README.md:1 names torch 1.13.1", "- pyyaml  # lib/net.py:1", "entry: [train.py]"],
    );
    assert!(!world.directory.join("ran").exists());
    world.cuenv("lock --check").exits(0);

    let written = world.read("cuenv.yaml");
    let again = world.json("up", 0);
    assert_eq!(again["switched"], false);
    assert_eq!(rung(&again, "project")["status"], "pass");
    assert_eq!(world.read("cuenv.yaml"), written);
    world.write("lib/net.py", "from yaml import gone\n");
    contains(first(&world.json("check", 3), "name-missing").to_string(), &["lib/net.py:1 uses yaml.gone"]);
}

#[test]
fn a_module_is_never_guessed_from_its_name() {
    let world = repository(&[("main.py", "import packaging\nimport helperlib\n")]);
    publish(&world, "helperlib 1.0", "helperlib", "");
    contains(plan(&world)["needs"].to_string(), &["main.py:2 imports helperlib"]);
    let report = world.json("up", 3);
    contains(first(&report, "module-missing").to_string(), &["main.py:2", "on a guess"]);
    assert!(!world.server.requests().iter().any(|request| request.contains("helperlib")));
    // The best result is kept.
    world.cuenv("run -- python -c 'import packaging'").exits(0);
}

#[test]
fn the_day_is_the_codes_and_not_the_readmes() {
    let world = repository(&[("requirements.txt", "gamma\n"), ("main.py", "import gamma\nprint(1)\nprint(2)\n")]);
    commit(&world, "2020-07-01");
    world.write("README.md", "See our paper, arXiv:2003.01234.\n");
    commit(&world, "2024-01-01");
    let whole = plan(&world);
    assert_eq!(whole["as_of"], "2020-07-01");
    assert_eq!(named(&whole["packages"], "gamma")["version"], "1.0.7");

    let clone = format!("clone -q --depth 1 file://{} ../shallow", world.directory.display());
    world.exec("git", &clone).exits(0);
    assert_eq!(world.json("up --dry-run ../shallow", 0)["as_of"], "2020-12-31");
    world.exec("rm", "-rf .git").exits(0);
    assert_eq!(plan(&world)["as_of"], "2020-12-31");
}

#[test]
fn a_name_that_is_gone_takes_an_older_release() {
    let world = repository(&[("requirements.txt", "hub\n"), ("main.py", "import hub\ndef main():\n    hub.fetch()\n")]);
    publish(&world, "hub 1.0 py3-none-any 2020-01-01", "hub", "def fetch(): pass");
    publish(&world, "hub 2.0 py3-none-any 2021-01-01", "hub", "");
    assert_eq!(world.json("up", 0)["rounds"], 2);
    contains(world.read("cuenv.yaml"), &["hub==1.0  # main.py:3 uses hub.fetch"]);
    assert_eq!(world.json("history", 0)["generations"].as_array().unwrap().len(), 1);
}

#[test]
fn what_no_release_mends_is_left_with_its_line() {
    let world = repository(&[("requirements.txt", "hub\n"), ("main.py", "\nfrom hub import never\n")]);
    publish(&world, "hub 1.0 py3-none-any 2020-01-01", "hub", "");
    publish(&world, "hub 2.0 py3-none-any 2021-01-01", "hub", "");
    let report = world.json("up", 3);
    contains(first(&report, "name-missing").to_string(), &["main.py:2", "hub 2.0"]);
    assert_eq!(report["gave_up"], "no fix is left to try");
    contains(world.read("cuenv.yaml"), &["- hub  # requirements.txt:1"]);
}

#[test]
fn the_users_command_is_mended_too() {
    let world = repository(&[("main.py", "import importlib\nimportlib.import_module('ya' + 'ml')\n")]);
    publish(&world, "pyyaml 5.0", "yaml", "");
    contains(
        text(&rung(&world.json("up --try 'python main.py'", 0), "project")["detail"]),
        &["`python main.py` succeeded"],
    );
    contains(world.read("cuenv.yaml"), &["- pyyaml"]);
    contains(
        first(&world.json("up --try 'echo broken; exit 4'", 3), "command-failed").to_string(),
        &["status 4", "broken"],
    );
}

#[test]
fn a_repository_that_cannot_be_reached_gives_way_only_to_its_own_release() {
    let requirements = "git+https://github.com/cocodataset/cocoapi.git#subdirectory=PythonAPI\n\
        gamma @ git+https://github.com/someone/gamma.git\n";
    let world = repository(&[("requirements.txt", requirements), ("main.py", "import pycocotools\n")]);
    publish(&world, "pycocotools 2.0", "pycocotools", "");
    let report = world.with("CUENV_EXTRA_HOSTS", "127.0.0.1").json("up", 0);
    contains(first(&report, "requirement-left-out").to_string(), &["someone/gamma"]);
    assert!(!world.read("cuenv.lock").contains("gamma"));
}

#[test]
fn its_own_package_is_built_but_never_in_a_dry_run() {
    let world = repository(&[("README.md", "    pip install packaging; touch pwned\n    python tools/train.py\n")]);
    for (file, contents) in crate::packages::source_tree("paper", "open('built', 'w')") {
        world.write(&file, contents);
    }
    world.write("tools/train.py", "import paper\n");
    contains(text(&plan(&world)["manifest"]), &["- -e .", "- packaging  # README.md:1"]);
    for file in ["built", "cuenv.yaml", "cuenv.lock"] {
        assert!(!world.directory.join(file).exists(), "{file}");
    }
    world.cuenv("up").exits(0);
    world.cuenv("run -- python tools/train.py").exits(0);
    assert!(world.directory.join("built").exists() && !world.directory.join("pwned").exists());
}

#[test]
fn a_folder_that_scripts_import_from_goes_on_the_path() {
    let world = repository(&[("scripts/train.py", "from lib.net import X\n"), ("lib/net.py", "X = 1\n")]);
    world.cuenv("up").exits(0);
    contains(world.read("cuenv.yaml"), &["paths: {PYTHONPATH: [.]}"]);
    world.at("scripts").cuenv("run -- python train.py").exits(0);
}

#[test]
fn a_missing_submodule_is_named_with_its_command() {
    let modules = "[submodule \"vendor\"]\n\tpath = third party\n\turl = ../vendor.git\n";
    let world = repository(&[(".gitmodules", modules), ("main.py", "import vendored\n")]);
    contains(plan(&world)["needs"].to_string(), &["git clone --recursive -- ../vendor.git 'third party'"]);
    let link = format!("update-index --add --cacheinfo '160000,{},third party'", "1".repeat(40));
    world.exec("git", "init -q").exits(0);
    world.exec("git", &link).exits(0);
    let command = "git submodule update --init --recursive -- 'third party'";
    contains(plan(&world)["needs"].to_string(), &[command]);
    contains(text(&first(&world.json("up", 3), "submodule-missing")["fix"]), &[command]);
}

#[test]
fn bad_input_gets_a_clear_result() {
    let world = World::new();
    world.refused("up", 2, "no-python-project");
    world.refused("up absent", 2, "invalid-argument");

    let world = repository(&[
        ("main.py", "import old, broken, looped.looped.looped.more\n"),
        ("old.py", "print 'hello'\n"),
        ("broken.py", "\ndef f(:\n"),
        ("more.py", "import looped.more\n"),
        ("requirements.txt", "gamma==1.0.0\nthis is no requirement\nargparse\n"),
        ("setup.cfg", "[options]\ninstall_requires = gamma==2.0.0\n"),
    ]);
    std::os::unix::fs::symlink(".", world.directory.join("looped")).unwrap();
    world.refused("up --entry absent.py", 2, "invalid-argument");
    let report = world.json("up", 3);
    contains(report["findings"].to_string(), &["old.py:1 is Python 2", "broken.py:2 is not valid"]);
    contains(
        report["repairs"].to_string(),
        &["kept gamma==1.0.0", "contradicts", "requirements.txt:2", "a part of Python"],
    );
}

#[test]
fn too_many_files_are_refused() {
    let world = World::new();
    for number in 0..=20_000 {
        std::fs::write(world.directory.join(format!("{number}.py")), "").unwrap();
    }
    world.refused("up", 2, "repository-too-large");
}

#[test]
fn the_machine_chooses_the_cuda_and_only_then_the_release() {
    let world = repository(&[("requirements.txt", "torch==1.12.1\n"), ("main.py", "import torch\n")]);
    let template = |world: &Sandbox, gpu: &str| world.json(&format!("up --dry-run --gpu {gpu}"), 0)["template"].clone();
    assert_eq!(template(&world, "v100"), "torch-1.12-cu102");
    assert_eq!(template(&world, "a100"), "torch-1.12-cu113");

    world.write("requirements.txt", "torch==1.9.0\n");
    let moved = world.cuenv("up --dry-run --gpu a100").exits(0);
    contains(moved.stderr, &["written for torch 1.9.0, and gets torch 1.11.0"]);
}

#[test]
fn a_project_moves_with_its_users_edits() {
    let world = World::new();
    world.write("requirements.txt", "torch==1.12.1\ngamma==1.0.0\n");
    world.write("kept.txt", "packaging\n");
    let rest = "variables: {A: b}  # mine\ndependencies:\n  - python=3.7\n  - pip:\n      - -r kept.txt\n";
    world
        .write("cuenv.yaml", format!("template: torch-1.12-cu102  # the paper's\n{rest}      - -r requirements.txt\n"));
    world.cuenv("sync --no-check").exits(0);
    assert_eq!(world.json("update --gpu a100", 0)["template"], "torch-1.12-cu113");
    let moved = format!("template: torch-1.12-cu113  # the paper's\n{rest}      - gamma==1.0.0\ngpus: [a100]\n");
    assert_eq!(world.read("cuenv.yaml"), moved);
    assert_eq!(world.read("requirements.txt"), "torch==1.12.1\ngamma==1.0.0\n");
    world.cuenv("lock --check").exits(0);
}

#[test]
fn init_reads_what_up_reads() {
    let world = repository(&[
        ("requirements.txt", "torch==1.13.1\ngamma\n"),
        ("main.py", "import gamma\n"),
        ("other/README.md", "# Use\n\nRun `pip install gamma==1.0.7` with PyTorch 1.13.1 and Python 3.7.\n"),
        ("other/Dockerfile", "FROM pytorch/pytorch:1.13.1-cuda11.7-cudnn8-runtime\nRUN pip install gamma==1.0.7\n"),
        (
            "other/setup.py",
            "import setuptools\nopen('ran', 'w')\nsetuptools.setup(install_requires=['torch==1.13.1', 'gamma==1.0.7'])\n",
        ),
    ]);
    for (index, file) in ["README.md", "Dockerfile", "setup.py"].iter().enumerate() {
        let place = world.at(&format!("from{index}"));
        place.cuenv(&format!("init --from ../other/{file}")).exits(0);
        contains(place.read("cuenv.yaml"), &["torch-1.13-cu117", "gamma==1.0.7"]);
        assert!(!place.directory.join("ran").exists());
        assert!(!world.directory.join("other/ran").exists());
    }
    let beside = world.at("beside");
    beside.cuenv("init --from ..").exits(0);
    contains(beside.read("cuenv.yaml"), &["entry: [../main.py]"]);
    world.cuenv("init").exits(0);
    contains(world.read("cuenv.yaml"), &["torch-1.13-cu117", "- gamma  # requirements.txt:2"]);
}

#[test]
fn an_environment_gives_what_was_asked_for() {
    let world = World::new();
    world.write("venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.7.9\n");
    for (release, requires) in [("delta-1.0", "Requires-Dist: gamma\n"), ("gamma-1.0.7", ""), ("pip-20.0", "")] {
        world.write(&format!("venv/lib/python3.7/site-packages/{release}.dist-info/METADATA"), requires);
    }
    world.cuenv("init --from venv").exits(0);
    assert!(
        world.read("cuenv.yaml").ends_with("  - python=3.7\n  - pip:\n      - delta==1.0\n"),
        "{}",
        world.read("cuenv.yaml")
    );

    let other = world.at("other");
    for (name, version) in [("python", "3.7.12"), ("beta", "1.0"), ("alpha", "2.0.0"), ("openssl", "1.1")] {
        other.write(&format!("env/conda-meta/{name}.json"), format!(r#"{{"name": "{name}", "version": "{version}"}}"#));
    }
    other.write("env/conda-meta/history", "# update specs: ['python=3.7', 'beta']\n");
    other.cuenv("init --from env").exits(0);
    assert!(
        other.read("cuenv.yaml").ends_with("dependencies:\n  - beta=1.0\n  - python=3.7\n"),
        "{}",
        other.read("cuenv.yaml")
    );
}
