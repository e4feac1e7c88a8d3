//! Reads what the operating system shows of GPUs, the driver and toolkits.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use crate::{
    catalog::lookup::Catalog,
    diagnose::facts::from_system::{DeviceNode, Host, Wsl},
    model::{error::Result, gpu::Gpu, version::Version},
    prefix::compilers::nvcc,
    util::{files, os, system_root, variables::Variables},
};

/// Where a driver can be installed without the loader knowing.
const DRIVER_FOLDERS: [&str; 4] =
    [system_root::WSL_DRIVER_FOLDER, "usr/local/nvidia/lib64", "usr/lib64/nvidia", "run/opengl-driver/lib"];

pub fn observe(variables: &Variables, catalog: &Catalog) -> Host {
    let glibc = os::glibc_version().map(|version| format!(", glibc {version}")).unwrap_or_default();
    let system = format!("{} {}{glibc}", std::env::consts::OS, std::env::consts::ARCH);
    let host = match os::windows() {
        Some(windows) => on_windows(windows, catalog),
        None => on_linux(variables, catalog),
    };
    Host { system, toolkits: nvcc::toolkits(variables), ..host }
}

fn on_windows(windows: os::Windows, catalog: &Catalog) -> Host {
    // Only known ids count, since a card's sound device is NVIDIA's too.
    let card = |id: &String| catalog.gpus.by_pci_id(id.to_lowercase().strip_prefix(r"pci\ven_10de&dev_")?.get(..4)?);
    Host {
        cards: windows.pci_devices.iter().filter_map(card).map(Some).collect(),
        windows: Some(windows),
        ..Host::default()
    }
}

fn on_linux(variables: &Variables, catalog: &Catalog) -> Host {
    let root = system_root::path(variables);
    let (cards, cards_error) = match cards(&root) {
        Ok(cards) => (cards, None),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let driver = read(root.join("proc/driver/nvidia/version"));
    let has_marker =
        [".dockerenv", "run/.containerenv", ".singularity.d"].iter().any(|marker| root.join(marker).exists());
    Host {
        cards: cards.iter().map(|card| model_of(card, catalog)).collect(),
        cards_set_aside: cards.iter().filter(|card| is_for_guests(card)).count(),
        cards_error,
        module_version: driver.split_whitespace().filter(|word| word.contains('.')).find_map(Version::parse),
        modules: read(root.join("proc/modules"))
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(String::from)
            .collect(),
        control_node: device_node(&root.join("dev/nvidiactl")),
        uvm_node: device_node(&root.join("dev/nvidia-uvm")),
        wsl: wsl(&root),
        is_container: has_marker
            || ["container", "KUBERNETES_SERVICE_HOST"].iter().any(|name| variables.text(name).is_some()),
        driver_folders: DRIVER_FOLDERS
            .iter()
            .map(|folder| root.join(folder))
            .filter(|folder| folder.join("libcuda.so.1").exists())
            .collect(),
        ..Host::default()
    }
}

/// Their folders in sysfs.
fn cards(root: &Path) -> Result<Vec<PathBuf>> {
    let is_gpu = |device: &PathBuf| {
        read(device.join("vendor")).trim() == "0x10de" && read(device.join("class")).starts_with("0x03")
    };
    Ok(files::entries(&root.join("sys/bus/pci/devices"))?.into_iter().filter(is_gpu).collect())
}

fn model_of(card: &Path, catalog: &Catalog) -> Option<Gpu> {
    catalog.gpus.by_pci_id(read(card.join("device")).trim().trim_start_matches("0x"))
}

/// Passed through to a virtual machine, or a virtual function of another card.
fn is_for_guests(card: &Path) -> bool {
    let driver = card.join("driver").read_link().unwrap_or_default();
    driver.ends_with("vfio-pci") || driver.ends_with("pci-stub") || card.join("physfn").exists()
}

fn wsl(root: &Path) -> Option<Wsl> {
    // WSL1 ends in `-Microsoft` and WSL2 has `-microsoft-standard`; a kernel of one's own may have neither.
    let kernel = read(root.join("proc/sys/kernel/osrelease"));
    let has_device = root.join("dev/dxg").exists();
    if !kernel.to_lowercase().contains("microsoft") && !has_device {
        return None;
    }
    let drive = |line: &str| {
        let [_, place, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        (kind == "drvfs" || options.contains("aname=drvfs")).then(|| place.replace(r"\040", " ").into())
    };
    let drives = read(root.join("proc/mounts")).lines().filter_map(drive).collect();
    Some(Wsl { is_wsl1: kernel.trim().ends_with("-Microsoft"), has_device, drives })
}

/// Sandboxes hide or close these files as they like, and each only refines a diagnosis.
pub fn read(path: PathBuf) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn device_node(path: &Path) -> DeviceNode {
    match std::fs::OpenOptions::new().read(true).write(true).open(path) {
        Ok(_) => DeviceNode::Usable,
        Err(error) if error.kind() == ErrorKind::NotFound => DeviceNode::Absent,
        Err(error) => DeviceNode::Refused(error.to_string()),
    }
}
