//! Real compilers, with no system toolkit.

use std::path::Path;

use cuenv::{
    model::{
        gpu::Arch,
        gpu_code::{GpuCode, MeasuredCode},
    },
    util::{binary::inspect, files, paths},
};

use crate::{
    USER,
    support::{read, repository, sandbox::*},
};

fn architectures(library: &Path) -> Vec<u32> {
    MeasuredCode::of_library(&inspect::gpu_code(library)).architectures().into_iter().map(Arch::number).collect()
}

fn project(folder: &str, template: &str) -> Sandbox {
    let project = USER.at(folder);
    project.write(
        "cuenv.yaml",
        format!("template: {template}\ntoolchain: true\ngpus: [t4, rtx3090]\ndependencies:\n  - pip: [./doubler]\n"),
    );
    for file in files::entries(&repository().join("tests/fixtures/extension")).unwrap() {
        project.write(&format!("doubler/{}", paths::file_name(&file)), read(&file));
    }
    project
}

fn builds_an_extension(template: &str) -> Sandbox {
    // The cache outlives a run, and this one must compile.
    let first = project(&format!("{template}-first"), template);
    first.write("doubler/run", first.directory.as_os_str().as_encoded_bytes());
    let report = first.json("sync", 0);
    is_healthy(&report);
    assert_eq!(ladder(&report), "pppnnnnp");
    contains(report["checks"].to_string(), &["1 extension loaded", "for sm_75 sm_86; it was not run"]);
    let library = |project: &Sandbox| {
        project.python(
            "",
            "import torch, doubler; assert doubler.twice(torch.ones(1)).item() == 2; print(doubler.__file__)",
        )
    };
    assert_eq!(architectures(library(&first).as_ref()), [75, 86]);

    let second = project(&format!("{template}-second"), template);
    second.write("doubler/run", first.read("doubler/run"));
    contains(second.cuenv("sync --no-check").exits(0).stderr, &["Reusing the wheel of doubler"]);
    let reused = inspect::read(library(&second).as_ref()).unwrap();
    assert!(reused.rpath.iter().chain(&reused.runpath).all(|entry| entry.starts_with("$ORIGIN")), "{reused:?}");
    first
}

#[test]
#[ignore = "downloads real packages"]
fn cuda_12_4_builds_extensions_and_cmake_projects() {
    let project = builds_an_extension("torch-2.5-cu124");
    let source = repository().join("tests/fixtures/cmake");
    project
        .cuenv(&format!("run -- sh -c 'cmake -G Ninja -S {} -B out && cmake --build out'", source.display()))
        .exits(0);
    assert_eq!(architectures(&project.directory.join("out/libdoubler.so")), [75, 86]);
    contains(
        rung(&project.json("check --extension", 0), "toolchain").to_string(),
        &["a torch extension built, imported and ran on cpu"],
    );
    first(&project.with("SIM_GPUS", "H100:90").json("which", 3), "extension-gpu-mismatch");
}

#[test]
#[ignore = "downloads real packages"]
fn cuda_12_1_builds_extensions() {
    builds_an_extension("torch-2.1-cu121");
}
