//! Projects: the lock, changes, generations and exports.

use std::io::{BufRead, Write};

use serde_json::json;

use crate::{
    packages,
    support::{read, sandbox::*, write},
    world::World,
};

const SPEC: &str = "# ours\ntemplate: torch112\ndependencies:\n  - alpha=1.0.0  # why\n";

fn synced(spec: &str) -> World {
    let world = World::new();
    world.write("cuenv.yaml", spec);
    world.cuenv("sync --no-check").exits(0);
    world
}

fn version(world: &Sandbox, module: &str) -> String {
    world.python("", &format!("import {module}; print({module}.__version__)"))
}

fn tree(world: &World, folder: &str, name: &str, setup: &str) {
    for (path, contents) in packages::source_tree(name, setup) {
        world.write(&format!("{folder}/{path}"), contents);
    }
}

#[test]
fn add_and_drop_keep_comments_and_change_as_little_as_they_can() {
    let world = synced(SPEC);
    assert_eq!(world.json("add --pip gamma==1.0.0", 0)["changes"], json!(["+ gamma 1.0.0"]));
    assert_eq!(world.json("add alpha>=1 --no-check", 0)["changes"], json!([]));
    assert_eq!(world.json("add --pip gamma>=1 --no-check", 0)["changes"], json!([]));
    assert_eq!(world.json("add --pip gamma", 0)["switched"], false);
    assert_eq!(
        world.read("cuenv.yaml"),
        "# ours\ntemplate: torch112\ndependencies:\n  - alpha>=1  # why\n  - pip:\n      - gamma>=1\n"
    );
    assert_eq!(world.json("update gamma", 0)["changes"], json!(["~ gamma 1.0.0 -> 2.0.0"]));
    assert_eq!(world.json("update", 0)["changes"], json!(["~ alpha 1.0.0 -> 2.0.0"]));
    assert_eq!(world.at("deep/er").json("drop gamma", 0)["changes"], json!(["- gamma 2.0.0"]));
    contains(world.refused("drop alpah", 2, "not-in-spec"), &["`alpha`"]);
    assert_eq!(world.json("update --route wheels", 0)["route"], "wheels");
}

#[test]
fn a_readmes_install_lines_are_taken_as_written() {
    let world = synced(SPEC);
    world.write("docs/requirements.txt", "delta\n");
    world.at("docs").cuenv("add --no-check -- pip install -U -r requirements.txt torch==1.12.1+cu113").exits(0);
    world.cuenv("add --no-check -- conda install -y -c pytorch lightning").exits(0);
    contains(world.read("cuenv.yaml"), &["- -r docs/requirements.txt", "- lightning", "channels:\n  - pytorch"]);
    assert_eq!(version(&world, "gamma"), "1.0.7");
    world.write("docs/requirements.txt", "gamma==2.0.0\n");
    assert_eq!(version(&world, "gamma"), "2.0.0");

    world.cuenv("create named --template torch112 --no-check").exits(0);
    world.cuenv("add -n named --no-check -- pip install -r docs/requirements.txt").exits(0);
    std::fs::remove_file(world.directory.join("docs/requirements.txt")).unwrap();
    assert_eq!(world.json("drop -n named gamma", 0)["changes"], json!(["- gamma 2.0.0"]));
}

#[test]
fn a_failed_add_leaves_everything_as_it_was() {
    let world = synced(SPEC);
    let state = || (world.read("cuenv.yaml"), world.read("cuenv.lock"), world.prefix("."), world.json("history", 0));
    let before = state();
    contains(world.refused("add --pip wants-new-torch", 1, "unsolvable"), &["torch>=1.13", "torch 1.12.1 from conda"]);
    world.refused("add beta", 1, "unsolvable");
    contains(world.refused("add --pip unbuildable", 1, "build-failed"), &["kernel.cu:3: error"]);
    assert_eq!(world.json("add spoiler", 3)["switched"], false);
    assert_eq!(state(), before);
    assert!(!world.prefix(".").with_file_name("2").exists());
    assert_eq!(world.json("add spoiler --keep-failed", 3)["switched"], true);
}

#[test]
fn pip_never_gets_a_second_torch_but_may_take_over_a_lesser_package() {
    let world = synced(SPEC);
    assert_eq!(world.json("add --pip uses-torch", 0)["changes"], json!(["+ uses-torch 1.0"]));
    // PyPI's tk is another thing than the tk that Python needs.
    assert_eq!(world.json("add --pip tk==0.1.0 --no-check", 0)["changes"], json!(["+ tk 0.1.0"]));
    assert_ne!(world.cuenv("run -- pip install wants-new-torch").status, 0);
    assert_eq!(version(&world, "torch"), "1.12.1");
    is_healthy(&world.json("add --pip wants-old-numpy", 0));
    assert_eq!(named(&world.json("info", 0)["packages"], "numpy")["source"], "pypi");

    write(world.site(".").join("torch/version.py"), "__version__ = '1.13.1'\ncuda = '11.7'\n");
    first(&world.json("check", 3), "framework-swapped");
}

#[test]
fn one_lock_serves_every_platform_and_holds_nothing_of_this_machine() {
    let world = World::new();
    let private = world.server.url.replace("//", "//me:s3cret@");
    let spec =
        "template: torch112\nroute: wheels\nplatforms: [linux-64, win-64]\ndependencies:\n  - pip: [unixy, -e ./lib]\n";
    let user = world
        .with("PIP_INDEX_URL", format!("{private}/simple"))
        .with("CONDA_CHANNEL_ALIAS", &private)
        .with("PIP_FIND_LINKS", "/nowhere");
    let lock = |clone: &str| {
        tree(&world, &format!("{clone}/lib"), "mine", "");
        world.write(&format!("{clone}/cuenv.yaml"), spec);
        (user.at(clone).json("lock", 0), world.read(&format!("{clone}/cuenv.lock")))
    };
    let (answer, text) = lock("a");
    let (_, twin) = lock("b");
    assert_eq!(text, twin);
    assert!(
        ["s3cret", "127.0.0.1", world.path("").to_str().unwrap()].iter().all(|local| !text.contains(local)),
        "{text}"
    );
    let windows = &answer["platforms"]["win-64"]["packages"];
    assert_eq!(
        (&named(windows, "torch")["version"], &named(windows, "torch")["build"]),
        (&json!("1.12.1+cu113"), &json!("cp37-cp37m-win_amd64"))
    );
    assert!(!windows.to_string().contains("gamma") && answer["platforms"]["linux-64"].to_string().contains("gamma"));

    // Another machine, with other mirrors.
    let other = World::new();
    tree(&other, "lib", "mine", "");
    other.write("cuenv.yaml", spec.replace('\n', "\r\n"));
    other.write("cuenv.lock", text.replace('\n', "\r\n"));
    is_healthy(&other.json("sync --locked", 0));
    user.at("a").cuenv("sync --locked --no-check").exits(0);
    assert_eq!(other.json("info", 0)["packages"], user.at("a").json("info", 0)["packages"]);
    assert_eq!(other.read("cuenv.lock"), text.replace('\n', "\r\n"));
}

#[test]
fn a_spec_without_a_template_gets_the_cuda_that_it_names() {
    let world = World::new();
    world.write("cuenv.yaml", "channels: [pytorch]\ndependencies: [python=3.7, pytorch, cudatoolkit=11.3]\n");
    assert_eq!(
        named(&world.json("lock", 0)["platforms"]["linux-64"]["packages"], "pytorch")["build"],
        "py3.7_cuda11.3_cudnn8.3.2_0"
    );
    world.write("cuenv.yaml", "cuda: 11.3\nplatforms: [win-64]\ndependencies: [python=3.7, {pip: [torch==1.12.1]}]\n");
    assert_eq!(named(&world.json("lock", 0)["platforms"]["win-64"]["packages"], "torch")["version"], "1.12.1+cu113");
    world.refused("sync", 2, "platform-not-locked");
    world.write("cuenv.yaml", "cuda: 11.0\ndependencies: [python=3.7, {pip: [torch==1.12.1]}]\n");
    contains(world.refused("lock", 1, "cuda-pin-unmatched"), &["CUDA 11.0", "10.2, 11.3, 11.6"]);
    world.write("cuenv.yaml", "template: torch112\ngpus: [rtx3090, h100]\nroute: wheels\n");
    contains(world.refused("lock", 3, "gpu-too-new"), &["H100"]);
}

#[test]
fn a_stale_or_damaged_lock_says_what_is_wrong() {
    let world = synced(SPEC);
    let lock = world.read("cuenv.lock");
    // A later catalogue may mean something else by the same name.
    write(
        world.path("user/.config/cuenv/templates/new.yaml"),
        world.cuenv("templates torch-1.12-cu102 --yaml").stdout.replace("name: torch-1.12-cu102", "name: torch112"),
    );
    world.write("cuenv.yaml", format!("{SPEC}variables: {{A: b}}\n"));
    world.cuenv("lock --check").exits(0);
    world.write("cuenv.yaml", SPEC.replace("1.0.0", "1.0.5"));
    for line in ["lock --check", "sync --locked"] {
        contains(world.refused(line, 1, "lock-stale"), &["- conda: alpha=1.0.0", "+ conda: alpha=1.0.5"]);
    }
    world.refused("run --no-sync -- true", 125, "environment-stale");
    contains(world.with("SLURM_JOB_ID", "1").refused("run -- true", 125, "environment-stale"), &["Slurm"]);
    assert_eq!(
        (version(&world, "alpha").as_str(), &world.json("info", 0)["template"]),
        ("1.0.5", &json!("torch-1.12-cu113"))
    );

    world.write("cuenv.lock", format!("<<<<<<< HEAD\n{lock}"));
    world.refused("sync", 2, "merge-conflict");
    world.write("cuenv.yaml", "template: torch112\ndependancies: []\n");
    contains(world.refused("sync", 2, "invalid-file"), &["cuenv.yaml:2:1", "`dependencies`"]);
}

#[test]
fn sdists_repositories_and_editables_are_built_after_torch() {
    let world = World::new();
    tree(&world, "lib", "mine", "import torch");
    for name in ["remote", "hacked"] {
        tree(&world, name, name, "");
        world.at(name).exec("sh", "-c 'git init -q && git add . && git commit -qm one'").exits(0);
    }
    let root = world.directory.display();
    world.write("cuenv.yaml", format!("{SPEC}  - pip:\n    - plain\n    - extension\n    - -e ./lib\n    - git+file://{root}/remote\n    - -e git+file://{root}/hacked#egg=hacked\n"));
    is_healthy(&world.json("sync", 0));
    world.write("lib/mine.py", "VALUE = 2\n");
    world.at("remote").exec("sh", "-c 'echo VALUE = 3 > remote.py && git commit -qam two'").exits(0);
    world.cuenv("add --pip gamma --no-check").exits(0);
    let code = "import plain, extension, mine, remote, hacked; print(plain.VALUE, extension.VALUE, mine.VALUE, remote.VALUE, 'checkouts' in hacked.__file__)";
    assert_eq!(world.at("elsewhere").python("", code), "1 1 2 1 True");
}

#[test]
fn what_pip_installed_by_hand_survives_until_adopted_or_discarded() {
    let world = synced(SPEC);
    world.cuenv("run -- pip install delta").exits(0);
    world.cuenv("add lightning --no-check").exits(0);
    assert_eq!(world.cuenv("run -- gamma").exits(0).stdout.trim(), world.prefix(".").to_str().unwrap());
    assert_eq!(world.json("info", 0)["unmanaged"], json!(["delta 1.0", "gamma 1.0.7"]));
    world.cuenv("sync --adopt --no-check").exits(0);
    contains(world.read("cuenv.yaml"), &["- pip:\n      - delta==1.0\n"]);
    assert_eq!(world.json("info", 0)["unmanaged"], json!([]));

    write(world.prefix(".").join("conda-meta/stray-1.0-0.json"), "{}");
    contains(world.refused("drop lightning", 1, "unmanaged-packages"), &["stray=1.0", "--discard"]);
    world.cuenv("drop lightning --discard --no-check").exits(0);
}

#[test]
fn a_running_process_keeps_its_generation_and_rollback_works_offline() {
    let world = synced(SPEC);
    let oldest = world.prefix(".");
    let lock = world.read("cuenv.lock");
    let mut job = world
        .command(CUENV, "run -- python -uc 'print(); input(); import alpha; print(alpha.__version__)'")
        .spawn()
        .unwrap();
    let mut printed = std::io::BufReader::new(job.stdout.take().unwrap()).lines();
    printed.next();
    for spec in ["alpha=1.0.5", "alpha=2"] {
        world.cuenv(&format!("add {spec} --no-check")).exits(0);
    }
    contains(world.refused("remove .", 1, "in-use"), &[&job.id().to_string()]);
    job.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert_eq!(printed.next().unwrap().unwrap(), "1.0.0");
    job.wait().unwrap();
    world.cuenv("add lightning --no-check").exits(0);
    assert!(!oldest.exists());
    assert_eq!(world.json("history", 0)["generations"][2]["changes"], json!(["~ alpha 1.0.5 -> 2.0.0"]));

    world.server.requests();
    world.write("cuenv.yaml", world.read("cuenv.yaml") + "# unsaved thought\n");
    for expected in ["2.0.0", "1.0.5", "1.0.0"] {
        world.cuenv("rollback").exits(0);
        assert_eq!(version(&world, "alpha"), expected);
    }
    assert_eq!(
        (world.read("cuenv.yaml"), world.read("cuenv.lock"), world.server.requests().len()),
        (SPEC.into(), lock, 0)
    );
    contains(world.read("cuenv.yaml.edited-1"), &["unsaved thought"]);
    world.refused("rollback", 2, "no-generation");
}

#[test]
fn a_command_that_died_after_its_switch_is_finished_by_the_next() {
    let world = synced(SPEC);
    let before = ["cuenv.yaml", "cuenv.lock"].map(|name| (name, world.read(name)));
    world.cuenv("add lightning --no-check").exits(0);
    let digests = before.map(|(name, text)| {
        world.write(name, &text);
        cuenv::util::digest::sha256_hex(text)
    });
    write(
        world.prefix(".").with_file_name("journal.json"),
        json!({"format": 1, "generation": 2, "before": digests}).to_string(),
    );
    assert_eq!(world.json("sync", 0)["switched"], false);
    contains(world.read("cuenv.yaml"), &["lightning"]);
}

#[test]
fn exports_and_kernels_name_what_is_locked() {
    let world = synced(&format!("{SPEC}  - pip: [gamma]\nvariables: {{A: b}}\n"));
    let export = |format: &str| world.cuenv(&format!("export --format {format}")).exits(0);
    contains(
        export("environment.yml").stdout,
        &["pytorch::pytorch=1.12.1=py3.7_cuda11.3_cudnn8.3.2_0", "- gamma==2.0.0", "A: b"],
    );
    contains(export("requirements.txt").stdout, &["\ngamma==2.0.0\n", "\ntorch==1.12.1\n"]);
    let explicit = export("explicit");
    contains(
        explicit.stdout + &explicit.stderr,
        &["@EXPLICIT\n", "/linux-64/alpha-1.0.0-py37_0.tar.bz2", "cannot hold 1 PyPI package"],
    );

    let kernel = std::path::Path::new(text(&world.json("kernel add", 0)["path"])).join("kernel.json");
    contains(
        read(&kernel) + &world.read("cuenv.yaml"),
        &[text(&world.json("info", 0)["python"]), "ipykernel_launcher", "ipykernel]"],
    );
    world.cuenv("remove .").exits(0);
    assert!(!kernel.exists() && world.directory.join("cuenv.lock").exists());
}

#[test]
fn init_writes_a_file_that_the_schema_describes() {
    let world = World::new();
    assert_eq!(world.with("SIM_GPUS", "Quadro P5000:61").json("init", 0)["template"], "torch-2.14-cu126");
    world.refused("init", 2, "project-exists");
    let schema: serde_json::Value = serde_json::from_str(&world.cuenv("schema").stdout).unwrap();
    let keys = schema["properties"].as_object().unwrap().keys().map(String::as_str);
    assert_eq!(
        keys.collect::<std::collections::BTreeSet<_>>(),
        cuenv::discover::manifest_file::KEYS.iter().copied().collect()
    );
    contains(world.cuenv("completions zsh").exits(0).stdout, &["#compdef cuenv"]);
}

#[test]
fn an_edit_made_while_a_command_runs_is_not_overwritten() {
    let world = synced(SPEC);
    tree(&world, "lib", "mine", &format!("open('{}/cuenv.yaml', 'a').write('# meanwhile')", world.directory.display()));
    world.refused("add --pip ./lib --no-check", 1, "spec-changed");
    assert!(world.read("cuenv.yaml").ends_with("# meanwhile") && !world.read("cuenv.yaml").contains("lib"));
}

#[test]
fn a_token_in_a_variable_stays_out_of_the_lock_and_the_output() {
    let world = World::new();
    let noise = packages::files([("noise.py", &format!("VALUE = '{}'", world.server.url))]);
    packages::wheel(&world.path("served/s3cret-token/simple"), "private 1.0", &[], noise.clone());
    packages::conda(&world.path("served/s3cret-token/lab/linux-64"), "inner 1.0 0", &[], noise);
    let base = format!("{}/${{TOKEN}}", world.server.url);
    world.write("cuenv.yaml", format!("template: torch112\nchannels: ['{base}/lab']\ndependencies:\n  - inner\n  - pip: ['--extra-index-url {base}/simple', private]\n"));
    let user = world.with("TOKEN", "s3cret-token");
    let said = user.cuenv("lock -v").exits(0);
    world.server.fail("private-1.0", crate::support::server::Fault::Corrupt, 1);
    let failure = user.refused("sync", 1, "hash-mismatch");
    assert!(![said.stdout, said.stderr, failure, world.read("cuenv.lock")].concat().contains("s3cret"));
    user.cuenv("sync --locked --no-check").exits(0);
}

#[test]
fn what_pip_did_to_locked_packages_is_noticed_and_can_be_undone() {
    let world = synced(&format!("{SPEC}  - pip: [gamma==1.0.7]\n"));
    world.cuenv("run -- pip uninstall -y gamma").exits(0);
    assert_eq!(world.json("sync --no-check", 0)["switched"], true);
    world.cuenv("run -- pip install gamma==2.0.0").exits(0);
    contains(world.cuenv("sync").exits(0).stderr, &["pip has replaced the locked gamma"]);
    world.cuenv("add --pip gamma==1.0.7 --no-check").exits(0);
    world.cuenv("run -- pip install delta").exits(0);
    world.cuenv("drop gamma --no-check").exits(0);
    assert_eq!(version(&world, "gamma"), "1.0.7");
}

#[test]
fn a_cached_wheel_resolves_offline() {
    let world = synced("template: torch112\nroute: wheels\n");
    world.server.requests();
    assert_eq!(world.json("update --offline --no-check", 0)["changes"], json!([]));
    assert!(world.server.requests().is_empty());
}
