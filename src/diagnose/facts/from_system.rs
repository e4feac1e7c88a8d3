//! What the operating system shows of GPUs, the driver and toolkits.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    model::{gpu::Gpu, version::Version},
    prefix::compilers::nvcc::Toolkit,
    util::os,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    /// Such as `linux x86_64, glibc 2.36`.
    pub system: String,
    /// NVIDIA display and compute devices on the PCI bus, named where the id is known.
    pub cards: Vec<Option<Gpu>>,
    /// How many of those are kept for virtual machines, and so are not the driver's to list.
    pub cards_set_aside: usize,
    /// Why `cards` could not be listed.
    pub cards_error: Option<String>,
    pub module_version: Option<Version>,
    pub modules: Vec<String>,
    pub control_node: DeviceNode,
    pub uvm_node: DeviceNode,
    pub wsl: Option<Wsl>,
    pub windows: Option<os::Windows>,
    pub is_container: bool,
    /// Folders that hold a driver, and that the loader may not know.
    pub driver_folders: Vec<PathBuf>,
    pub toolkits: Vec<Toolkit>,
}

/// A file such as `/dev/nvidiactl`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceNode {
    #[default]
    Absent,
    Usable,
    Refused(String),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Wsl {
    /// WSL1 has no kernel of its own, and no GPU.
    pub is_wsl1: bool,
    /// `/dev/dxg`, through which the GPU is reached.
    pub has_device: bool,
    /// Where Windows's drives are mounted.
    pub drives: Vec<PathBuf>,
}

impl Host {
    pub fn has_module(&self, name: &str) -> bool {
        self.modules.iter().any(|module| module == name) || (name == "nvidia" && self.module_version.is_some())
    }

    pub fn is_windows(&self) -> bool {
        self.windows.is_some()
    }

    pub fn has_windows_driver(&self) -> bool {
        self.is_windows() || self.wsl.is_some()
    }
}
