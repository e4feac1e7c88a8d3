//! Causes in the machine, staged under `CUENV_HOST_ROOT` with the simulated driver.

use crate::{
    support::{native, sandbox::*, skip, write},
    world::World,
};

const CARD: [(&str, &str); 3] = [
    ("sys/bus/pci/devices/0/vendor", "0x10de\n"),
    ("sys/bus/pci/devices/0/class", "0x030000\n"),
    ("sys/bus/pci/devices/0/device", "0x2204\n"),
];
const MODULE: (&str, &str) =
    ("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.14  Thu Feb 22\n");
const CONTROL: (&str, &str) = ("dev/nvidiactl", "");
const UVM: (&str, &str) = ("dev/nvidia-uvm", "");
/// A folder cannot be opened for writing, even by root.
const REFUSED_CONTROL: (&str, &str) = ("dev/nvidiactl/x", "");
const CONTAINER: (&str, &str) = (".dockerenv", "");

fn machine(world: &World, files: &[(&str, &str)]) -> Sandbox {
    cuenv::util::files::remove(&world.path("host")).unwrap();
    for (path, contents) in CARD.iter().chain(files) {
        write(world.path("host").join(path), contents);
    }
    world.with("SIM_GPUS", "RTX 3090:86")
}

pub fn driver_copy(folder: &std::path::Path, release: &str) {
    write(folder.join(format!("libcuda.so.{release}")), std::fs::read(native::driver().join("libcuda.so.1")).unwrap());
    cuenv::util::os::symlink(format!("libcuda.so.{release}").as_ref(), &folder.join("libcuda.so.1")).unwrap();
}

#[test]
fn a_driver_that_does_not_start_is_explained_by_the_machine() {
    let world = World::with_torch();
    let cases: [(&[_], _, _); 10] = [
        (&[], "cuInit:100", "kernel-module-missing"),
        (&[("proc/modules", "nouveau 1 0\n")], "cuInit:100", "kernel-module-missing"),
        (&[MODULE, CONTROL, UVM], "cuInit:803", "driver-library-mismatch"),
        (&[MODULE, CONTROL, UVM], "cuInit:999", "uvm-after-suspend"),
        (&[MODULE, CONTROL], "cuInit:999", "uvm-node-missing"),
        (&[MODULE, CONTROL, UVM], "cuInit:802", "fabric-manager-down"),
        (&[MODULE, REFUSED_CONTROL], "cuInit:100", "device-permissions"),
        (&[MODULE, REFUSED_CONTROL, CONTAINER], "cuInit:100", "container-lost-gpu"),
        (&[MODULE, CONTAINER], "cuInit:100", "container-without-gpu"),
        (&[MODULE, CONTROL, UVM], "cuInit:34", "stub-libcuda"),
    ];
    for (files, fault, code) in cases {
        let report = machine(&world, files).with("SIM_FAIL", fault).json("doctor t", 3);
        first(&report, code);
        assert_eq!(ladder(&report), "pppfnnn");
    }
}

#[test]
fn with_no_driver_the_hardware_decides_between_failed_and_not_checked() {
    let world = World::with_torch();
    let report = world.without("LD_LIBRARY_PATH").json("doctor t", 0);
    if !report["driver"].is_null() {
        return skip("this machine has a real driver");
    }
    assert_eq!((ladder(&report).as_str(), text(&first(&report, "no-gpu")["severity"])), ("pppnnnn", "note"));
    contains(
        text(&first(&machine(&world, &[]).without("LD_LIBRARY_PATH").json("doctor t", 3), "no-driver")["message"]),
        &["RTX 3090"],
    );
    first(
        &machine(&world, &[MODULE, CONTAINER]).without("LD_LIBRARY_PATH").json("doctor t", 3),
        "container-without-gpu",
    );
    let user = machine(&world, &[MODULE, CONTROL, UVM]).without("LD_LIBRARY_PATH");
    driver_copy(&world.path("host/usr/local/nvidia/lib64"), "550.54.14");
    contains(text(&first(&user.json("doctor t", 3), "driver-not-on-path")["proof"]), &["the problem is gone"]);
}

#[test]
fn another_libcuda_in_front_of_the_real_one_is_named() {
    let world = World::with_torch();
    let user = machine(&world, &[MODULE, CONTROL, UVM]);
    let doctor = format!("doctor --prefix {}", world.prefix("t").display());
    native::library(&world.path("cuda/stubs/libcuda.so.1"), "int cuInit(unsigned flags) { return 34; }", &[]);
    contains(
        text(&first(&user.searching(&world.path("cuda/stubs")).json(&doctor, 3), "stub-libcuda")["proof"]),
        &["the problem is gone"],
    );
    assert_eq!(ladder(&user.searching(&world.path("cuda/stubs")).json("check t", 0)), "ppppppp");

    driver_copy(&world.path("cuda/compat"), "570.86.10");
    let report = user.searching(&world.path("cuda/compat")).with("SIM_FAIL", "cuInit:804").json("doctor t", 3);
    contains(
        first(&report, "driver-library-mismatch").to_string(),
        &["forward-compatibility", "kernel module 550.54.14, library 570.86.10", "export LD_LIBRARY_PATH="],
    );
}

#[test]
fn a_hidden_gpu_is_an_error_unless_slurm_hides_it_or_there_is_none() {
    let world = World::with_torch();
    assert_eq!(ladder(&world.with("CUDA_VISIBLE_DEVICES", "").json("doctor t", 0)), "pppnnnn");
    let user = machine(&world, &[MODULE, CONTROL, UVM]);
    for value in ["", "-1", "3"] {
        let report = user.with("CUDA_VISIBLE_DEVICES", value).json("doctor t", 3);
        assert_eq!(first(&report, "visible-devices-hides-gpu")["fix"], "unset CUDA_VISIBLE_DEVICES");
    }
    let report = user.with("CUDA_VISIBLE_DEVICES", "").with("SLURM_JOB_ID", "7").json("doctor t", 0);
    contains(text(&first(&report, "slurm-no-gpu")["fix"]), &["--gres=gpu:1"]);
}

#[test]
fn a_mac_locks_and_plans_and_says_why_it_cannot_create() {
    let world = World::new();
    write(world.path("host/System/Library/CoreServices/SystemVersion.plist"), "");
    world.write("cuenv.yaml", "template: torch112\nplatforms: [linux-64, win-64]\n");
    assert_eq!(world.json("lock", 0)["platforms"]["win-64"]["route"], "channels");
    assert_eq!(world.json("plan --gpu a100", 0)["fits"], true);
    for line in ["create torch112", "sync"] {
        contains(world.refused(line, 1, "unsupported-platform"), &["macOS has no CUDA"]);
    }
}
