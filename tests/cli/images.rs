//! What `image` puts into an image, and that it runs.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use cuenv::util::files as disk;
use serde_json::Value;

use crate::{
    packages::{self, files},
    support::{containers::*, native, read, sandbox::*, write},
    world::{SITE, World},
};

const PREFIX: &str = "/opt/cuenv/envs/image/1";

fn new_layers(report: &Value) -> Vec<String> {
    let new = report["layers"].as_array().unwrap().iter().filter(|layer| layer["reused"] == false);
    new.map(|layer| format!("{} {}", text(&layer["holds"]), layer["packages"])).collect()
}

#[test]
fn it_runs_read_only_as_any_user_and_nothing_shadows_it() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    let toolkit = base.file("/usr/local/cuda-11/lib64");
    native::cuda_library(&toolkit, "cudnn", [8, 0, 5]);
    native::library(&toolkit.join("libmpi.so.40"), "", &[]);
    cuenv::util::os::symlink("cuda-11".as_ref(), &base.file("/usr/local/cuda")).unwrap();
    base.save(
        "base",
        "--config.env LD_LIBRARY_PATH=/usr/local/cuda/lib64:/mnt --config.env NVIDIA_REQUIRE_CUDA=cuda>=11.8 \
         --config.env PYTHONHOME=/usr --config.env NVIDIA_DRIVER_CAPABILITIES=video --config.entrypoint /absent",
    );
    world.write(
        "cuenv.yaml",
        "template: torch112\ndependencies: [scripted, {pip: [gamma]}]\nvariables: {MINE: 'a $b'}\n",
    );
    world.cuenv("lock").exits(0);
    let ran = world.cuenv("image --base base.tar -o out/i.tar").exits(0);
    contains(
        ran.stdout,
        &["Not checked", "docker load -i out/i.tar && docker run --rm --gpus all work:latest cuenv check"],
    );
    contains(ran.stderr, &["post-link scripts of scripted are not run"]);
    let settings: Value =
        serde_json::from_str(&world.exec("skopeo", "inspect --config oci-archive:out/i.tar").exits(0).stdout).unwrap();
    assert!(settings["config"]["Entrypoint"].is_null() && settings["config"]["Volumes"]["/tmp"].is_object());
    world.exec("skopeo", "copy docker-archive:out/i.tar dir:as-docker-reads-it").exits(0);

    let container = Container::unpack(&world, "out/i.tar");
    for (name, value) in [
        ("NVIDIA_VISIBLE_DEVICES", "all"),
        ("NVIDIA_DRIVER_CAPABILITIES", "video,compute,utility"),
        ("NVIDIA_REQUIRE_CUDA", "cuda>=11.0"),
        ("FROM_SCRIPT", &format!("{PREFIX}/share")),
        ("MINE", "a $b"),
    ] {
        assert_eq!(container.variable(name), Some(value), "{name}");
    }
    for entry in walkdir::WalkDir::new(container.root.join("opt")) {
        let metadata = entry.unwrap().metadata().unwrap();
        let mode = metadata.permissions().mode();
        // Other users may read everything, and run what the owner may. Only a link has their write bit.
        let read_bit = 0o4;
        let write_bit = if metadata.is_symlink() { 0o2 } else { 0 };
        let execute_bit = if mode & 0o100 == 0 { 0 } else { 0o1 };
        assert_eq!(mode & 0o7, read_bit | write_bit | execute_bit);
    }

    let home = world.path("host-home");
    write(home.join(format!(".local/{SITE}/gamma.py")), "raise SystemExit('shadowed')");
    let with_home = format!("--ro-bind {} /mnt --setenv HOME /mnt --unsetenv PYTHONNOUSERSITE", home.display());
    let loaded = "import ctypes, gamma, getpass, torch; getpass.getuser(); ctypes.CDLL('libmpi.so.40'); \
                  ctypes.CDLL(torch.__path__[0] + '/lib/libtorch_python.so'); \
                  print({line.split()[-1] for line in open('/proc/self/maps') if 'cudnn' in line})";
    assert_eq!(container.python(&with_home, loaded), format!("{{'{PREFIX}/{SITE}/torch/lib/libcudnn.so.8'}}"));
    assert_eq!(container.run("", "gamma").exits(0).stdout.trim(), PREFIX);
    let imports = container.run("", "python -v -c 'import json, gamma.cli, torch'").exits(0).stderr;
    let from_source: Vec<_> = imports.lines().filter(|line| line.starts_with("# code object from /")).collect();
    assert!(
        from_source.is_empty() && imports.contains("gamma/__pycache__/cli.cpython-37.pyc matches"),
        "{from_source:?}"
    );

    let with_gpu = format!("--ro-bind {} /mnt --setenv SIM_GPUS A100:80", native::driver().display());
    let report: Value = serde_json::from_str(&container.run(&with_gpu, "cuenv check --json").exits(0).stdout).unwrap();
    assert_eq!((ladder(&report).as_str(), text(&report["gpus"][0]["name"])), ("ppppppp", "A100"));
    assert_eq!(container.run("", "cuenv run -- gamma").exits(0).stdout.trim(), PREFIX);
}

#[test]
fn one_lock_gives_one_digest_and_an_added_package_two_small_layers() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "--config.label a=1 --config.label b=2 --config.label c=3");
    // A set that holds None is ordered by an address.
    let sets =
        (0..50).map(|number| format!("a = 1 in {{None, (None, {number}), 'x', 'y', {number}}}\n")).collect::<String>();
    packages::wheel(&world.path("served/simple"), "sets 1.0", &[], files([("sets.py", &sets)]));
    world.write("cuenv.yaml", "template: torch112\ndependencies: [alpha, {pip: [gamma, sets, plain]}]\n");
    let here = world.with("CUENV_CACHE_DIR", world.path("cache"));
    here.cuenv("sync --no-check").exits(0);
    let line = format!("image {SMALL_PROGRAM} --base {} -o i.tar", world.directory.join("base.tar").display());
    let first = here.json(&line, 0);
    let tiers =
        cuenv::util::text::unique(first["layers"].as_array().unwrap().iter().map(|layer| text(&layer["holds"])));
    assert_eq!(tiers, ["", "cuda", "framework", "cuenv", "packages", "records"]);

    let elsewhere = world
        .at("../a much longer name")
        .with("CUENV_HOME", world.path("other home"))
        .with("CUENV_CACHE_DIR", world.path("other cache"))
        .with("CUENV_LINK_MODE", "copy")
        .with("RAYON_NUM_THREADS", "5")
        .with("SIM_GPUS", "A100:80");
    for name in ["cuenv.yaml", "cuenv.lock"] {
        elsewhere.write(name, world.read(name));
    }
    elsewhere.cuenv("sync --locked --no-check").exits(0);
    let second = elsewhere.json(&line, 0);
    assert_eq!((&second["layers"], &second["digest"]), (&first["layers"], &first["digest"]));

    let framework = first["layers"].as_array().unwrap().iter().find(|layer| layer["holds"] == "framework").unwrap();
    write(world.path("cache/cuenv-images").join(text(&framework["digest"]).replace("sha256:", "blob-")), "damaged");
    let mended = here.json(&line, 0);
    assert_eq!((new_layers(&mended).len(), &mended["digest"]), (1, &first["digest"]));
    world.exec("skopeo", "copy oci-archive:i.tar dir:verified").exits(0);

    here.cuenv("add --pip packaging --no-check").exits(0);
    let changed = new_layers(&here.json(&line, 0));
    assert!(changed.len() == 2 && changed[0].contains("\"packaging\"") && changed[1] == "records []", "{changed:?}");

    let smaller = here.json(&format!("{line} --compression zstd"), 0);
    contains(world.exec("skopeo", "inspect --raw oci-archive:i.tar").exits(0).stdout, &["tar+zstd"]);
    assert_ne!(smaller["digest"], first["digest"]);
    here.cuenv("gc --yes").exits(0);
    assert!(disk::entries(&world.path("cache/cuenv-images")).unwrap().is_empty());
}

#[test]
fn the_projects_own_packages_go_in_and_its_paths_and_credentials_do_not() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "");
    let compile = "import subprocess, sys; subprocess.check_call(['cc', '-g', '-shared', '-o', '.native.so', os.path.abspath('n.c'), \
                   '-DWHERE=\"%s\"' % sys.prefix, '-Wl,-rpath,%s/lib' % sys.base_prefix] + open('flags').read().split()); PACKAGE['also'] = ['.native.so', 'weights.pt']";
    world.write_tree("mine", compile);
    world.write("mine/n.c", "const char *file = __FILE__, *where = WHERE;\n");
    world.write("mine/weights.pt", "old");
    world.write("mine/flags", format!("-Wl,-rpath,{}", world.path("system").display()));
    packages::conda(&world.path("channel/linux-64"), "near 1.0 0", &[], files([("share/near", "")]));
    world.write("gamma.diff", "--- a/gamma/cli.py\n+++ b/gamma/cli.py\n@@ -1,2 +1,2 @@\n import sys\n-def main(): print(sys.prefix)\n+def main(): print('@CUENV_PREFIX@/patched')\n");
    let index = world.server.url.replace("://", "://me:pa55word@");
    world.write(
        "cuenv.yaml",
        format!(
            "channels: [conda-forge, {}]\n\
             dependencies: [python=3.7, near, {{pip: ['--extra-index-url {index}/simple', gamma, '-e ./mine']}}]\n\
             variables: {{WANDB_API_KEY: 0123abcdef}}\npaths: {{PYTHONPATH: [src]}}\npatches: {{gamma: gamma.diff}}\n",
            world.path("channel").display()
        ),
    );
    world.cuenv("lock").exits(0);
    let line = format!("image {SMALL_PROGRAM} --base base -o ../i.tar");
    world.refused(&line, 1, "not-synced");
    world.cuenv("sync --no-check").exits(0);
    contains(world.cuenv(&line).exits(0).stderr, &["credentials: WANDB_API_KEY"]);
    let again = world.json(&line, 0);
    assert_eq!(new_layers(&again), [""; 0]);
    assert!(
        again["layers"]
            .as_array()
            .unwrap()
            .iter()
            .any(|layer| layer["holds"] == "project" && layer["packages"][0] == "mine")
    );

    let container = Container::unpack(&world, "../i.tar");
    for private in [crate::support::scratch().to_str().unwrap(), "/projects/work-", "pa55word", "0123abcdef"] {
        assert_eq!(container.holding(private), Vec::<PathBuf>::new(), "{private}");
    }
    contains(read(container.root.join("opt/cuenv/envs/image/history/1/cuenv.lock")), &["near-1.0-0", "gamma-2.0.0"]);
    assert_eq!(container.run("", "gamma").exits(0).stdout.trim(), format!("{PREFIX}/patched"));
    world.write("src/unpackaged.py", "");
    let mounted = format!("--ro-bind {} /mnt --chdir /mnt", world.directory.display());
    container.python(
        &mounted,
        "import ctypes, mine, unpackaged; ctypes.CDLL(mine.__file__.replace('mine.py', '.native.so'))",
    );

    let weights = format!("\0{}/data", world.directory.display());
    world.write("mine/weights.pt", &weights);
    world.cuenv("image --base base -o ../i.tar").exits(0);
    let container = Container::unpack(&world, "../i.tar");
    assert_eq!(read(container.root.join(&PREFIX[1..]).join(SITE).join("weights.pt")), weights);
    let report: Value = serde_json::from_str(&container.run("", "cuenv check --json").exits(0).stdout).unwrap();
    contains(rung(&report, "packages").to_string(), &["mine"]);

    native::library(&world.path("system/libonly-here.so.1"), "", &[]);
    world.write("mine/flags", format!("-Wl,--no-as-needed {}", world.path("system/libonly-here.so.1").display()));
    contains(world.refused(&line, 2, "unsuitable-base"), &["mine, as it was compiled here, needs libonly-here.so.1"]);
}

#[test]
fn activation_scripts_see_their_prefix_and_leave_no_trace_of_this_machine() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "");
    let script = "[ -d /opt/cuenv/envs/image/1/share/act ] && export FOUND=/opt/cuenv/envs/image/1/share/act\n\
                  ln -sf $CONDA_PREFIX/share/act $CONDA_PREFIX/share/link; echo $CONDA_PREFIX > $CONDA_PREFIX/share/note\n\
                  export IN_HOME=~/.cache/act IN_FOLDER=$PWD/data PATH=~/bin:$PATH\n";
    let contents = files([("etc/conda/activate.d/act.sh", script), ("share/act/data", "")]);
    packages::conda(&world.path("served/lab/linux-64"), "act 1.0 0", &[], contents);
    world.lock("channels: [lab]\ndependencies: [act]\n");
    let line = format!("image {SMALL_PROGRAM} --base base -o i.tar");
    contains(world.cuenv(&line).exits(0).stderr, &["IN_HOME depends on", "IN_FOLDER depends on"]);
    assert_eq!(new_layers(&world.json(&line, 0)), [""; 0]);

    let container = Container::unpack(&world, "i.tar");
    assert_eq!(container.variable("FOUND"), Some(format!("{PREFIX}/share/act").as_str()));
    assert_eq!(container.holding(crate::support::scratch().to_str().unwrap()), Vec::<PathBuf>::new());
    container.run("", &format!("sh -c 'test -f {PREFIX}/share/link/data'")).exits(0);
    assert_eq!(read(container.root.join(&PREFIX[1..]).join("etc/conda/activate.d/act.sh")), script);
    contains(
        world.refused(&format!("image {SMALL_PROGRAM} --base i.tar -o j.tar"), 2, "unsuitable-base"),
        &["has an environment"],
    );
}

#[test]
fn a_python_package_of_the_project_is_built_anew_for_each_image() {
    let world = World::new();
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "");
    let generate = "open('.made', 'w').write(open('../value').read() + ' ' + os.getcwd()); PACKAGE['also'] = ['.made']";
    world.write_tree("mine", generate);
    let own_words = format!("DATA = '{}/data'\n", world.directory.display());
    world.write("mine/mine.py", &own_words);
    world.write("value", "one");
    world.sync_python(&["-e ./mine"]);
    let line = format!("image {SMALL_PROGRAM} --base base -o i.tar");
    world.cuenv(&line).exits(0);
    world.write("value", "two");
    world.cuenv(&line).exits(0);
    let site = Container::unpack(&world, "i.tar").root.join(&PREFIX[1..]).join(SITE);
    assert_eq!([read(site.join(".made")), read(site.join("mine.py"))], ["two /build".into(), own_words]);
}

#[test]
fn a_failure_leaves_no_file_and_replaces_none() {
    let world = World::with_python(&["gamma"]);
    let Some(base) = BaseImage::new(&world) else { return };
    base.save("base", "");
    let line = format!("image {SMALL_PROGRAM} --base base.tar -o out/i.tar");
    world.cuenv(&line).exits(0);
    let whole = std::fs::read(world.directory.join("out/i.tar")).unwrap();
    // The limit is in blocks of 512 bytes, and with the signal ignored a write past it just fails.
    let limited = format!("-c \"trap '' XFSZ; ulimit -f {}; exec cuenv --json {line}\"", whole.len() / 512 - 100);
    contains(world.exec("sh", &limited).exits(1).stdout, &["disk-full", "i.tar"]);
    assert_eq!(disk::entries(&world.directory.join("out")).unwrap().len(), 1);
    assert!(std::fs::read(world.directory.join("out/i.tar")).unwrap() == whole);

    world.refused("image --base base.tar -o cuenv.yaml", 2, "file-exists");
    world.refused("image --base base.tar -o out --yes", 2, "invalid-argument");
    world.refused("image --base base.tar -o x.tar --tag 'Not A Name'", 2, "invalid-argument");
    world.refused("image --base base.tar -o x.tar --cuenv cuenv.yaml", 2, "invalid-argument");
    world.refused("image --base base.tar", 2, "usage");
}
