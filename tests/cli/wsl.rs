//! WSL, staged under `CUENV_HOST_ROOT` with the simulated driver.

use cuenv::util::paths;

use crate::{
    host::driver_copy,
    support::{native, sandbox::*, write},
    world::World,
};

/// WSL2 with a GPU, whose driver the loader's cache knows.
fn wsl(world: &World) -> Sandbox {
    write(world.path("host/proc/sys/kernel/osrelease"), "5.15.0-microsoft-standard-WSL2\n");
    write(world.path("host/dev/dxg"), "");
    write(world.path("host/proc/mounts"), "C:\\134 /mnt/c 9p rw,noatime,aname=drvfs;path=C:\\;uid=1000 0 0\n");
    driver_copy(&world.path("host/usr/lib/wsl/lib"), "1.1");
    world.with("LD_LIBRARY_PATH", world.path("host/usr/lib/wsl/lib")).with("SIM_GPUS", "RTX 3090:86")
}

#[test]
fn a_linux_driver_package_is_named_and_loses_under_cuenv() {
    let world = World::with_torch();
    native::library(&world.path("distribution/libcuda.so.1"), "int cuInit(unsigned flags) { return 100; }", &[]);
    let user = wsl(&world).with("LD_LIBRARY_PATH", world.path("distribution"));
    let report = user.json(&format!("doctor --prefix {}", world.prefix("t").display()), 3);
    contains(text(&first(&report, "wsl-libcuda-shadowed")["proof"]), &["the problem is gone"]);
    assert_eq!(ladder(&user.json("check t", 0)), "ppppppp");
    assert_eq!(user.python("-n t", "import torch; print(torch.cuda.is_available())"), "True");
    let shell = r#"--norc -c 'eval "$(cuenv hook bash)"; cuenv activate t; echo $LD_LIBRARY_PATH; cuenv deactivate; echo $LD_LIBRARY_PATH'"#;
    let own = world.path("host/usr/lib/wsl/lib");
    let theirs = world.path("distribution");
    assert_eq!(user.exec("bash", shell).stdout, format!("{0}:{1}\n{1}\n", own.display(), theirs.display()));
}

#[test]
fn a_wsl_that_cannot_reach_the_gpu_says_why() {
    let world = World::with_torch();
    let user = wsl(&world);
    let report = user.with("SIM_CUDA", "10020").json("check t", 3);
    contains(first(&report, "driver-too-old").to_string(), &["452.39", "driver in Windows"]);
    contains(
        first(&user.with("SIM_FAIL", "cuInit:35").json("check t", 3), "driver-too-old").to_string(),
        &["never inside WSL"],
    );
    std::fs::remove_file(world.path("host/dev/dxg")).unwrap();
    first(&user.with("SIM_FAIL", "cuInit:100").json("check t", 3), "wsl-no-dxg");
    write(world.path("host/proc/sys/kernel/osrelease"), "4.4.0-19041-Microsoft\n");
    let report = user.without("SIM_GPUS").with("WSL_DISTRO_NAME", "Debian").json("check t", 3);
    assert_eq!(first(&report, "wsl1")["fix"], "wsl.exe --set-version Debian 2");
}

#[test]
fn what_shows_through_from_windows_is_named() {
    let world = World::with_torch();
    let user = wsl(&world);
    assert_eq!(user.json("check t", 0)["findings"], serde_json::json!([]));
    let toolkit = "/mnt/c/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.4/bin";
    let report = user.with("PATH", format!("/usr/bin:/mnt/c/Windows:{toolkit}")).json("check t", 0);
    assert_eq!(first(&report, "wsl-windows-toolkit")["evidence"], serde_json::json!([toolkit]));
    let home = paths::real(&world.path("home"));
    write(world.path("host/proc/mounts"), format!("D: {} drvfs rw 0 0\n", home.display()));
    first(&user.json("check t", 0), "wsl-windows-drive");
}
