//! What the operating system shows of GPUs, the driver and toolkits.
//!
//! All paths are read under `CUENV_HOST_ROOT` when it is set, so that any machine can be staged.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{
    catalog::gpus::{self, Gpu},
    regex,
    support::{files, os, process, variables::Variables},
};

/// Where a driver can be installed without the loader knowing.
const DRIVER_FOLDERS: [&str; 4] =
    ["usr/lib/wsl/lib", "usr/local/nvidia/lib64", "usr/lib64/nvidia", "run/opengl-driver/lib"];

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Node {
    #[default]
    Absent,
    Usable,
    Refused(String),
}

#[derive(Debug, Clone, Default)]
pub struct Host {
    /// NVIDIA display and compute devices on the PCI bus, named where the id is known.
    pub cards: Vec<Option<Gpu>>,
    pub module_version: Option<String>,
    pub modules: Vec<String>,
    pub control_node: Node,
    pub uvm_node: Node,
    pub is_wsl: bool,
    pub is_container: bool,
    /// The folders of `DRIVER_FOLDERS` that hold a driver.
    pub driver_folders: Vec<PathBuf>,
    pub toolkits: Vec<Toolkit>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Toolkit {
    pub path: PathBuf,
    pub version: Option<String>,
}

/// The nvcc that torch would compile extensions with.
#[derive(Debug, Clone, Serialize)]
pub struct Compiler {
    pub path: PathBuf,
    pub version: String,
    /// What led to it: a variable's name, or `default`.
    pub found_by: &'static str,
    #[serde(skip)]
    pub gcc_limit: Option<u32>,
    #[serde(skip)]
    pub gcc: Option<(PathBuf, u32)>,
}

fn root(variables: &Variables) -> PathBuf {
    variables.path("CUENV_HOST_ROOT").unwrap_or_else(|| "/".into())
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn node(path: &Path) -> Node {
    match std::fs::OpenOptions::new().read(true).write(true).open(path) {
        Ok(_) => Node::Usable,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Node::Absent,
        Err(error) => Node::Refused(error.to_string()),
    }
}

impl Host {
    pub fn observe(variables: &Variables) -> Self {
        let root = root(variables);
        let is_gpu = |device: &PathBuf| {
            read(device.join("vendor")).trim() == "0x10de" && read(device.join("class")).starts_with("0x03")
        };
        let devices = files::entries(&root.join("sys/bus/pci/devices")).into_iter().filter(is_gpu);
        let driver = read(root.join("proc/driver/nvidia/version"));
        Self {
            cards: devices
                .map(|device| gpus::by_pci_id(read(device.join("device")).trim().trim_start_matches("0x")))
                .collect(),
            module_version: driver
                .split_whitespace()
                .find(|word| word.contains('.') && crate::support::version::is_dotted(word, 3))
                .map(String::from),
            modules: read(root.join("proc/modules"))
                .lines()
                .filter_map(|line| line.split(' ').next())
                .map(String::from)
                .collect(),
            control_node: node(&root.join("dev/nvidiactl")),
            uvm_node: node(&root.join("dev/nvidia-uvm")),
            is_wsl: read(root.join("proc/sys/kernel/osrelease")).to_lowercase().contains("microsoft"),
            is_container: [".dockerenv", "run/.containerenv", ".singularity.d"]
                .iter()
                .any(|marker| root.join(marker).exists())
                || ["container", "KUBERNETES_SERVICE_HOST"].iter().any(|name| variables.text(name).is_some()),
            driver_folders: DRIVER_FOLDERS
                .iter()
                .map(|folder| root.join(folder))
                .filter(|folder| folder.join("libcuda.so.1").exists())
                .collect(),
            toolkits: toolkits(&root, variables),
        }
    }

    pub fn has_module(&self, name: &str) -> bool {
        self.modules.iter().any(|module| module == name) || (name == "nvidia" && self.module_version.is_some())
    }
}

fn toolkits(root: &Path, variables: &Variables) -> Vec<Toolkit> {
    let usual = ["usr/local", "opt"]
        .into_iter()
        .flat_map(|folder| files::entries(&root.join(folder)))
        .filter(|path| files::file_name(path).starts_with("cuda"));
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(|name| variables.path(name));
    let folders: std::collections::BTreeSet<_> =
        usual.chain(named).filter(|path| path.is_dir()).map(|path| files::real(&path)).collect();
    let toolkit = |path: PathBuf| {
        let stated =
            format!("{}{}{}", read(path.join("version.json")), read(path.join("version.txt")), files::file_name(&path));
        Toolkit { version: regex!(r"[0-9]+\.[0-9]+").find(&stated).map(|found| found.as_str().into()), path }
    };
    folders.into_iter().map(toolkit).collect()
}

impl Compiler {
    pub fn find(variables: &Variables) -> Option<Self> {
        let by_variable = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .find_map(|name| Some((variables.path(name)?.join("bin/nvcc"), name)));
        let (path, found_by) = by_variable
            .or_else(|| Some((variables.which("nvcc")?, "PATH")))
            .unwrap_or_else(|| (root(variables).join("usr/local/cuda/bin/nvcc"), "default"));
        Self::at(path, found_by, variables)
    }

    pub fn at(path: PathBuf, found_by: &'static str, variables: &Variables) -> Option<Self> {
        let printed =
            os::is_executable(&path).then(|| process::output_of(variables.command(&path).arg("--version")))??;
        let home = files::real(&path).parent()?.parent()?.to_path_buf();
        let header = ["include", "targets/x86_64-linux/include"]
            .map(|folder| read(home.join(folder).join("crt/host_config.h")))
            .concat();
        let gcc = || {
            let named = variables.text("CC").unwrap_or("gcc");
            let program = if named.contains('/') { named.into() } else { variables.which(named)? };
            let version = process::output_of(variables.command(&program).arg("-dumpversion"))
                .filter(|_| !named.contains("clang"))?;
            Some((program, crate::support::version::dotted(&version).major()))
        };
        Some(Self {
            version: regex!(r"release ([0-9]+\.[0-9]+)").captures(&printed)?[1].into(),
            gcc_limit: regex!(r"__GNUC__ > ([0-9]+)").captures(&header).and_then(|found| found[1].parse().ok()),
            gcc: gcc(),
            path,
            found_by,
        })
    }
}
