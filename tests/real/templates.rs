//! Templates, installed for real.

use cuenv::{
    catalog::lookup::Catalog,
    model::{
        gpu::Arch,
        gpu_code::{GpuCode, ListedCode},
        template_name::TemplateRef,
    },
};
use rattler_conda_types::Subdir;

use crate::{
    USER, created, micromamba, prefix,
    support::{repository, sandbox::*, tool, write},
};

/// Runs the `compute` probe's operations with the CPU in the GPU's place, to show that this release has their API.
fn compute_runs(template: &str, framework: &str) {
    let probe = repository().join("src/diagnose/probes/python/cuenv_probe.py");
    let printed = USER
        .cuenv(&format!(
            "run -n {template} -- python -B {} {framework} '{{\"devices\": [\"cpu:0\"]}}'",
            probe.display()
        ))
        .exits(0)
        .stdout;
    assert!(printed.matches("\"computed\"").count() >= 3 && !printed.contains("\"failures\""), "{printed}");
}

#[test]
#[ignore = "downloads real packages"]
fn three_torches_live_side_by_side() {
    for (name, route, printed) in [
        ("torch14", "wheels", "1.4.0 10.1"),
        ("torch-1.11-cu113", "conda-forge", "1.11.0 11.2"),
        ("torch-1.13-cu117", "wheels", "1.13.1 11.7"),
    ] {
        let report = created(name);
        is_healthy(&report);
        assert_eq!((ladder(&report).as_str(), text(&report["route"])), ("pppnnnn", route));
        contains(rung(&report, "driver").to_string(), &["no GPU"]);
        assert_eq!(USER.python(&format!("-n {name}"), "import torch, torchvision; print(torch.__version__.split('+')[0].split('.post')[0], torch.version.cuda)"), printed);
        compute_runs(name, "torch");

        let template = Catalog::built_in().find(&TemplateRef::from(name).into(), "/".as_ref()).unwrap();
        let code = template.recipe(Subdir::Linux64, route.parse().unwrap()).unwrap().code.clone().unwrap();
        let measured = ListedCode {
            native: serde_json::from_value(report["architectures"].clone()).unwrap(),
            ..Default::default()
        };
        assert!(
            [37, 52, 61, 70, 75, 80, 86, 89, 90]
                .into_iter()
                .all(|sm| code.runs_natively_on(Arch(sm)) == measured.runs_natively_on(Arch(sm))),
            "{name}: {code:?} {measured:?}"
        );
    }
    assert_eq!(USER.python("-n torch14", "import torchaudio; print(torchaudio.__version__)"), "0.4.0");
}

#[test]
#[ignore = "downloads real packages"]
fn torch112_cannot_be_had_and_says_what_can() {
    contains(
        USER.refused("create torch112", 1, "no-route"),
        &["channels: ", "wheels: ", "conda-forge: ", "create torch-1.12-cu102", "create torch-1.11-cu113"],
    );
    USER.refused("info torch112", 2, "unknown-environment");
}

#[test]
#[ignore = "downloads real packages"]
fn real_builds_are_held_against_simulated_gpus() {
    created("torch14");
    first(&USER.with("SIM_GPUS", "RTX 3090:86").json("check torch14", 3), "gpu-too-new");
    // The real runtime does not accept the simulated driver, and `compute` must not pass on it.
    assert_eq!(ladder(&USER.with("SIM_GPUS", "T4:75").json("check torch14", 3)), "ppppppf");
    created("torch-1.13-cu117");
    first(&USER.with("SIM_GPUS", "RTX 4090:89").json("which torch-1.13-cu117", 0), "nvrtc-arch-unknown");
}

#[test]
#[ignore = "downloads real packages"]
fn tensorflow_finds_its_libraries_under_cuenv_and_not_without() {
    is_healthy(&created("tf115"));
    compute_runs("tf115", "tensorflow");
    // A copy of Python has lost the search path that leads to the prefix's libraries.
    USER.exec(prefix("tf115").join("bin/python"), "-m venv --copies --system-site-packages --without-pip bare")
        .exits(0);
    first(&USER.json("doctor --prefix bare", 3), "tf-libs-not-found");
}

#[test]
#[ignore = "downloads real packages"]
fn the_systems_tools_still_work_under_run() {
    let Some(ssh) = tool("ssh") else { return };
    for name in ["torch14", "torch-1.11-cu113", "tf115"] {
        created(name);
        USER.cuenv(&format!("run -n {name} -- sh -c '{} -V && git --version'", ssh.display())).exits(0);
    }
}

#[test]
#[ignore = "downloads real packages"]
fn nvidias_assembler_accepts_the_test_kernel() {
    let Some(tools) = micromamba("ptxas", "--no-deps cuda-nvcc-tools=12") else { return };
    for sm in [52, 75, 90] {
        let source = write(tools.join("kernel.ptx"), cuenv::diagnose::probes::driver_calls::ptx(Arch(sm)));
        USER.exec(tools.join("bin/ptxas"), &format!("-arch=sm_{sm} -o /dev/null {}", source.display())).exits(0);
    }
}

#[test]
#[ignore = "downloads real packages"]
fn a_jupyter_client_sees_the_pinned_torch() {
    let Some(jupyter) = micromamba("jupyter", "jupyter_client") else { return };
    let project = USER.at("notebook");
    project.write("cuenv.yaml", "template: torch14\n");
    let kernel = project.json("kernel add", 0)["kernel"].clone();
    project.write("client.py", format!("import jupyter_client.manager as m\nkernel, client = m.start_new_kernel(kernel_name={kernel})\nclient.execute_interactive('import torch; print(torch.__version__)', timeout=200)\nkernel.shutdown_kernel(now=True)\n"));
    assert_eq!(project.exec(jupyter.join("bin/python"), "client.py").exits(0).stdout, "1.4.0\n");
}
