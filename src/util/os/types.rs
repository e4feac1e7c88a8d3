//! What the operating system tells of processes, files and itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub struct Process {
    pub id: u32,
    pub program: Option<PathBuf>,
}

/// A file as the disk holds it, whatever its names.
#[derive(Debug, Clone, Copy)]
pub struct Stored {
    pub device: u64,
    pub number: u64,
    pub links: u64,
    pub bytes: u64,
}

/// What only Windows has to tell.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Windows {
    pub folder: PathBuf,
    /// As `PCI\VEN_10DE&DEV_2204&…`.
    pub pci_devices: Vec<String>,
    /// Memory and paging file that processes can still claim.
    pub free_commit_bytes: u64,
    pub has_long_paths: bool,
}
