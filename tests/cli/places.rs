//! Environments that have moved, are broken, or lie at odd paths.

use cuenv::util::files;

use crate::{
    packages::{self, module},
    support::{sandbox::*, script, write},
    world::World,
};

#[test]
fn a_moved_home_is_noticed_and_repaired_with_what_was_added() {
    let world = World::with_python(&["gamma"]);
    world.cuenv("create named --file cuenv.yaml --no-check").exits(0);
    world.cuenv("patch -n named gamma").exits(0);
    write(world.site("named").join("gamma/extra.py"), "VALUE = 1\n");
    world.cuenv("patch -n named gamma --no-check").exits(0);
    let old = world.prefix("named");
    script(
        old.join("bin/tool"),
        &format!("#!{}/bin/python\nimport gamma.extra, sys; print(sys.prefix)", old.display()),
    );
    std::fs::rename(world.path("home"), world.path("disk")).unwrap();

    let user = world.with("CUENV_HOME", world.path("disk"));
    assert_eq!(named(&user.json("list", 0)["environments"], "named")["moved"], true);
    assert_eq!(first(&user.json("check named", 3), "environment-moved")["fix"], "cuenv repair -n named");
    contains(user.refused("run -n named -- pip -V", 125, "environment-moved"), &["cuenv repair -n named"]);
    user.cuenv("repair named --no-check").exits(0);
    contains(user.cuenv("run -n named -- tool").exits(0).stdout, &["/disk/envs/named/"]);
    contains(user.cuenv("run -- pip -V").exits(0).stdout, &["/disk/projects/"]);
    assert_eq!(user.json("gc --all --dry-run", 0)["kept"].to_string().matches("it holds").count(), 0);
}

#[test]
fn run_never_falls_through_to_the_systems_pip_and_sync_restores_lost_code() {
    let world = World::with_python(&["gamma"]);
    script(world.path("system/pip"), "#!/bin/sh\n");
    let user = world.with("PATH", world.path("system"));
    let pip = script(world.prefix(".").join("bin/pip"), "#!/gone/python\n");
    contains(user.cuenv("run -- pip").exits(126).stderr, &["cuenv repair"]);
    std::fs::remove_file(pip).unwrap();
    contains(user.cuenv("run -- pip").exits(127).stderr, &["not in the environment"]);

    std::fs::remove_file(world.site(".").join("gamma/cli.py")).unwrap();
    contains(world.cuenv("sync --no-check").exits(0).stderr, &["Restored", "gamma/cli.py"]);
    world.cuenv("run -- gamma").exits(0);
}

#[test]
fn odd_characters_in_any_path_work_or_are_refused_by_name() {
    const ODD: &str = "t/thompson/a b#c%41é";
    let world = World::new();
    let user = world.at(ODD).with("CUENV_HOME", world.path(ODD));
    packages::wheel(&user.directory, "local 1.0", &[], module("local", "1.0"));
    packages::wheel(&user.directory, "other 1.0", &[], module("other", "1.0"));
    world.write_tree("copied", "");
    world.write_tree("editable", "");
    user.exec("mv", "../../../copied ../../../editable .").exits(0);
    let lines = "gamma, ./local/local-1.0-py3-none-any.whl, ./copied, -e ./editable";
    user.write("cuenv.yaml", format!("dependencies: [python=3.7, pip, {{pip: [{lines}]}}]"));
    user.cuenv("run -- pip install other/other-1.0-py3-none-any.whl").exits(0);
    user.cuenv("sync --adopt --no-check").exits(0);
    contains(user.cuenv("run -- gamma").exits(0).stdout, &[ODD]);
    assert_eq!(user.python("", "import copied, editable, local, other; print(other.__version__)"), "1.0");
    assert_eq!(user.json("info", 0)["unmanaged"].to_string(), "[]");

    packages::wheel(&user.directory.join("a #b"), "cut 1.0", &[], module("cut", "1.0"));
    let after_a_space = user.at(&format!("{}/a #b", user.directory.display()));
    contains(after_a_space.cuenv("add --pip cut/cut-1.0-py3-none-any.whl").exits(2).stderr, &["`#` after a space"]);

    let quoted = user.with("CUENV_HOME", world.path("O'Brien"));
    contains(quoted.refused("sync", 1, "prefix-unusable"), &["the character '", "CUENV_HOME"]);
}

#[test]
fn what_programs_copy_out_is_writable_and_code_is_not() {
    let world = World::with_python(&[]);
    world.cuenv("run -- python -m venv --without-pip copy").exits(0);
    let is_read_only =
        |path: &std::path::PathBuf| !path.is_symlink() && path.metadata().unwrap().permissions().readonly();
    let copied = files::files_under(&world.directory.join("copy")).unwrap();
    assert!(copied.len() > 3 && !copied.iter().any(is_read_only), "{copied:?}");
    assert!(is_read_only(&world.site(".").join("../os.py")));
}
