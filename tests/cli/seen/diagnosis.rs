//! Checks and diagnoses, on the simulated driver.

use super::transcript::record;
use crate::{
    packages::{self, distribution, module},
    support::{native, write},
    world::World,
};

const AMPERE: &str = "NVIDIA GeForce RTX 3090:86";

fn headings(text: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| line.starts_with(char::is_alphabetic) && !line.contains("CPU thread"))
        .collect()
}

#[test]
fn cuenvs_own_environment() {
    record("check", World::with_torch, |seen, world| {
        let ampere = world.with("SIM_GPUS", AMPERE);
        seen.run(world, "check t --require-gpu");
        for line in ["check t", "which t", "doctor t --report"] {
            seen.run(&ampere, line);
        }
        seen.run_showing(world, "bench t", headings);
        seen.run(world, "run -n t --gpu-stats -- true");
        for (name, value) in [
            ("SIM_CUDA", "10020"),
            ("SIM_FAIL", "cuInit:crash"),
            ("SIM_FAIL", "cuInit:802"),
            ("SIM_GPUS", "H100:90"),
            ("SIM_WRONG", "1"),
            ("FAKE_TORCH", "nvrtc"),
            ("CUDA_VISIBLE_DEVICES", ""),
        ] {
            seen.remark(&format!("{name}={value}"));
            seen.run(&ampere.with(name, value), "doctor t");
        }
        seen.remark("cuDNN is deleted");
        std::fs::remove_file(world.site("t").join("torch/lib/libcudnn.so.8")).unwrap();
        seen.run(world, "check t");
    });
}

#[test]
fn another_tools_environment() {
    record("doctor", World::with_torch, |seen, world| {
        world.cuenv("run -n t -- python -m venv --without-pip venv").exits(0);
        let site = world.directory.join("venv/lib/python3.7/site-packages");
        let install = |name: &str, version: &str, contents| {
            for (file, bytes) in distribution(name, version, &[], Some("pip"), contents) {
                write(site.join(file), bytes);
            }
        };
        seen.run(world, "doctor --prefix venv");
        seen.run(world, "bench --prefix venv");
        install("torch", "1.12.1", packages::torch("1.12.1", Some("11.3")));
        seen.run(world, "doctor --python venv/bin/python");

        seen.remark("a foreign cuDNN is on the library path");
        native::cuda_library(&world.path("foreign"), "cudnn", [8, 0, 5]);
        for line in ["doctor --prefix venv", "which --prefix venv"] {
            seen.run(&world.searching(&world.path("foreign")), line);
        }
        seen.remark("NumPy 2 is installed");
        install("numpy", "2.0.0", module("numpy", "2.0.0"));
        seen.run(world, "doctor --prefix venv");

        seen.remark("conda's CPU build is installed");
        std::fs::remove_dir_all(&site).unwrap();
        for (file, bytes) in distribution("torch", "1.12.1", &[], Some("conda"), packages::torch("1.12.1", None)) {
            write(site.join(file), bytes);
        }
        for (name, version) in [("pytorch", "1.12.1"), ("cpuonly", "2.0")] {
            let record = serde_json::json!({"name": name, "version": version, "build": "0", "files": []});
            world.write(&format!("venv/conda-meta/{name}.json"), record.to_string());
        }
        seen.run(world, "doctor --prefix venv");
    });
}
