//! Real Windows wheels from PyPI.

use cuenv::prefix::tools::UV_VERSION;

use crate::{
    support::{packages::source_tree, sandbox::*, scratch, write},
    user::*,
};

/// Locked by this machine's own cuenv, which on Linux makes it a lock from another system.
fn sync_from_a_teammates_lock(user: &User, wheels: &str) {
    user.write("cuenv.yaml", format!("platforms: [win-64]\ndependencies:\n  - python=3.9\n  - pip: {wheels}\n"));
    let native =
        Sandbox::bare(&scratch().join("windows")).online().with("CUENV_CACHE_DIR", scratch().join("real-cache"));
    let mut locker = if cfg!(windows) { (**user).clone() } else { native };
    locker.directory = user.directory.clone();
    locker.cuenv("lock").exits(0);
    user.cuenv("sync --locked --no-check").exits(0);
}

#[test]
#[ignore = "needs Windows or Wine, conda-forge and PyPI"]
fn uv_resolves_and_builds_and_what_pip_installed_is_carried() {
    let user = User::new();
    sync_from_a_teammates_lock(&user, &format!("[uv=={}]", UV_VERSION));
    // Some mirrors of conda-forge have no uv for win-64, so the one from its makers' wheel stands in.
    let tool = scratch().join(format!("windows-cache/tools/uv-{}", UV_VERSION));
    write(
        tool.join("Library/bin/uv.exe"),
        std::fs::read(local(&user.json("info", 0)["prefix"]).join("Scripts/uv.exe")).unwrap(),
    );
    write(tool.join(".cuenv-ready"), "");

    user.cuenv("run -- pip install tabulate==0.9.0").exits(0);
    for (name, contents) in &source_tree("mine", "") {
        write(user.path("my tree").join(name), contents);
    }
    user.cuenv(&format!("add --no-check --pip six '{}'", spelled(user.path("my tree")))).exits(0);
    user.cuenv("add --no-check --pip idna").exits(0);
    assert_eq!(user.python("", "import six, idna, mine; print(mine.VALUE)"), "1");
    // The Python that pip's launcher first named is gone by now.
    contains(user.feeding("1 2\n").cuenv("run -- tabulate").exits(0).stdout, &["1  2"]);
}

#[test]
#[ignore = "needs Windows or Wine, conda-forge and 1 GB from PyPI"]
fn nvidias_dlls_are_walked_and_their_architectures_listed() {
    let user = User::new();
    let wheels = "[nvidia-cudnn-cu12==9.1.0.70, nvidia-cublas-cu12==12.4.5.8, tabulate==0.9.0]";
    sync_from_a_teammates_lock(&user, wheels);
    contains(user.feeding("1 2\n").cuenv("run -- tabulate").exits(0).stdout, &["1  2"]);

    let report = user.json("which", 0);
    assert_eq!(&ladder(&report)[1..2], "p", "{report:#}");
    let cublas = named(&report["libraries"], "cublasLt");
    let cudnn = named(&report["libraries"], "cudnn_ops");
    assert_eq!((text(&cublas["version"]), text(&cublas["reason"])), ("12.4.5", "beside its importer"));
    for library in [cublas, cudnn] {
        let listed = library["architectures"].as_array().unwrap();
        assert!([70, 80, 90].iter().all(|sm| listed.contains(&(*sm).into())), "{library:#}");
    }

    std::fs::remove_file(local(&cublas["path"])).unwrap();
    contains(
        user.json("check", 3)["findings"].to_string(),
        &["cublasLt64_12.dll is missing, and cublas64_12.dll needs it"],
    );
}
