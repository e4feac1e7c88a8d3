//! "Up to date" covers every input, as it was when it was read.

use crate::{
    packages::{self, module},
    support::sandbox::*,
    world::World,
};

/// Each command that may not update the lock refuses to go on.
#[track_caller]
fn assert_stale(user: &Sandbox, because_of: &str) {
    contains(user.refused("lock --check", 1, "lock-stale"), &[because_of]);
    user.refused("sync --locked", 1, "lock-stale");
    user.refused("run --no-sync -- true", 125, "environment-stale");
}

#[test]
fn a_rebuilt_archive_a_relinked_include_and_a_variable_make_the_lock_stale() {
    let world = World::new();
    packages::wheel(&world.directory, "local 1.0", &[], module("local", "first"));
    world.write("a.txt", "gamma==${GAMMA}");
    world.write("b.txt", "tk");
    std::os::unix::fs::symlink("a.txt", world.directory.join("requirements.txt")).unwrap();
    let world = World { sandbox: world.with("GAMMA", "1.0.0"), ..world };
    world.sync_python(&["./local/local-1.0-py3-none-any.whl", "-r requirements.txt"]);
    assert_stale(&world.with("GAMMA", "2.0.0"), "gamma==2.0.0");

    packages::wheel(&world.directory, "local 1.0", &[], module("local", "second"));
    assert_stale(&world, "local-1.0-py3-none-any.whl");
    assert_eq!(world.python("", "import local; print(local.__version__)"), "second");

    world.exec("ln", "-sf b.txt requirements.txt").exits(0);
    assert_stale(&world, "+ pip: tk");
    world.cuenv("sync --no-check").exits(0);
    contains(world.cuenv("rollback").exits(0).stderr, &["will undo this rollback", "./requirements.txt"]);
}

#[test]
fn a_file_that_a_build_reads_for_its_requirements_is_an_input() {
    let world = World::new();
    let backend = String::from_utf8(packages::source_tree("mine", "")["backend.py"].clone()).unwrap();
    world.write_tree("mine", "");
    let with_needs = "metadata + ''.join('Requires-Dist: ' + line for line in open('needs.txt'))\n";
    world.write("mine/backend.py", backend.replace("= metadata\n", &format!("= {with_needs}")));
    world.write("mine/needs.txt", "tk\n");
    world.sync_python(&["-e ./mine"]);
    world.write("mine/mine.py", "VALUE = 2");
    world.cuenv("run --no-sync -- true").exits(0);

    world.write("mine/needs.txt", "tk\nalpha\n");
    assert_stale(&world, "mine/needs.txt");
    assert_eq!(world.python("", "import alpha; print(alpha.__version__)"), "0.9.0");
    world.write("mine/needs.txt", "");
    world.cuenv("lock --offline").exits(0);
    assert!(!world.read("cuenv.lock").contains("alpha"));
}

#[test]
fn a_copied_tree_is_stale_with_its_source_and_not_with_what_jobs_and_builds_write() {
    let world = World::new();
    let setup = "import time; open('info.h', 'w').write(str(time.time())); source = open('mine.py').read().split('#')[0]; \
        open('mine.py', 'w').write(source + '#' + str(time.time()))";
    world.write_tree("mine", setup);
    world.write("mine/runs/train.py", "");
    world.sync_python(&["./mine"]);
    // The header is not installed, so only a second build tells it from someone's edit.
    world.cuenv("sync --no-check").exits(0);
    world.write("mine/slurm-1.out", "");
    world.write("mine/runs/metrics.json", "");
    assert_eq!(world.json("sync", 0)["switched"], false);

    world.write("mine/mine.py", "VALUE = 2");
    world.refused("run --no-sync -- true", 125, "environment-stale");
    assert_eq!(world.python("", "import mine; print(mine.VALUE)"), "2");
    world.cuenv("run --no-sync -- true").exits(0);
    world.write("mine/pkg/dist/__init__.py", "");
    assert_eq!(world.json("sync --locked --no-check", 0)["switched"], true);
}

#[test]
fn a_file_of_any_kind_that_a_tree_installs_is_its_source() {
    let world = World::new();
    world.write_tree("mine", "");
    let packed = "{name: pathlib.Path(name).read_bytes() for name in names}";
    let with_data = "{'net.bin': open('data/net.' + 'bin').read(), 'mine.py': open('mine.py').read()}";
    world.write("mine/backend.py", world.read("mine/backend.py").replace(packed, with_data));
    world.write("mine/data/net.bin", "first");
    world.sync_python(&["./mine"]);
    world.write("mine/data/net.bin", "later");
    assert_eq!(world.python("", "import mine; print(open(mine.__file__[:-7] + 'net.bin').read())"), "later");
}

#[test]
fn an_edit_during_a_sync_is_not_taken_for_installed() {
    let world = World::new();
    let included = world.write("requirements.txt", "./mine\n");
    // The generation's folder exists only once the lock is made.
    let setup = format!(
        "import os\nif 'CUENV_PREFIX' in os.environ: open('{}', 'w').write('./mine\\ntk\\n')",
        included.display()
    );
    world.write_tree("mine", &setup);
    world.sync_python(&["-r requirements.txt"]);
    assert_stale(&world, "+ pip: tk");
}
