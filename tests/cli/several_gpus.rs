//! Each GPU has its own result, and none goes missing unnoticed.

use serde_json::Value;

use crate::{
    support::{sandbox::*, script, write},
    world::World,
};

const THREE_GPUS: &str = "A100:80,A100:80,A100:80";

/// The first letter of each GPU's status, as in `ladder`.
fn statuses(report: &Value) -> String {
    report["gpus"].as_array().unwrap().iter().map(|gpu| &text(&gpu["status"])[..1]).collect()
}

fn put_on_bus(world: &World, cards: usize, pci_id: &str) {
    write(world.path("host/proc/modules"), "nvidia 1 0\n");
    for card in 0..cards {
        for (file, contents) in [("vendor", "0x10de"), ("class", "0x030200"), ("device", pci_id)] {
            write(world.path(&format!("host/sys/bus/pci/devices/{card}/{file}")), contents);
        }
    }
}

#[test]
fn one_bad_gpu_does_not_stop_the_others() {
    let world = World::with_torch();
    for (name, value, expected, code) in [
        ("SIM_FULL", "1", "pfp", "gpu-busy"),
        ("SIM_DIES", "0", "fpp", "driver-crashed"),
        ("FAKE_TORCH", "full", "fpp", "gpu-busy"),
        ("FAKE_TORCH", "dies", "fpp", "compute-failed"),
        ("FAKE_TORCH", "blind", "pnn", "gpu-missing"),
        ("SIM_GPUS", "GTX 680:30,A100:80", "fp", "gpu-too-old"),
        ("SIM_LOST", "2", "pp", "gpu-missing"),
    ] {
        let report = world.with("SIM_GPUS", THREE_GPUS).with(name, value).json("check t", 3);
        assert_eq!(statuses(&report), expected, "{name}={value}: {:#}", report["findings"]);
        assert!(!text(&first(&report, code)["fix"]).contains("cuenv repair"), "{name}={value}");
    }
}

#[test]
fn a_card_that_the_driver_does_not_list_fails_unless_the_machine_is_shared_out() {
    let world = World::with_torch();
    put_on_bus(&world, 4, "0x20b0");
    for alive in [THREE_GPUS, ""] {
        let user = world.with("SIM_GPUS", alive);
        let report = user.json("check t", 3);
        assert_eq!(first(&report, "gpu-missing")["check"], "driver");
        user.with("SLURM_JOB_ID", "7").json("check t", 0);
    }
    let three = world.with("SIM_GPUS", THREE_GPUS);
    three.with("container", "podman").json("check t --require-gpu", 0);
    cuenv::util::os::symlink("../vfio-pci".as_ref(), &world.path("host/sys/bus/pci/devices/3/driver")).unwrap();
    three.json("check t --require-gpu", 0);
    three.with("CUDA_VISIBLE_DEVICES", "1").json("check t --require-gpu", 0);
}

#[test]
fn a_card_that_the_driver_has_dropped_is_told_its_last_branch() {
    let world = World::with_torch();
    put_on_bus(&world, 1, "0x1b06");
    let report = world.with("SIM_RELEASE", "590.44.01").with("SIM_CUDA", "13010").json("check t", 3);
    contains(text(&first(&report, "driver-too-new")["fix"]), &["580"]);
}

#[test]
fn mig_hides_utilisation_and_says_so() {
    let world = World::with_torch();
    let user = world.with("SIM_GPUS", "A100:80").with("SIM_MIG", "0");
    let ran = user.cuenv("run -n t --gpu-stats -- python -c 'import time; time.sleep(0.5)'").exits(0);
    contains(ran.stdout + &ran.stderr, &["MIG hides its utilisation"]);
}

#[test]
fn deep_finds_what_hinders_several_gpus() {
    let world = World::with_torch();
    let user = world.with("SIM_GPUS", THREE_GPUS);
    assert_eq!(user.json("check t --deep", 0)["findings"].as_array().unwrap().len(), 0);

    write(
        world.path("host/proc/self/limits"),
        "Max locked memory         65536                65536                bytes\n",
    );
    write(world.path("host/sys/class/infiniband/mlx5_0"), "");
    let log = "NVRM: Xid (PCI:0000:3b:00): 31, a program's own fault\nNVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.";
    script(world.path("tools/dmesg"), &format!("#!/bin/sh\necho \"{log}\"\n"));
    let path = format!("{}:/usr/bin:/bin", world.path("tools").display());
    let report = user.with("PATH", path).with("SIM_PEERS", "0").with("SIM_ECC", "1").json("check t --deep", 0);
    let findings = report["findings"].to_string();
    contains(
        &findings,
        &["memlock-low", "no-peer-access", "fallen off the bus", "GPU 1 of nvidia-smi has had 3 memory errors"],
    );
    assert!(!findings.contains("own fault"));
}
