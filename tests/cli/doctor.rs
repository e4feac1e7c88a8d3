//! `doctor`, `which`, `explain` and `bench` on an environment that cuenv did not make.

use std::path::{Path, PathBuf};

use cuenv::util::files as disk;
use serde_json::{Value, json};

use crate::{
    packages::{self, Files, distribution, files, module},
    support::{native, sandbox::*, script, write},
    world::World,
};

/// A venv with the stand-in torch.
struct Venv {
    world: World,
    site: PathBuf,
    lib: PathBuf,
}

impl Venv {
    fn new() -> Self {
        let world = World::with_torch();
        world.cuenv("run -n t -- python -m venv --without-pip venv").exits(0);
        let site = world.directory.join("venv/lib/python3.7/site-packages");
        let venv = Self { lib: site.join("torch/lib"), site, world };
        venv.reset(Some("11.3"));
        venv
    }

    fn reset(&self, cuda: Option<&str>) {
        disk::remove(&self.site).unwrap();
        disk::remove(&self.world.directory.join("venv/conda-meta")).unwrap();
        self.install("torch", "1.12.1", packages::torch("1.12.1", cuda));
    }

    fn install(&self, name: &str, version: &str, contents: Files) {
        unpack(&self.site, distribution(name, version, &[], Some("pip"), contents));
    }

    fn conda_record(&self, name: &str, version: &str, channel: &str) {
        self.world.write(
            &format!("venv/conda-meta/{name}.json"),
            json!({"name": name, "version": version, "build": "0", "channel": channel, "files": []}).to_string(),
        );
    }

    /// Expects `doctor` to name this code first, and gives the finding.
    #[track_caller]
    fn cause(&self, user: &Sandbox, code: &str, status: i32) -> Value {
        first(&user.json("doctor --prefix venv", status), code).clone()
    }

    /// Expects `doctor` to fail with this code and gives its fix. The venv is healthy again afterwards.
    #[track_caller]
    fn broken(&self, code: &str) -> String {
        let fix = text(&self.cause(&self.world, code, 3)["fix"]).into();
        self.reset(Some("11.3"));
        fix
    }
}

fn unpack(folder: &Path, contents: Files) {
    for (path, bytes) in contents {
        write(folder.join(path), bytes);
    }
}

#[test]
fn a_healthy_venv_gets_no_warning_and_is_not_changed() {
    let venv = Venv::new();
    let before = packages::files_in(&venv.site);
    is_healthy(&venv.world.json("doctor --python venv/bin/python", 0));
    is_healthy(&venv.world.with("VIRTUAL_ENV", venv.world.directory.join("venv")).json("doctor", 0));
    assert!(packages::files_in(&venv.site) == before);
}

#[test]
fn each_way_to_a_cpu_build_is_told_apart() {
    let venv = Venv::new();
    let cases: [(&[_], _, _); 5] = [
        (&[], "cpu-build", "--force-reinstall torch==1.12.1"),
        (
            &[("pytorch", "1.12.1", "pytorch"), ("cpuonly", "2.0", "pytorch"), ("cudatoolkit", "11.3.1", "nvidia")],
            "cpuonly-leftover",
            "--force cpuonly",
        ),
        (
            &[("pytorch", "1.12.1", "pytorch"), ("cudatoolkit", "11.6.0", "nvidia")],
            "cpu-fallback",
            "'pytorch=1.12.1=*cuda*' cudatoolkit=11.6",
        ),
        (
            &[("pytorch", "1.12.1", "pytorch"), ("cudatoolkit", "11.1.1", "nvidia")],
            "cuda-pin-unmatched",
            "cudatoolkit=11.3",
        ),
        (&[("pytorch", "1.12.1", "conda-forge")], "cuda-virtual-package", "CONDA_OVERRIDE_CUDA=11.3"),
    ];
    for (records, code, fix) in cases {
        venv.reset(None);
        write(venv.site.join("torch-1.12.1.dist-info/INSTALLER"), if records.is_empty() { "pip" } else { "conda" });
        for (name, version, channel) in records {
            venv.conda_record(name, version, channel);
        }
        contains(venv.broken(code), &[fix]);
    }
    disk::remove(&venv.site).unwrap();
    venv.install("jax", "0.4.30", module("jax", "0.4.30"));
    contains(venv.broken("jax-cpu-only"), &["jax[cuda12]==0.4.30"]);
}

#[test]
fn a_foreign_library_is_named_proven_and_holds_its_consequences() {
    let venv = Venv::new();
    let world = &venv.world;
    let toolkit = venv.world.path("host/usr/local/cuda-11.8/lib64");
    native::cuda_library(&toolkit, "cudnn", [8, 0, 5]);
    let finding = venv.cause(&world.searching(&toolkit), "cudnn-shadowed", 3);
    contains(finding.to_string(), &["foreign cudnn 8.0.5", "the problem is gone"]);
    assert_eq!(finding["fix"], format!("export LD_LIBRARY_PATH={}", native::driver().display()));

    write(world.path("host/usr/local/cuda-12.1/version.txt"), "CUDA Version 12.1.105");
    let report = world.searching(&toolkit).json("which --prefix venv", 3);
    let cudnn = named(&report["libraries"], "cudnn");
    let cublas = named(&report["libraries"], "cublas");
    assert_eq!(
        [cudnn, cublas].map(|library| json!([library["origin"], library["reason"], library["live"]])),
        [json!(["system", "LD_LIBRARY_PATH", true]), json!(["pip", "RUNPATH", true])]
    );
    assert_eq!(cudnn["losers"], json!([venv.lib.join("libcudnn.so.8")]));
    assert_eq!(report["unused_toolkits"], json!([{"path": world.path("host/usr/local/cuda-12.1"), "version": "12.1"}]));
    assert_eq!(
        named(
            &world.with("LD_PRELOAD", toolkit.join("libcudnn.so.8")).json("which --prefix venv", 3)["libraries"],
            "cudnn"
        )["reason"],
        "LD_PRELOAD"
    );

    // This one breaks the import, so it has to be found in the files.
    native::library(
        &world.path("blas/libcublas.so.11"),
        "void cublasLtGetStatusString(void); void use(void) { cublasLtGetStatusString(); }",
        &[],
    );
    let finding = venv.cause(&world.searching(&world.path("blas")), "cublas-shadowed", 3);
    assert_eq!(finding["consequences"][0]["code"], "import-failed");
    assert_eq!(
        named(&world.searching(&world.path("blas")).json("which --prefix venv", 3)["libraries"], "cublas")["live"],
        false
    );
}

#[test]
fn loader_errors_are_traced_to_their_causes() {
    let venv = Venv::new();
    packages::link_torch(&venv.lib, "void iJIT_NotifyEvent(void); void use(void) { iJIT_NotifyEvent(); }", &[]);
    venv.conda_record("mkl", "2025.1.0", "conda-forge");
    contains(venv.broken("mkl-ijit"), &["conda install -p", "'mkl<2024.1'"]);

    native::library(&venv.lib.join("libnvJitLink.so.12"), "", &[]);
    native::library(
        &venv.lib.join("libcusparse.so.12"),
        "void __nvJitLinkAddData_12_1(void); void use(void) { __nvJitLinkAddData_12_1(); }",
        &["-l:libnvJitLink.so.12", "-Wl,-rpath,$ORIGIN"],
    );
    packages::link_torch(&venv.lib, "", &["-l:libcusparse.so.12"]);
    contains(venv.broken("nvjitlink-mismatch"), &[">=12.1"]);

    native::library(&venv.lib.join("libnccl.so.99"), "", &[]);
    packages::link_torch(&venv.lib, "", &["-l:libnccl.so.99"]);
    disk::remove(&venv.lib.join("libnccl.so.99")).unwrap();
    contains(venv.broken("cuda-wheels-missing"), &["torch==1.12.1"]);

    let old = venv.world.path("old");
    for (folder, version) in [(&old, "GLIBCXX_3.4.19"), (&venv.lib, "GLIBCXX_3.4.30")] {
        write(folder.join("versions"), format!("{version} {{ global: feature; }};"));
        native::library(&folder.join("libstdc++.so.6"), "void feature(void) {}", &["-Wl,--version-script=versions"]);
    }
    packages::link_torch(&venv.lib, "void feature(void); void use(void) { feature(); }", &["-l:libstdc++.so.6"]);
    contains(text(&venv.cause(&venv.world.searching(&old), "libstdcxx-too-old", 3)["proof"]), &["the problem is gone"]);
    venv.reset(Some("11.3"));

    // Only glibc 2.41 and later raise this by themselves.
    write(
        venv.site.join("torch/__init__.py"),
        "raise ImportError('libtorch_cuda.so: cannot enable executable stack as shared object requires: Invalid argument')",
    );
    contains(venv.broken("executable-stack"), &["libtorch_cuda.so; patchelf --clear-execstack"]);
}

#[test]
fn clashing_and_rotted_python_packages_are_named() {
    let venv = Venv::new();
    venv.install("numpy", "2.0.0", module("numpy", "2.0.0"));
    contains(venv.broken("numpy2-abi"), &["uv pip install --python", "'numpy<2'"]);
    venv.install("torch", "1.13.1", packages::torch("1.13.1", Some("11.7")));
    venv.broken("double-torch");
    venv.install(
        "torchvision",
        "0.15.2",
        files([("torchvision/__init__.py", "raise RuntimeError('operator torchvision::nms does not exist')")]),
    );
    contains(venv.broken("torchvision-mismatch"), &["torchvision==0.13.1"]);
    venv.install(
        "torchvision",
        "0.4.0",
        files([("torchvision/__init__.py", "from PIL import PILLOW_VERSION"), ("PIL/__init__.py", "")]),
    );
    contains(venv.broken("pillow-version"), &["'pillow<7'"]);

    for (symbol, is_fine) in [("_ZN3c104realEv", true), ("_ZN3c105otherEv", false)] {
        let built = native::library(
            &venv.lib.join("scatter.so"),
            &format!("void {symbol}(void); void use(void) {{ {symbol}(); }}"),
            &["-ltorch_cuda"],
        );
        venv.install("scatter", "1.0", [("scatter/_C.so".into(), std::fs::read(built).unwrap())].into());
        if is_fine {
            is_healthy(&venv.world.json("doctor --prefix venv", 0))
        } else {
            contains(venv.broken("extension-abi-mismatch"), &["--no-binary scatter"])
        }
    }

    let nccl = || {
        [
            ("nvidia/nccl/lib/libnccl.so.2".into(), std::fs::read(venv.lib.join("libcublas.so.11")).unwrap()),
            ("nvidia/nccl/include/nccl.h".into(), b"//".into()),
        ]
        .into()
    };
    for name in ["nvidia-nccl-cu11", "nvidia-nccl-cu12"] {
        venv.install(name, "2.0", nccl());
    }
    contains(
        text(&venv.cause(&venv.world, "cuda-wheels-overwrite", 0)["fix"]),
        &["uninstall --python", "nvidia-nccl-cu12\n", "nvidia-nccl-cu11==2.0"],
    );
    for folder in ["nvidia", "nvidia_nccl_cu12-2.0.dist-info"] {
        disk::remove(&venv.site.join(folder)).unwrap();
    }
    venv.broken("cuda-wheels-overwrite");

    venv.install(
        "setuptools",
        "70.0",
        files([
            ("setuptools/__init__.py", ""),
            ("pkg_resources/__init__.py", ""),
            ("tensorboard/__init__.py", ""),
            ("torch/utils/__init__.py", ""),
        ]),
    );
    let tensorboard = write(
        venv.site.join("torch/utils/tensorboard/__init__.py"),
        "from setuptools import *\nimport distutils\ndistutils.version.LooseVersion",
    );
    venv.cause(&venv.world, "distutils-version", 0);
    disk::remove(&tensorboard).unwrap();
    write(venv.site.join("torch/utils/cpp_extension.py"), "from pkg_resources import packaging");
    venv.cause(&venv.world, "pkg-resources-gone", 0);
}

#[test]
fn a_torch_on_pythonpath_is_proven_to_shadow() {
    let venv = Venv::new();
    unpack(&venv.world.path("other"), packages::torch("2.0.0+cpu", None));
    let finding = venv.cause(&venv.world.with("PYTHONPATH", venv.world.path("other")), "foreign-torch", 3);
    assert_eq!((text(&finding["fix"]), text(&finding["consequences"][0]["code"])), ("unset PYTHONPATH", "cpu-build"));
    contains(text(&finding["proof"]), &["the problem is gone"]);
}

#[test]
fn a_stray_folder_named_torch_is_not_called_a_crash() {
    let venv = Venv::new();
    write(venv.world.path("other/torch/__init__.py"), "");
    let finding = venv.cause(&venv.world.with("PYTHONPATH", venv.world.path("other")), "foreign-torch", 3);
    assert_eq!(finding["consequences"][0]["code"], "import-failed");
}

#[test]
fn a_compiler_that_does_not_match_is_only_a_note() {
    let venv = Venv::new();
    let nvcc = |release: &str| {
        script(
            venv.world.path("host/usr/local/cuda/bin/nvcc"),
            &format!("#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.0'\n"),
        )
    };
    nvcc("12.4");
    assert_eq!(venv.cause(&venv.world, "nvcc-mismatch", 0)["severity"], "note");
    contains(
        venv.world.cuenv("which --prefix venv").exits(0).stdout.split_whitespace().collect::<Vec<_>>().join(" "),
        &["torch 11.3", "driver 12.4", "nvcc 12.4"],
    );
    nvcc("11.3");
    write(venv.world.path("host/usr/local/cuda/include/crt/host_config.h"), "#if __GNUC__ > 4\n");
    contains(text(&venv.cause(&venv.world.with("CC", "cc"), "gcc-too-new", 0)["message"]), &["up to 4"]);
}

#[test]
fn what_is_no_environment_gives_an_error_or_a_finding() {
    let world = World::new();
    world.refused("doctor --prefix .", 2, "not-an-environment");
    world.refused("doctor --python nosuch", 2, "not-an-environment");
    for body in ["kill -SEGV $$", "sleep 600", "echo hello"] {
        script(world.directory.join("python"), &format!("#!/bin/sh\n{body}\n"));
        first(&world.with("CUENV_CHECK_TIMEOUT", "3").json("doctor --python ./python", 3), "python-broken");
    }
}

#[test]
fn the_forum_report_names_no_one() {
    let venv = Venv::new();
    write(
        venv.site.join("torch/__init__.py"),
        format!("raise OSError('https://me:s3cret@h.test /scratch/mallory on {}')", cuenv::util::os::host_name()),
    );
    let page = venv.world.with("USER", "mallory").cuenv("doctor --prefix venv --report").exits(3).stdout;
    contains(&page, &["### Findings", "https://***@h.test /scratch/<user> on <host>"]);
    assert!(!page.contains("mallory") && !page.contains("s3cret"));
    contains(venv.world.refused("explain cudnn-shadow", 2, "unknown-code"), &["cudnn-shadowed"]);
    contains(venv.world.cuenv("explain MKL-IJIT").exits(0).stdout, &["mkl<2024.1"]);
}

#[test]
fn bench_finds_where_the_gpu_starts_to_win_or_says_that_there_is_none() {
    let world = World::with_torch();
    // The stand-in sleeps: 20 ms on the GPU at any size, and 1 ms then 160 ms on the CPU at 256 and 1024.
    let measured = world.with("SIM_GPUS", "RTX 3090:86").json("bench t", 0);
    assert_eq!(measured["gpu_wins_from"], json!({"matmul": 1024, "convolution": null}));
    assert_eq!(measured["transfers"].as_array().unwrap().len(), 3);
    assert_eq!(measured["usage"][0]["name"], "RTX 3090");
    contains(world.cuenv("bench t").exits(0).stdout, &["█", "only the CPU was measured"]);
}
