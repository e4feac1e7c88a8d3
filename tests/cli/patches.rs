//! `cuenv patch` and `patches:`, and edits through hard links.

use std::path::Path;

use cuenv::util::os;

use crate::{
    packages::{self, files},
    support::{read, sandbox::*, script, write},
    world::{SITE, World},
};

const VALUE: &str = "import lib; print(lib.VALUE)";

/// Its wheel is this test's alone, so that an edit spoils no other test's cache.
fn with_lib() -> World {
    let world = World::new();
    let unique = world.directory.display().to_string();
    let contents =
        files([("lib/__init__.py", "VALUE = 'old'\r\n"), ("lib/gone.py", "X = 1\n"), ("lib/own.txt", &unique)]);
    packages::wheel(&world.path("served/simple"), "lib 1.0", &[], contents);
    world.sync_python(&["lib"]);
    world
}

fn clone_in(world: &World, folder: &str) -> Sandbox {
    let copy = format!("-c 'mkdir ../{folder} && cp -r . ../{folder}'");
    world.exec("sh", &copy).exits(0);
    let clone = world.at(&format!("../{folder}"));
    clone.cuenv("sync --locked --no-check").exits(0);
    clone
}

#[test]
fn edits_become_a_patch_that_every_clone_and_pack_gets() {
    let world = with_lib();
    let other = clone_in(&world, "other");
    let opened = world.json("patch Lib", 0);
    let folder = Path::new(text(&opened["folders"][0]));
    assert!(!folder.join("__init__.py").metadata().unwrap().permissions().readonly());
    std::fs::write(folder.join("__init__.py"), "from .sub.new import VALUE\r\n").unwrap();
    std::fs::remove_file(folder.join("gone.py")).unwrap();
    write(folder.join("sub/new.py"), "VALUE = 'new'");
    write(folder.join("sub/__init__.py"), "");
    write(folder.join("weights.bin"), [0, 1]);
    script(folder.join("run me.sh"), "mixed\r\nends\n");
    assert_eq!(other.python("", VALUE), "old");

    assert_eq!(world.json("patch lib --no-check", 0)["patch"], "patches/lib.diff");
    contains(world.read("cuenv.yaml"), &["patches:\n  lib: patches/lib.diff"]);
    assert_eq!(world.json("info", 0)["unmanaged_files"].to_string(), format!("[\"{SITE}/lib/weights.bin\"]"));
    assert_eq!(world.json("patch lib", 0)["recorded"], false);
    assert_eq!(world.json("repair --no-check", 0)["restored"].to_string(), "[]");
    let clone = clone_in(&world, "clone");
    assert_eq!(
        clone.python("", "import lib, os; print(lib.VALUE, os.path.exists(lib.__path__[0] + '/gone.py'))"),
        "new False"
    );

    let fresh = clone.json("info", 0);
    let script = Path::new(text(&fresh["prefix"])).join(SITE).join("lib/run me.sh");
    assert!(os::is_executable(&script) && read(&script) == "mixed\r\nends\n");
    world.exec("git", "apply --summary patches/lib.diff").exits(0);

    world.cuenv("pack -o ../p.pack").exits(0);
    world.cuenv("unpack ../p.pack packed --no-check").exits(0);
    assert_eq!(world.python("-n packed", VALUE), "new");
    world.cuenv("patch -n packed lib --remove --no-check").exits(0);
    assert_eq!(world.python("-n packed", VALUE), "old");
}

#[test]
fn a_patch_to_a_script_names_no_generation() {
    let world = World::with_python(&["gamma"]);
    world.cuenv("patch gamma").exits(0);
    let path = world.prefix(".").join("bin/gamma");
    script(&path, &read(&path).replace("import sys\n", "import sys; print('patched')\n"));
    world.cuenv("patch gamma --no-check").exits(0);
    assert!(!world.read("patches/gamma.diff").contains("/projects/"));
    contains(clone_in(&world, "clone").cuenv("run -- gamma").exits(0).stdout, &["patched", "/projects/clone-"]);
}

#[test]
fn a_patch_is_an_input_however_it_was_saved_and_one_that_does_not_fit_changes_nothing() {
    let world = with_lib();
    world.write("cuenv.yaml", world.read("cuenv.yaml") + "patches: {lib: fix.diff}\n");
    let patch = |file: &str, old: &str, new: &str| {
        format!("--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-VALUE = '{old}'\n+VALUE = '{new}'\n")
    };
    world.write("fix.diff", patch("src/lib/__init__.py", "old", "first"));
    assert_eq!(world.python("", VALUE), "first");
    let saved = format!("\u{feff}{}", patch("lib/__init__.py", "old", "second").replace('\n', "\r\n"));
    world.write("fix.diff", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(world.python("", VALUE), "second");
    world.write("fix.diff", patch("lib/__init__.py", "old", "unended").trim_end());
    world.cuenv("sync --no-check").exits(0);
    assert_eq!(read(world.site(".").join("lib/__init__.py")), "VALUE = 'unended'\r\n");

    let before = world.prefix(".");
    for (text, reason) in [
        (patch("lib/__init__.py", "other", "third"), "lib/__init__.py"),
        (patch("pip/__init__.py", "old", "third"), "is not in that package"),
        ("--- /dev/null\n+++ b/lib/../../x.py\n@@ -0,0 +1 @@\n+1\n".into(), "is not in that package"),
        (format!("Only in b/lib: new.py\n{}", patch("lib/__init__.py", "old", "third")), "Only in"),
        ("no diff".into(), "fix.diff"),
    ] {
        world.write("fix.diff", text);
        contains(world.refused("sync", 1, "patch-failed"), &[reason]);
    }
    assert_eq!(world.prefix("."), before);
    contains(world.refused("patch nothing --remove", 2, "invalid-argument"), &["has no patch"]);
}

#[test]
fn an_edit_through_a_hard_link_is_noticed_in_every_environment_and_spreads_no_further() {
    let world = with_lib();
    let other = clone_in(&world, "other");
    let file = world.site(".").join("lib/__init__.py");
    os::set_mode(&file, false, true).unwrap();
    std::fs::write(&file, "VALUE = 'new'\r\n").unwrap();

    contains(other.cuenv("sync").exits(0).stderr, &["edited through a hard link", "lib/__init__.py"]);
    contains(other.json("check", 0)["findings"].to_string(), &["shared-file-edited"]);
    assert_eq!(clone_in(&world, "later").python("", VALUE), "old");
    other.cuenv("repair --no-check").exits(0);
    assert_eq!(other.python("", VALUE), "old");

    world.cuenv("patch lib --no-check").exits(0);
    contains(read(world.directory.join("patches/lib.diff")), &["-VALUE = 'old'\r\n+VALUE = 'new'\r\n"]);
}
