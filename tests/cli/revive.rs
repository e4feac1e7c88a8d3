//! Other tools' files: reading, repairing and loosening.

use serde_json::{Value, json};

use crate::{
    packages,
    support::{rows, sandbox::*, shared},
    world::World,
};

fn plan(world: &World, contents: impl AsRef<[u8]>) -> Value {
    world.write("file", contents);
    world.json("plan --file file", 0)
}

/// The new `cuenv.yaml`, and the repairs.
fn revived(world: &World, contents: &str) -> (String, String) {
    let _ = std::fs::remove_file(world.directory.join("cuenv.yaml"));
    world.write("original", contents);
    let answer = world.json("init --from original", 0);
    assert_eq!((&answer["problem"], world.read("original").as_str()), (&Value::Null, contents));
    (world.read("cuenv.yaml"), answer["repairs"].to_string())
}

#[test]
fn every_format_is_known_by_its_content_however_it_was_saved() {
    let world = World::new();
    for contents in [
        "name: x\nchannels: [pytorch]\ndependencies:\n- python=3.7\n- pytorch=1.12.1\n- cudatoolkit=11.3\n",
        "# platform: win-64\npython=3.7.9=h1_0\npytorch=1.12.1=py3.7_cuda11.3_cudnn8_0\ngamma=1.0=pypi_0\n",
        "# Name  Version  Build  Channel\npython  3.7.9  h1_0\npytorch  1.12.1  py3.7_cuda11.3_cudnn8_0  pytorch\n",
        "@EXPLICIT\nhttps://h.test/pytorch/linux-64/pytorch-1.12.1-py3.7_cuda11.3_cudnn8.3.2_0.tar.bz2#abc\n",
        "Torch===1.12.1+cu113 ; sys_platform == 'linux'\n\nsix @ file:///gone/work\n",
        "https://h.test/cu113/torch-1.12.1%2Bcu113-cp37-cp37m-linux_x86_64.whl\n",
        "[project]\nrequires-python = '>=3.7'\ndependencies = ['torch==1.12.1']\n[tool.uv.sources]\ntorch = {index = 't'}\n[[tool.uv.index]]\nname = 't'\nurl = 'https://pytorch.test/whl/cu113'\n",
        "[tool.poetry.dependencies]\npython = '^3.7'\ntorch = '1.12.1+cu113'\n",
        "[workspace]\nchannels = ['pytorch']\n[dependencies]\npytorch = '1.12.*'\n[target.linux-64.dependencies]\ncudatoolkit = '11.3.*'\n",
        "$ conda install pytorch==1.12.1 torchvision \\\n  cudatoolkit=11.3 -c pytorch\n",
        "```bash\npip\u{a0}install torch==1.12.1+cu113\n```\n",
        "pip3 install torch==1.12.1 --extra-index-url https://pytorch.test/whl/cu113\n",
        "[packages]\ntorch = '==1.12.1+cu113'\n",
        "{\"_meta\": {\"pipfile-spec\": 6},\n\"default\": {\"torch\": {\"version\": \"==1.12.1+cu113\"}}}\n",
        "[options]\ninstall_requires =\n  six\n\n  torch==1.12.1+cu113\n",
        "version = 1\n[[package]]\nname = 'torch'\nversion = '1.12.1+cu113'\n",
        "[[package]]\nname = 'torch'\nversion = '1.12.1+cu113'\n[metadata]\npython-versions = '^3.7'\n",
    ] {
        let clean = plan(&world, contents);
        assert_eq!(clean["template"], "torch-1.12-cu113", "{contents}");
        let windows = format!("\u{feff}\r\n{}", contents.replace('\n', "\r\n"));
        assert_eq!(plan(&world, &windows), clean);
        assert_eq!(
            world
                .feeding(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
                .json("plan --file -", 0),
            clean
        );
    }
}

#[test]
fn the_corpus_is_read_as_its_index_says() {
    let Some(corpus) = shared("corpus") else { return };
    let world = World::new();
    for row in rows(&corpus.join("INDEX.tsv")) {
        let planned = world.json(&format!("plan --file '{}'", corpus.join(&row["file"]).display()), 0);
        for (ours, theirs) in
            [("framework", "framework"), ("version", "framework_version"), ("cuda", "cuda"), ("python", "python")]
        {
            // conda reads `=1.9` as `1.9.*`.
            assert_eq!(
                text(&planned["declared"][ours]).trim_end_matches(".*"),
                row[theirs].trim_end_matches(".*"),
                "{} of {}",
                ours,
                row["file"]
            );
        }
        assert_eq!(text(&planned["framework"]["name"]), row["framework"]);
    }
}

#[test]
fn an_export_from_another_system_is_repaired_with_reasons() {
    let world = World::new();
    let (spec, repairs) = revived(
        &world,
        "channels: [defaults, 'https://mirror.test/cloud/pytorch/']\ndependencies:\n- python=3.7.3=h8c8aaf0_1\n- vc=14.1=h0510ff6_4\n- mkl_fft=1.0=py37_0\n- openssl=1.0.2=vc14_0\n- sqlite=3.1=h1_0\n- orca=1.2=1\n\
         - alpha=1.0.2=py37_0\n- numpy=1.19.5=py37_0\n- pytorch=1.12.1=py3.7_cpu_0\n- cpuonly=2.0=0\n- pip:\n  - torch==1.12.1+cu113\n  - torchaudio==0.12.1+rocm4.1\n  - pywin32==300\n  - gamma==1.0.0\n- pip:\n  - delta==1.0\nprefix: C:\\envs\\x\n",
    );
    contains(
        &spec,
        &[
            "template: torch-1.12-cu113",
            "channels: [pytorch]",
            "- python=3.7\n",
            "- alpha=1.0.5\n",
            "- numpy==1.19.5",
            "- gamma==1.0.7",
            "- delta==1.0\n",
        ],
    );
    assert!(
        ["vc", "mkl", "orca", "cpu", "pywin", "torchaudio"]
            .iter()
            .all(|gone| !spec.contains(gone) && repairs.contains(gone)),
        "{spec}{repairs}"
    );
    contains(repairs, &["another operating system", "delta depend on gamma", "gamma==1.0.0 -> gamma==1.0.7"]);
    is_healthy(&world.json("sync", 0));
}

#[test]
fn only_the_pin_that_collides_is_loosened_and_never_the_frameworks() {
    let world = World::new();
    let (spec, _) = revived(&world, "dependencies: [pytorch=1.12, alpha=1.0.5, beta=1.0, numpy=1.20.3]\n");
    contains(spec, &["template: torch-1.12-cu113", "- alpha=2.0\n", "- beta=1.0\n", "- numpy=1.20.3\n"]);

    world.write("file", "dependencies: [python=3.7, pytorch=1.12.1, cudatoolkit=10.1]\nchannels: [pytorch]\n");
    contains(
        first(&world.json("plan --file file", 0), "cuda-pin-unmatched").to_string(),
        &["--template torch-1.12-cu102"],
    );
    world.refused("create x --file file", 1, "unsolvable");
    assert_eq!(world.json("create x --file file --template torch112 --dry-run", 0)["template"], "torch-1.12-cu113");
}

#[test]
fn unpinned_packages_are_taken_as_of_the_files_last_commit() {
    let world = World::new();
    world.write("environment.yml", "dependencies: [pytorch=1.12.1, alpha, {pip: [gamma]}]\n");
    world
        .with("GIT_COMMITTER_DATE", "2020-09-01T12:00:00")
        .exec("sh", "-c 'git init -q && git add . && git commit -qm one'")
        .exits(0);
    world.cuenv("init --from environment.yml").exits(0);
    contains(world.read("cuenv.yaml"), &["as-of: 2020-09-01"]);
    let locked = |world: &World| {
        ["alpha", "gamma"]
            .map(|name| named(&world.json("lock", 0)["platforms"]["linux-64"]["packages"], name)["version"].clone())
    };
    assert_eq!(locked(&world), ["1.0.5", "1.0.7"]);
    world.write(
        "cuenv.yaml",
        world.read("cuenv.yaml").replace("- alpha", "- alpha=2.0.0").replace("- gamma", "- gamma==2.0.0"),
    );
    assert_eq!(locked(&world), ["2.0.0", "2.0.0"]);
}

#[test]
fn bad_files_are_refused_with_their_line_and_none_of_their_code_runs() {
    let world = World::new();
    let bomb: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(",")))
        .collect();
    for (contents, status, code, said) in [
        ("torch\n\nnumpy >>= 1\n".into(), 2, "invalid-requirement", "file:3"),
        ("[project]\ndependencies = [\n 'a' 'b']\n".into(), 2, "invalid-file", "file:3"),
        ("dependencies:\n- a\n- b: c: d\n".into(), 2, "invalid-file", "file:3"),
        ("-r file\n".into(), 2, "invalid-file", "includes itself"),
        (format!("name: &a0 x\n{bomb}"), 2, "invalid-file", "expands past"),
        ("a\n".repeat(600_000), 2, "file-too-large", "1 MiB"),
        ("# nothing\n".into(), 2, "invalid-file", "no packages"),
        ("torch==1.12.0.dev20220401+cu113\n".into(), 1, "nightly-gone", "--template torch-1.12.0-cu113"),
    ] {
        world.write("file", contents);
        contains(world.refused("init --from file", status, code), &[said]);
    }
    let setup = format!("open('{}', 'w')", world.path("ran").display());
    for (path, contents) in packages::source_tree("mine", &setup) {
        world.write(&path, contents);
    }
    contains(revived(&world, "torch==1.12.1+cu113\n-e .\n").0, &["- -e ."]);
    assert!(!world.path("ran").exists());
}

#[test]
fn no_mangled_file_panics() {
    let world = World::new();
    let samples = [
        "dependencies:\n- pytorch=1.9=py3.8_cuda11.1\n- pip:\n  - a[b]>=1 ; x\n",
        "[project]\ndependencies = ['torch>=1']\n[dependencies]\npython = '3.*'\n",
        "@EXPLICIT\nh://a/b/c-1-0.conda\n",
        "conda install -c a b=1 && pip install torch==1+cu1\n",
        "a>='1.*'<2.x ; os_name=='nt'\n",
        "[options]\ninstall_requires =\n a>=1\n[options.extras_require]\ngpu = b; c\n",
        "[packages]\na = {version = '==1', os_name = \"== 'nt'\"}\n",
        "version = 1\n[[package]]\nname = 'a'\nsource = {virtual = '.'}\ndependencies = [{name = 'a', marker = 'x'}]\n",
    ];
    let mut random = fastrand::Rng::with_seed(8);
    for sample in samples.repeat(25) {
        let mangled: String = sample
            .chars()
            .filter_map(|c| {
                if random.u8(..16) > 0 {
                    Some(c)
                } else {
                    random.choice(['=', '.', '*', 'ü', '[', '-', '9', ' ', '\n'])
                }
            })
            .collect();
        let ran = world.feeding(&mangled).cuenv("plan --file -");
        assert!([0, 1, 2].contains(&ran.status), "{mangled}\n{ran:?}");
    }
    assert_eq!(
        plan(&world, "pip install torch==1.4.0")["framework"],
        json!({"name": "torch", "version": "1.4.0", "cuda": "10.1"})
    );
}
