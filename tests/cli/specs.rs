//! Other tools' files mean what their makers say, and installed packages have all that their formats require.

use serde_json::Value;

use crate::{
    packages::{self, files, files_in, module},
    support::{read, sandbox::*, server::Fault},
    world::World,
};

/// The lines under `pip:` of the `cuenv.yaml` that is made from this file.
fn pip_lines(world: &World, contents: &str) -> Vec<String> {
    cuenv::util::files::remove(&world.directory.join("cuenv.yaml")).unwrap();
    world.write("original", contents);
    assert_eq!(world.json("init --from original", 0)["problem"], Value::Null, "{contents}");
    let written = world.read("cuenv.yaml");
    let lines = written.split_once("pip:\n").unwrap().1.lines();
    lines.map(|line| line.trim_start_matches([' ', '-']).trim_matches(['\'', '"']).into()).collect()
}

#[test]
fn locks_pipfiles_and_setup_cfg_give_what_the_project_needs_to_run_here() {
    let world = World::new();
    for contents in [
        r#"version = 1
requires-python = "==3.7.*"
[[package]]
name = "app"
source = { virtual = "." }
dependencies = [{ name = "gamma" }, { name = "pywin", marker = "sys_platform == 'win32'" }]
[package.dev-dependencies]
dev = [{ name = "tk" }]
[[package]]
name = "gamma"
version = "1.0.7"
[[package]]
name = "pywin"
version = "1"
[[package]]
name = "tk"
version = "0.1.0"
"#,
        r#"[[package]]
name = "gamma"
version = "1.0.7"
groups = ["main"]
[[package]]
name = "pywin"
version = "1"
markers = 'sys_platform == "win32"'
[[package]]
name = "tk"
version = "0.1.0"
category = "dev"
[metadata]
python-versions = "~3.7"
"#,
        "[packages]\ngamma = '==1.0.7'\n[dev-packages]\ntk = '*'\n[requires]\npython_version = '3.7'\n",
        r#"{"_meta": {"pipfile-spec": 6, "requires": {"python_version": "3.7"}},
            "default": {"gamma": {"version": "==1.0.7"}}, "develop": {"tk": {"version": "==0.1.0"}}}"#,
        "[options]\npython_requires = ==3.7.*\ninstall_requires =\n  gamma==1.0.7\n[options.extras_require]\ndev = tk\n",
    ] {
        assert_eq!(pip_lines(&world, contents), ["gamma==1.0.7"], "{contents}");
    }
}

#[test]
fn the_part_for_gpus_and_the_entry_for_this_platform_are_taken() {
    let world = World::new();
    for contents in [
        "[project]\nname = 'app'\nrequires-python = '==3.7.*'\n[project.optional-dependencies]\n\
         base = ['gamma==1.0.7', 'app[gpu]']\ngpu = ['App[base]']\nnogpu = ['tk']\ntest-gpu = ['tk']\n",
        "[tool.poetry.dependencies]\npython = '~3.7'\ngamma = {version = '1.0.7', optional = true}\n\
         [tool.poetry.extras]\ngpu = ['gamma']\n",
        "[options]\npython_requires = ==3.7.*\n[options.extras_require]\nbase = gamma==1.0.7\ngpu = %(base)s\nnogpu = tk\n",
        "[dependencies]\npython = '3.7.*'\n[pypi-dependencies]\ngamma = '==1.0.0'\n\
         [target.linux-64.pypi-dependencies]\ngamma = '==1.0.7'\n[target.unix.pypi-dependencies]\ngamma = '==2.0.0'\n",
        "platforms: [linux-64, win-64]\ndependencies:\n- python=3.7\n- pip:\n  - gamma==1.0.7 # [linux]\n  - tk # [win]\n",
    ] {
        assert_eq!(pip_lines(&world, contents), ["gamma==1.0.7"], "{contents}");
        assert!(!world.read("cuenv.yaml").contains("win-64"));
    }
}

#[test]
fn a_lock_keeps_where_each_package_is_needed() {
    let world = World::new();
    let uv_lock = r#"version = 1
requires-python = "==3.7.*"
[[package]]
name = "app"
source = { virtual = "." }
dependencies = [{ name = "delta", marker = "python_full_version >= '3.13'" }]
[[package]]
name = "delta"
version = "1.0"
dependencies = [{ name = "gamma" }]
[[package]]
name = "gamma"
version = "1.0.7"
"#;
    let later = "; python_full_version >= '3.13";
    assert_eq!(pip_lines(&world, uv_lock), [format!("delta==1.0{later}"), format!("gamma==1.0.7{later}")]);

    // The project needs gamma everywhere, though delta needs it on Windows alone; tk is for development.
    world.write("pyproject.toml", "[tool.poetry.dependencies]\ndelta = '*'\ngamma = '*'\n");
    let poetry_lock = r#"[[package]]
name = "delta"
version = "1.0"
dependencies = { gamma = { version = "*", markers = "os_name == 'nt'" } }
[[package]]
name = "gamma"
version = "1.0.7"
[[package]]
name = "tk"
version = "0.1.0"
[metadata]
python-versions = "~3.7"
"#;
    assert_eq!(pip_lines(&world, poetry_lock), ["delta==1.0", "gamma==1.0.7"]);
}

#[test]
fn a_secret_in_a_variable_reaches_no_lock_and_no_error() {
    let world = World::new();
    let user = world.with("SECRET", "sec/ret12345").with("CUENV_EXTRA_HOSTS", "127.0.0.1");
    user.write("cuenv.yaml", "dependencies: [python=3.7, {pip: [-r more.txt]}]\n");
    user.write("more.txt", "gamma --config-settings=license=${SECRET}\n");
    user.cuenv("lock").exits(0);
    assert!(!user.read("cuenv.lock").contains("ret12345"));
    user.write("more.txt", "gamma\n--extra-index-url http://me:${SECRET}@127.0.0.1:${UNSET}/simple\n");
    let refused = user.cuenv("lock").stderr;
    assert!(refused.contains("CUENV_EXTRA_HOSTS") && !refused.contains("ret12345"), "{refused}");
}

#[test]
fn markers_and_sources_are_judged_for_the_target() {
    let world = World::new();
    for contents in [
        "torch==1.12.1+cu113; sys_platform == 'linux'\ntorch==1.13.1; sys_platform == 'darwin'\n",
        "[tool.poetry.dependencies]\ntorch = [{version = '1.12.1+cu113', platform = 'linux'}, {version = '1.13.1', platform = 'darwin'}]\n",
        "[project]\ndependencies = ['torch==1.12.1']\n[tool.uv.sources]\n\
         torch = [{index = 'cpu', marker = \"sys_platform != 'linux'\"}, {index = 'gpu', marker = \"sys_platform == 'linux'\"}]\n\
         [[tool.uv.index]]\nname = 'cpu'\nexplicit = true\nurl = 'https://pytorch.test/whl/cpu'\n\
         [[tool.uv.index]]\nname = 'gpu'\nexplicit = true\nurl = 'https://pytorch.test/whl/cu113'\n",
        "dependencies:\n- sel(osx): pytorch=1.13.1\n- sel(linux): pytorch=1.12.1\n- cudatoolkit=11.3\ncategory: main\n",
    ] {
        world.write("file", contents);
        assert_eq!(world.json("plan --file file", 0)["template"], "torch-1.12-cu113", "{contents}");
    }
}

#[test]
fn a_wheel_gets_its_origin_and_a_record_that_is_true() {
    let world = World::new();
    // The builder's RECORD has no hashes.
    packages::wheel(&world.directory, "local 1.0", &[], module("local", "1.0"));
    world
        .write("cuenv.yaml", "dependencies: [python=3.7, {pip: [./local/local-1.0-py3-none-any.whl, gamma, plain]}]\n");
    world.cuenv("sync").exits(0);
    let frozen = world.cuenv("run -- python -m pip freeze").exits(0).stdout;
    contains(frozen, &["gamma==2.0.0", "plain==1.0", "local @ file://", "#sha256="]);

    let site = world.site(".");
    assert!(!read(site.join("plain-1.0.dist-info/RECORD")).contains("direct_url"));
    for distribution in cuenv::discover::installed::distributions_in(&site).unwrap() {
        if !["local", "gamma"].contains(&distribution.name.as_str()) {
            continue;
        }
        let recorded = distribution.recorded_files().unwrap();
        assert!(files_in(&distribution.path).keys().all(|name| read(distribution.path.join("RECORD")).contains(name)));
        for file in recorded.iter().filter(|file| !file.path.ends_with("RECORD")) {
            let actual = cuenv::util::digest::sha256_hex(std::fs::read(&file.path).unwrap());
            assert_eq!(file.sha256.as_ref(), Some(&actual), "{}", file.path.display());
        }
    }
}

#[test]
fn a_conda_packages_own_variables_are_set() {
    let world = World::new();
    let contents = files([("etc/conda/env_vars.d/a.json", r#"{"FROM_PACKAGE": "$(yes)", "OVERRIDDEN": "1"}"#)]);
    packages::conda(&world.path("served/lab/linux-64"), "declaring 1.0 0", &[], contents);
    world.write("cuenv.yaml", "channels: [lab]\ndependencies: [declaring]\nvariables: {OVERRIDDEN: '2'}\n");
    assert_eq!(world.cuenv("run -- printenv FROM_PACKAGE OVERRIDDEN").exits(0).stdout, "$(yes)\n2\n");
}

#[test]
fn an_exported_requirements_file_installs_with_pip() {
    let world = World::new();
    world.write("cuenv.yaml", "dependencies: [python=3.7, numpy=1.21, alpha, {pip: [delta]}]\n");
    world.cuenv("sync").exits(0);
    let exported = world.cuenv("export --format requirements.txt").exits(0).stdout;
    contains(&exported, &["numpy==1.21.6", "# alpha 2.0.0 is not on PyPI"]);
    world.write("exported.txt", exported);
    world.cuenv("run -- python -m pip install --target elsewhere -r exported.txt").exits(0);

    world.server.fail("simple/numpy", Fault::Status(503), 100);
    contains(world.cuenv("export --format requirements.txt").exits(0).stdout, &["\nnumpy==1.21.6"]);
}
