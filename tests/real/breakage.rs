//! Environments made by micromamba and by pip: healthy first, then broken for real.

use std::path::Path;

use cuenv::util::{files, os};

use crate::{
    USER, created, micromamba, prefix,
    support::{sandbox::*, write},
};

fn link(target: &Path, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    os::symlink(target, &folder.join(target.file_name().unwrap())).unwrap();
}

#[test]
#[ignore = "downloads real packages"]
fn a_venv_made_by_pip() {
    USER.exec(prefix("torch-1.13-cu117").join("bin/python"), "-m venv venv").exits(0);
    let pip = |line: &str| drop(USER.exec(USER.directory.join("venv/bin/pip"), line).exits(0));
    let doctor = |user: &Sandbox, code: &str| first(&user.json("doctor --prefix venv", 3), code).clone();
    pip("install --no-compile torch==1.13.1 torchvision==0.14.1 numpy<2");
    is_healthy(&USER.json("doctor --prefix venv", 0));

    let toolkit = prefix("torch-1.11-cu113").join("lib");
    for library in ["libcudnn.so.8", "libcublasLt.so.11"] {
        link(&toolkit.join(library), &USER.path("toolkit"));
    }
    let searching = USER.searching(&USER.path("toolkit"));
    contains(text(&doctor(&searching, "cublas-shadowed")["proof"]), &["the problem is gone"]);
    is_healthy(&searching.json("check torch-1.13-cu117", 0));
    // This torch finds cuDNN by RPATH, which only a preload can beat.
    let cudnn = named(&searching.json("which --prefix venv", 3)["libraries"], "cudnn").clone();
    assert_eq!((text(&cudnn["reason"]), cudnn["losers"].as_array().unwrap().len()), ("RPATH", 1));
    doctor(&USER.with("LD_PRELOAD", toolkit.join("libcudnn.so.8")), "cudnn-shadowed");

    if let Some(stub) = micromamba("stub", "--no-deps cuda-driver-dev_linux-64=12") {
        let stubs = stub.join("targets/x86_64-linux/lib/stubs");
        let _ = os::symlink("libcuda.so".as_ref(), &stubs.join("libcuda.so.1"));
        doctor(&USER.searching(&stubs), "stub-libcuda");
    }

    // Each fix is pasted into a shell as it is, and must cure what it is for.
    let cure = |code: &str| {
        USER.feeding(text(&doctor(&USER, code)["fix"])).exec("sh", "-e").exits(0);
        is_healthy(&USER.json("doctor --prefix venv", 0));
    };
    pip("install numpy>=2");
    cure("numpy2-abi");
    pip("install --no-deps torchvision==0.15.2");
    cure("torchvision-mismatch");
    let nvrtc = USER.directory.join("venv/lib/python3.10/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2");
    write(&nvrtc, &std::fs::read(&nvrtc).unwrap()[..200_000]);
    cure("truncated-download");
    files::remove(&nvrtc).unwrap();
    cure("library-missing");
    pip("uninstall -y nvidia-cudnn-cu11");
    cure("cuda-wheels-missing");
    files::remove(&USER.directory.join("venv")).unwrap();
}

#[test]
#[ignore = "downloads real packages"]
fn micromamba_rebuilds_an_export() {
    created("torch14");
    let exported =
        write(USER.path("environment.yml"), USER.cuenv("export torch14 --format environment.yml").exits(0).stdout);
    let Some(rebuilt) = micromamba("rebuilt", &format!("-f {}", exported.display())) else { return };
    let doctor = format!("doctor --prefix {}", rebuilt.display());
    let report = USER.json(&doctor, 0);
    is_healthy(&report);
    assert_eq!(report["framework"], created("torch14")["framework"]);

    link(&prefix("torch14").join("lib/python3.6/site-packages/torch"), &USER.path("base/lib/python3.6/site-packages"));
    let report = USER.with("PYTHONUSERBASE", USER.path("base")).json(&doctor, 3);
    contains(text(&first(&report, "foreign-torch")["proof"]), &["PYTHONNOUSERSITE=1", "the problem is gone"]);
    files::remove(&rebuilt).unwrap();
}

#[test]
#[ignore = "downloads real packages"]
fn a_cpu_build_from_conda_and_then_pips_torch_on_top() {
    let Some(prefix) = micromamba("cpu", "python=3.7 pip pytorch=1.12.1=cpu*") else { return };
    let doctor = format!("doctor --prefix {}", prefix.display());
    first(&USER.json(&doctor, 3), "cuda-virtual-package");
    USER.exec(prefix.join("bin/python"), "-m pip install --no-compile --no-deps torch==1.4.0").exits(0);
    first(&USER.json(&doctor, 3), "double-torch");
    files::remove(&prefix).unwrap();
}
