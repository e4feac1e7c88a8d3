//! Every source that cuenv knows, on loopback. Python and uv are real, and fetched once; the rest is built here.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use cuenv::{
    model::{conda_requirement::CondaRequirement, progress::Silent, target::Target},
    ops::session::Session,
    prefix::tools::UV_VERSION,
    resolve::conda_solve::CondaProblem,
    sources::{context::Context, net::download::Download},
    util::{files as disk, variables::Variables},
};
use rattler_conda_types::Subdir;
use serde_json::Value;

use crate::{
    packages::*,
    support::{sandbox::Sandbox, scratch, server::Server, write},
};

pub const SITE: &str = "lib/python3.7/site-packages";
const PYTHON: &str = "python >=3.7,<3.8.0a0";
pub const LINUX: &str = "cp37-cp37m-linux_x86_64";

pub struct World {
    pub sandbox: Sandbox,
    pub server: Server,
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl World {
    /// Tests share one cache, as a user's environments do. `served` is for a test's own files.
    pub fn new() -> Self {
        let sandbox = Sandbox::new(&scratch().join("worlds"));
        let server = Server::start(vec![sandbox.path("served"), built().into(), fetched().into()]);
        let sandbox = sandbox
            .with("CUENV_CACHE_DIR", scratch().join("cache"))
            .with("CONDA_CHANNEL_ALIAS", &server.url)
            .with("PIP_CONFIG_FILE", "/dev/null");
        Self {
            sandbox: sandbox
                .with("PIP_INDEX_URL", format!("{}/simple", server.url))
                .with("CUENV_TORCH_INDEX", format!("{}/whl", server.url)),
            server,
        }
    }

    /// With an environment `t`: torch 1.12.1 on CUDA 11.3, by the channels route.
    pub fn with_torch() -> Self {
        let world = Self::new();
        world.cuenv("create t --template torch112 --no-check").exits(0);
        world
    }

    /// With a synced project of Python 3.7 and these pip lines.
    pub fn with_python(pip: &[&str]) -> Self {
        let world = Self::new();
        world.sync_python(pip);
        world
    }

    #[track_caller]
    pub fn sync_python(&self, pip: &[&str]) {
        let lines: String = pip.iter().map(|line| format!("      - {line}\n")).collect();
        self.write("cuenv.yaml", format!("dependencies:\n  - python=3.7\n  - pip\n  - pip:\n{lines}"));
        self.cuenv("sync --no-check").exits(0);
    }

    /// Writes a source tree whose build first runs the Python code `setup`, in a folder of its name.
    pub fn write_tree(&self, name: &str, setup: &str) {
        for (file, contents) in source_tree(name, setup) {
            self.write(&format!("{name}/{file}"), contents);
        }
    }

    /// For a test of the library, as this user.
    pub fn session(&self) -> Session {
        let mut session = Session::new(Arc::new(Silent), false).unwrap();
        session.context = Context::new(self.variables.clone(), self.directory.clone(), Arc::new(Silent)).unwrap();
        session
    }

    pub fn prefix(&self, name: &str) -> PathBuf {
        self.json(&format!("info {name}"), 0)["prefix"].as_str().unwrap().into()
    }

    pub fn site(&self, name: &str) -> PathBuf {
        self.prefix(name).join(SITE)
    }

    /// Adds a wheel with one module to this test's PyPI, where it hides any namesake. `release` is as for `wheel`.
    pub fn publish(&self, release: &str, requires: &[&str]) {
        let words: Vec<_> = release.split(' ').collect();
        wheel(&self.path("served/simple"), release, requires, module(&words[0].replace('-', "_"), words[1]));
    }

    /// Adds a Python package with one module to this test's channel `lab`. `release` is as for `conda`.
    pub fn publish_in_lab(&self, release: &str, depends: &[&str]) {
        let words: Vec<_> = release.split(' ').collect();
        let contents = python_package(words[0], words[1], module(words[0], words[1]));
        conda(&self.path("served/lab/linux-64"), release, &[&[PYTHON], depends].concat(), contents);
    }

    /// Locks this `cuenv.yaml`, beside any earlier lock, and gives the result for Linux.
    #[track_caller]
    pub fn lock(&self, manifest: &str) -> Value {
        self.write("cuenv.yaml", manifest);
        self.json("lock", 0)["platforms"]["linux-64"].take()
    }

    /// Locks it with no earlier lock.
    #[track_caller]
    pub fn lock_anew(&self, manifest: &str) -> Value {
        disk::remove(&self.directory.join("cuenv.lock")).unwrap();
        self.lock(manifest)
    }
}

/// A real Python 3.7 with pip, and the uv that cuenv pins, laid out as a channel.
fn fetched() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = scratch().join(format!("fetched-{UV_VERSION}"));
        if !folder.join("records.json").exists() {
            let mut variables = Variables::of_this_process();
            variables.set("CUENV_CACHE_DIR", scratch().join("bootstrap"));
            let context = Context::new(variables, scratch().into(), Arc::new(Silent)).unwrap();
            let sources = context.sources().unwrap();
            let wanted = ["python 3.7.* *cpython", "pip", "setuptools <70", &format!("uv =={UV_VERSION}")];
            let problem = CondaProblem::new(
                Target::without_gpu(Subdir::Linux64, None),
                vec![sources.canonical_channel("conda-forge").unwrap()],
                wanted.map(CondaRequirement::built_in).into(),
            );
            let records = problem.solve(&context, sources).expect("the first run of the tests needs conda-forge");
            for record in &records {
                let path = folder
                    .join("conda-forge")
                    .join(&record.package_record.subdir)
                    .join(record.identifier.to_file_name());
                disk::make_room(&path).unwrap();
                let url = sources.effective_conda_url(&record.url).unwrap();
                let download = Download { url: &url, target: &path, size: None, checksum: None, progress: &Silent };
                context.block_on(download.run(context.network().unwrap())).unwrap();
            }
            write(folder.join("records.json"), serde_json::to_string(&records).unwrap());
        }
        folder
    })
}

/// Whether a package comes from the real conda-forge, whose versions change.
pub fn is_real_package(name: &str) -> bool {
    static NAMES: OnceLock<Vec<String>> = OnceLock::new();
    let names = NAMES.get_or_init(|| {
        real_records().iter().map(|record| record.package_record.name.as_normalized().into()).collect()
    });
    names.iter().any(|real| real == name)
}

fn real_records() -> Vec<rattler_conda_types::RepoDataRecord> {
    serde_json::from_str(&crate::support::read(fetched().join("records.json"))).unwrap()
}

/// The channels and indexes of made-up packages, built once for each run of the tests.
fn built() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let root = scratch().join("built");
        disk::remove(&root).unwrap();
        conda_forge(&root.join("conda-forge"));
        pytorch_channel(&root.join("pytorch"));
        conda(&root.join("nvidia/linux-64"), "cuda-cudart 11.8.89 0", &[], Files::new());
        indexes(&root);
        root
    })
}

fn python_package(name: &str, version: &str, files: Files) -> Files {
    under(SITE, distribution(name, version, &[], Some("conda"), files))
}

fn conda_forge(channel: &Path) {
    let linux = channel.join("linux-64");
    let windows = channel.join("win-64");
    for record in real_records() {
        // Undated, so that `as-of` leaves the base alone.
        let plain = rattler_conda_types::PackageRecord { timestamp: None, ..record.package_record.clone() };
        add_record(
            &channel.join(&plain.subdir),
            &record.identifier.to_file_name(),
            serde_json::to_value(&plain).unwrap(),
        );
    }
    for subdir in [&linux, &windows] {
        for cuda in ["10.1.243", "10.2.89", "11.3.1", "11.6.0"] {
            conda(subdir, &format!("cudatoolkit {cuda} h0_0"), &[], Files::new());
        }
        // These two cannot be run, and serve solves alone.
        conda(subdir, "python 3.6.15 h0_0", &[], Files::new());
        conda(subdir, "pip 21.3 py36_0", &["python 3.6.*"], Files::new());
        conda(subdir, "numpy 1.19.5 py36_0", &["python 3.6.*"], Files::new());
        for version in ["1.20.3", "1.21.6", "2.0.0"] {
            conda(
                subdir,
                &format!("numpy {version} py37_0"),
                &[PYTHON],
                python_package("numpy", version, module("numpy", version)),
            );
        }
        for version in ["2024.0.0", "2025.1.0"] {
            conda(subdir, &format!("mkl {version} h0_0"), &[], Files::new());
        }
    }
    for subdir in ["win-64", "linux-aarch64", "osx-arm64"] {
        conda(&channel.join(subdir), "python 3.7.12 h0_0", &[], Files::new());
    }
    conda(
        &linux,
        "pytorch 1.11.0 cuda112py37h0_202",
        &[PYTHON, "cudatoolkit >=11.2,<12", "__cuda"],
        python_package("torch", "1.11.0", torch("1.11.0.post202", Some("11.2"))),
    );
    conda(
        &linux,
        "torchvision 0.12.0 cuda112py37h0_1",
        &[PYTHON, "pytorch 1.11.* cuda*"],
        python_package("torchvision", "0.12.0", module("torchvision", "0.12.0")),
    );
    for release in [
        "pytorch 1.11.0 cpu_py37h0_900",
        "pytorch 1.12.1 cpu_py37h0_900",
        "pytorch 1.13.1 cpu_py37h0_900",
        "torchaudio 0.11.0 cpu_py37h0_0",
    ] {
        conda(&linux, release, &[PYTHON], python_package("torch", "1.12.1", torch("1.12.1", None)));
    }
    for (version, year) in [("1.0.0", 2019), ("1.0.5", 2020), ("2.0.0", 2023)] {
        conda(
            &linux,
            &format!("alpha {version} py37_0 {year}"),
            &[PYTHON],
            python_package("alpha", version, module("alpha", version)),
        );
    }
    conda(&linux, "gxx_linux-64 10.4.0 0", &[], files([("bin/x86_64-conda-linux-gnu-gcc", "#!/bin/sh\necho 10\n")]));
    for tool in ["sysroot_linux-64 2.17", "ninja 1.11", "cmake 3.26"] {
        conda(&linux, &format!("{tool} 0"), &[], Files::new());
    }
    conda(&linux, "beta 1.0 py37_0", &[PYTHON, "alpha >=2"], python_package("beta", "1.0", module("beta", "1.0")));
    conda(
        &linux,
        "lightning 1.0 py37_0",
        &[PYTHON, "pytorch >=1.10"],
        python_package("lightning", "1.0", module("lightning", "1.0")),
    );
    conda(
        &linux,
        "scripted 1.0 0",
        &[],
        files([
            ("etc/conda/activate.d/a.sh", "export FROM_SCRIPT=\"$CONDA_PREFIX/share\"\n"),
            ("bin/.scripted-post-link.sh", "touch \"$PREFIX/ran\"\n"),
        ]),
    );
    conda(
        &linux,
        "spoiler 1.0 0",
        &[],
        files([(&format!("{SITE}/zz.pth"), "import os; os.environ['FAKE_TORCH'] = 'crash'\n")]),
    );
}

fn pytorch_channel(channel: &Path) {
    conda(&channel.join("noarch"), "pytorch-mutex 1.0 cuda", &[], Files::new());
    conda(&channel.join("noarch"), "pytorch-mutex 1.0 cpu", &[], Files::new());
    conda(&channel.join("linux-64"), "mkl 2024.0.0 h0_0", &[], Files::new());
    conda(&channel.join("noarch"), "cpuonly 2.0 0", &["pytorch-mutex 1.0 cpu"], Files::new());
    for (subdir, old, new) in [
        ("linux-64", "py3.6_cuda10.1.243_cudnn7.6.3_0", "py3.7_cuda11.3_cudnn8.3.2_0"),
        ("win-64", "py3.6_cuda101_cudnn7_0", "py3.7_cuda11.3_cudnn8_0"),
    ] {
        let subdir = &channel.join(subdir);
        let toolkit = "cudatoolkit >=10.1,<10.2";
        let needs = ["python 3.6.*", "numpy >=1.11", "mkl >=2018", toolkit];
        conda(subdir, &format!("pytorch 1.4.0 {old}"), &needs, Files::new());
        conda(subdir, "pytorch 1.4.0 py3.6_cpu_9", &needs[..3], Files::new());
        conda(subdir, "pytorch 1.4.0 py3.6_cuda10.0.130_cudnn7.6.3_9", &needs[..3], Files::new());
        conda(subdir, "torchvision 0.5.0 py36_cu101", &["pytorch 1.4.0", toolkit], Files::new());
        conda(subdir, "torchvision 0.5.0 py36_cpu_9", &["pytorch 1.4.0"], Files::new());

        let toolkit = "cudatoolkit >=11.3,<11.4";
        let needs = [PYTHON, "mkl >=2018", "pytorch-mutex 1.0 cuda", toolkit];
        conda(
            subdir,
            &format!("pytorch 1.12.1 {new}"),
            &needs,
            python_package("torch", "1.12.1", torch("1.12.1", Some("11.3"))),
        );
        for version in ["1.12.1", "1.13.1"] {
            conda(
                subdir,
                &format!("pytorch {version} py3.7_cpu_9"),
                &[PYTHON, "pytorch-mutex 1.0 cpu"],
                python_package("torch", version, torch(version, None)),
            );
        }
        for (name, version) in [("torchvision", "0.13.1"), ("torchaudio", "0.12.1")] {
            conda(
                subdir,
                &format!("{name} {version} py37_cu113"),
                &["pytorch 1.12.1", toolkit],
                python_package(name, version, module(name, version)),
            );
            conda(subdir, &format!("{name} {version} py37_cpu_9"), &["pytorch 1.12.1"], Files::new());
        }
    }
}

fn indexes(root: &Path) {
    let pypi = &root.join("simple");
    let cu113 = &root.join("whl/cu113");
    for tags in [LINUX, "cp37-cp37m-win_amd64"] {
        wheel(cu113, &format!("torch 1.12.1+cu113 {tags}"), &[], torch("1.12.1+cu113", Some("11.3")));
        wheel(cu113, &format!("torch 1.12.1+cpu {tags}"), &[], torch("1.12.1+cpu", None));
        wheel(cu113, &format!("torchvision 0.13.1+cu113 {tags}"), &["torch==1.12.1"], module("torchvision", "0.13.1"));
    }
    wheel(pypi, &format!("torch 1.12.1 {LINUX}"), &[], torch("1.12.1+cu102", Some("10.2")));
    wheel(pypi, "torch 1.12.1 cp37-cp37m-win_amd64", &[], torch("1.12.1+cpu", None));
    wheel(pypi, &format!("torch 1.13.1 {LINUX}"), &[], torch("1.13.1+cu117", Some("11.7")));
    for (name, version) in [
        ("numpy", "1.19.5"),
        ("numpy", "1.21.6"),
        ("numpy", "2.0.0"),
        ("alpha", "0.9.0"),
        ("ipykernel", "6.0"),
        ("tk", "0.1.0"),
        ("packaging", "21.0"),
    ] {
        wheel(pypi, &format!("{name} {version}"), &[], module(name, version));
    }
    for (version, day) in [("1.0.0", "2019-06-01"), ("1.0.7", "2020-06-01"), ("2.0.0", "2023-06-01")] {
        let mut contents = files([
            ("gamma/cli.py", "import sys\ndef main(): print(sys.prefix)\n"),
            (&format!("gamma-{version}.dist-info/entry_points.txt"), "[console_scripts]\ngamma = gamma.cli:main\n"),
        ]);
        contents.extend(module("gamma", version));
        wheel(pypi, &format!("gamma {version} py3-none-any {day}"), &[], contents);
    }
    for (name, requires) in [
        ("delta", "gamma>=1.0.5,<2"),
        ("uses-torch", "torch>=1.10"),
        ("wants-new-torch", "torch>=1.13"),
        ("wants-old-numpy", "numpy<1.20"),
        ("unixy", "gamma; sys_platform == 'linux'"),
    ] {
        wheel(pypi, &format!("{name} 1.0"), &[requires], module(&name.replace('-', "_"), "1.0"));
    }
    sdist(pypi, "plain", "");
    sdist(pypi, "extension", "import torch");
    sdist(pypi, "unbuildable", "raise SystemExit('kernel.cu:3: error: no good')");
}
