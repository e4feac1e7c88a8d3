//! The calls and names that differ between operating systems. Both sides offer the same items.

use std::path::Path;

use crate::util::paths;

#[cfg(unix)]
#[cfg_attr(target_os = "macos", path = "processes_macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "processes_linux.rs")]
mod processes;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod types;

#[cfg(unix)]
pub use processes::*;
pub use system::*;
pub use types::{Process, Stored, Windows};

pub fn same_file_system(a: &Path, b: &Path) -> bool {
    let device = |path| stored(&paths::real(path)).map(|found| found.device);
    device(a).is_some() && device(a) == device(b)
}

pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    std::iter::successors(Some(pid), |pid| parent_of(*pid)).take(100).any(|pid| pid == ancestor)
}

/// The ids of this process's children. Empty where processes cannot be listed.
fn children() -> impl Iterator<Item = u32> {
    let all = processes().unwrap_or_default().into_iter().map(|process| process.id);
    all.filter(|id| parent_of(*id) == Some(std::process::id()))
}

/// A program's file name: `nvcc`, or `nvcc.exe`.
pub fn program(name: &str) -> String {
    format!("{name}{}", std::env::consts::EXE_SUFFIX)
}

/// Where this process's id means something: its host, and after a `~` its container, if it is in one.
pub fn place() -> String {
    container_of(None).map_or_else(host_name, |container| format!("{}~{container}", host_name()))
}

pub fn is_on_this_host(place: &str) -> bool {
    place.split('~').next() == Some(&host_name())
}

/// Ends the name of a folder of programs, so that machines with other processors can share a home. x86-64 has none.
pub fn processor_suffix() -> String {
    processor_suffix_of(&machine_kind())
}

pub fn processor_suffix_of(machine_kind: &str) -> String {
    if machine_kind.ends_with("-x86_64") { String::new() } else { format!("@{machine_kind}") }
}

/// Such as `linux-aarch64`.
pub fn machine_kind() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}
