//! Archives and locks that try to write outside their place, and packages' own scripts.

use cuenv::util::files;
use tar::EntryType::{Link, Regular, Symlink};

use crate::{
    lab::spec,
    packages::{self, Files},
    support::{read, sandbox::*, write},
    world::World,
};

#[test]
fn no_conda_package_writes_outside() {
    let world = World::lab();
    // Short, to fit a tar header.
    let outside = tempfile::tempdir().unwrap();
    let victim = write(outside.path().join("victim"), "safe");
    let folder = outside.path().to_str().unwrap();
    let absolute = victim.to_str().unwrap();
    let climbing = format!("{}{}", "../".repeat(20), &absolute[1..]);
    let cases: [&[_]; 8] = [
        &[(Regular, absolute, "")],
        &[(Regular, &climbing, "")],
        &[(Link, "share/victim", absolute)],
        &[(Symlink, "out", folder), (Regular, "out/victim", "")],
        &[(Symlink, "out", folder), (Symlink, "out/victim", "x")],
        &[(Symlink, "etc", folder)],
        &[(Symlink, "odd", "/proc/self/../../tmp")],
        &[(Symlink, "here", "."), (Symlink, "up", "here/..")],
    ];
    for (index, members) in cases.into_iter().enumerate() {
        packages::conda_with(
            &world.path(&format!("served/bad{index}/linux-64")),
            "bad 1.0 0",
            &[],
            Files::new(),
            members,
        );
        world.write("cuenv.yaml", format!("dependencies: ['bad{index}::bad']\n"));
        world.refused("sync --no-check", 1, "unsafe-archive");
    }
    packages::conda_with(
        &world.path("served/own/linux-64"),
        "bad 1.0 0",
        &[],
        Files::new(),
        &[(Symlink, ".cuenv-files-1", absolute)],
    );
    world.write("cuenv.yaml", "dependencies: ['own::bad']\n");
    world.cuenv("sync --no-check").exits(1);
    // A link to a file outside is kept, and never written through by another package.
    let subdir = world.path("served/pair/linux-64");
    packages::conda_with(&subdir, "linker 1.0 0", &[], Files::new(), &[(Symlink, "share/x", absolute)]);
    packages::conda(&subdir, "writer 1.0 0", &["linker"], packages::files([("share/x", "spoiled")]));
    world.write("cuenv.yaml", "dependencies: ['pair::writer']\n");
    assert_eq!(
        read(std::path::Path::new(text(&world.json("sync --no-check", 0)["prefix"])).join("share/x")),
        "spoiled"
    );
    assert_eq!(read(&victim), "safe");
    assert_eq!(files::entries(outside.path()).unwrap().len(), 1);
}

#[test]
fn nor_does_a_wheel_or_a_lock() {
    let world = World::new();
    for (index, name) in
        ["../../../escaped", "/tmp/cuenv-escaped", "a-1.data/data/../../../escaped"].into_iter().enumerate()
    {
        packages::wheel(&world.path("served/simple"), &format!("bad{index} 1.0"), &[], packages::files([(name, "")]));
        world.write("cuenv.yaml", format!("dependencies: [python=3.7, {{pip: [bad{index}]}}]\n"));
        world.refused("sync --no-check", 1, "unsafe-archive");
    }
    world.write("cuenv.yaml", "dependencies: [python=3.7, {pip: [gamma]}]\n");
    world.cuenv("lock").exits(0);
    let lock = world.read("cuenv.lock");
    let python = cuenv::regex!(r"(?m)^- conda: .*/python-3\.7.*\n");
    for (spoiled, status, code) in [
        (python.replace(&lock, "$0  python_site_packages_path: ../../escaped\n").into_owned(), 1, "unsafe-archive"),
        (lock.replace("/gamma-2", "/..%2F..%2Fgamma-2"), 2, "invalid-lock"),
        (python.replace(&lock, "$0  build: x/../../../escaped\n").into_owned(), 2, "invalid-lock"),
        (lock.replace("name: gamma", "name: ../gamma"), 2, "invalid-lock"),
    ] {
        world.write("cuenv.lock", spoiled);
        world.refused("sync --locked --no-check", status, code);
    }
    let mut written = files::files_under(&world.path("")).unwrap();
    written.retain(|file| file.iter().any(|part| part == "escaped"));
    assert!(written.is_empty(), "{written:?}");
    assert!(!std::path::Path::new("/tmp/cuenv-escaped").exists());
}

#[test]
fn a_link_script_runs_only_where_the_user_allows_it() {
    let world = World::lab();
    for (name, script) in
        [("marker", "echo $PKG_NAME $PKG_VERSION > \"$PREFIX/ran\"\n"), ("failing", "echo no luck >&2; exit 4\n")]
    {
        packages::conda(
            &world.path("served/lab/linux-64"),
            &format!("{name} 1.0 0"),
            &[],
            packages::files([(&format!("bin/.{name}-post-link.sh"), script)]),
        );
    }
    world.write("cuenv.yaml", spec("marker failing") + "variables: {CUENV_LINK_SCRIPTS: all}\n");
    let ran = |report: &serde_json::Value| std::fs::read_to_string(format!("{}/ran", text(&report["prefix"]))).ok();
    let report = world.json("sync --no-check", 0);
    contains(report["findings"].to_string(), &["link-script-skipped", "CUENV_LINK_SCRIPTS=marker"]);
    assert_eq!(ran(&report), None);
    let inside = world.cuenv("run -- cuenv repair --no-check --json").exits(0).stdout;
    assert_eq!(ran(&serde_json::from_str(&inside).unwrap()), None);
    assert_eq!(ran(&world.with("CUENV_LINK_SCRIPTS", "marker").json("repair --no-check", 0)).unwrap(), "marker 1.0\n");
    contains(
        world.with("CUENV_LINK_SCRIPTS", "all").refused("repair --no-check", 1, "link-script-failed"),
        &["no luck"],
    );
}
