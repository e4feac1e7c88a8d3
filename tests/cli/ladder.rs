//! Each rung fails for the right reason, and passes only on a GPU that gives right answers.

use crate::{
    support::{native, sandbox::*, write},
    world::World,
};

const AMPERE: &str = "NVIDIA GeForce RTX 3090:86";

#[test]
fn the_gpu_rungs_pass_only_where_there_is_a_gpu() {
    let world = World::with_torch();
    let report = world.with("SIM_GPUS", format!("{AMPERE},Tesla K80:37")).json("check t --require-gpu", 0);
    assert_eq!((ladder(&report).as_str(), text(&report["verdict"])), ("ppppppp", "pass"));
    assert_eq!(report["gpus"][0]["compute_capability"], "8.6");
    contains(rung(&report, "compute").to_string(), &["cuda:0, cuda:1", "JIT-compiled"]);

    assert_eq!(ladder(&world.json("check t", 0)), "pppnnnn");
    assert_eq!(world.json("check t --require-gpu", 3)["verdict"], "partial");
}

#[test]
fn a_misbehaving_driver_or_gpu_fails_its_own_rung() {
    let world = World::with_torch();
    for (name, value, rungs, code) in [
        ("SIM_CUDA", "10020", "pppfppn", "driver-too-old"),
        ("SIM_FAIL", "cuInit:304", "pppfnnn", "driver-failed"),
        ("SIM_FAIL", "cuInit:crash", "pppfnnn", "driver-crashed"),
        ("SIM_FAIL", "cuInit:hang", "pppfnnn", "driver-hung"),
        ("SIM_GPUS", "H100:90", "ppppfpn", "gpu-too-new"),
        ("SIM_GPUS", "GTX 680:30", "ppppfpn", "gpu-too-old"),
        ("SIM_FAIL", "cuModuleLoadData:222", "pppppfn", "ptx-newer-than-driver"),
        ("SIM_FAIL", "cuDevicePrimaryCtxRetain:2", "pppppfn", "gpu-busy"),
        ("SIM_FAIL", "cuCtxSynchronize:719", "pppppfn", "kernel-failed"),
        ("SIM_FAIL", "cuLaunchKernel:crash", "pppppfn", "driver-crashed"),
        ("SIM_WRONG", "1", "pppppfn", "kernel-wrong-result"),
        ("FAKE_TORCH", "wrong", "ppppppf", "compute-wrong-result"),
        ("FAKE_TORCH", "nvrtc", "ppppppf", "nvrtc-arch-unknown"),
        ("FAKE_TORCH", "crash", "ppfpppn", "import-crashed"),
        ("FAKE_TORCH", "hang", "ppfpppn", "import-hung"),
    ] {
        let limit = if value.ends_with("hang") { "6" } else { "300" };
        let report =
            world.with("SIM_GPUS", AMPERE).with(name, value).with("CUENV_CHECK_TIMEOUT", limit).json("check t", 3);
        assert_eq!(ladder(&report), rungs, "{value}: {:#}", report["findings"]);
        first(&report, code);
    }
    let report = world.with("SIM_GPUS", AMPERE).with("SIM_CUDA", "11010").json("check t", 0);
    assert_eq!(
        (ladder(&report).as_str(), text(&report["findings"][0]["code"])),
        ("ppppppp", "minor-version-compatibility")
    );
}

#[test]
fn a_broken_library_fails_libraries_and_repair_restores_it() {
    let world = World::with_torch();
    let cudnn = || world.site("t").join("torch/lib/libcudnn.so.8");
    let whole = std::fs::read(cudnn()).unwrap();
    let breakages: [(&dyn Fn(), &str); 4] = [
        (&|| std::fs::remove_file(cudnn()).unwrap(), "library-missing"),
        (&|| drop(write(cudnn(), &whole[..whole.len() / 2])), "truncated-download"),
        (&|| drop(write(cudnn(), "not a library")), "library-damaged"),
        (
            &|| {
                drop(native::library(&cudnn(), "void gone(void); int cudnnGetVersion(void) { gone(); return 0; }", &[]))
            },
            "library-load-failed",
        ),
    ];
    for (breakage, code) in breakages {
        breakage();
        let report = world.json("check t", 3);
        assert!(ladder(&report).starts_with("pff"), "{code}: {report:#}");
        contains(text(&first(&report, code)["fix"]), &["cuenv repair -n t", "--route wheels"]);
        is_healthy(&world.json("repair t", 0));
    }
}

#[test]
fn a_first_creation_that_fails_is_kept_and_a_misfit_is_not_downloaded() {
    let world = World::new();
    assert_eq!(world.json("create t spoiler --template torch112", 3)["switched"], true);
    first(&world.json("doctor t", 3), "import-crashed");

    let ampere = world.with("SIM_GPUS", AMPERE);
    world.server.requests();
    contains(
        ampere.refused("create torch-1.12-cu102", 3, "gpu-too-new"),
        &["cuenv create torch-1.12-cu113", "--allow-misfit"],
    );
    assert!(world.server.requests().is_empty());
    assert_eq!(ladder(&ampere.json("create torch-1.12-cu102 --allow-misfit", 3)), "ppppfpn");
}

#[test]
fn the_gpu_acceptance_script_passes_on_a_good_gpu_and_fails_on_a_bad_one() {
    let world = World::with_torch();
    write(
        world.site("t").join("client.pth"),
        "import os, sys; open(os.environ['SIM_CLIENT'], 'w').write(str(os.getpid() * ('square' in open('/proc/self/cmdline').read())))\n",
    );
    let user = world.with("SIM_GPUS", AMPERE).with("SIM_CLIENT", world.path("client"));
    let python = world.prefix("t").join("bin/python");
    let line = format!("'{}' '{CUENV}'", crate::support::repository().join("tests/gpu/acceptance.py").display());
    user.exec(&python, &line).exits(0);
    contains(user.with("SIM_WRONG", "1").exec(&python, &line).exits(1).stdout, &["FAIL every rung passes"]);
}
