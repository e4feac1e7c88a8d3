//! Other processes, as `/proc` shows them.

use std::{io, path::Path};

use super::types::Process;
use crate::util::paths;

pub fn parent_of(pid: u32) -> Option<u32> {
    stat_field(pid, 4)?.parse().ok()
}

/// In the system's own units. It tells a process from a later one that was given the same id.
pub fn start_time(pid: u32) -> Option<u64> {
    stat_field(pid, 22)?.parse().ok()
}

/// Numbered as in proc(5). The second field is a name in brackets, which may hold spaces.
fn stat_field(pid: u32, number: usize) -> Option<String> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(number - 3).map(String::from)
}

/// Empty where there is no `/proc`.
pub fn processes() -> io::Result<Vec<Process>> {
    let mut found = Vec::new();
    if Path::new("/proc").exists() {
        for entry in fs_err::read_dir("/proc")? {
            let folder = entry?.path();
            if let Ok(id) = paths::file_name(&folder).parse() {
                found.push(Process { id, program: folder.join("exe").read_link().ok() });
            }
        }
    }
    Ok(found)
}

/// Whether a process started with this `NAME=value`.
pub fn started_with(pid: u32, setting: &str) -> bool {
    std::fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|variables| variables.split(|byte| *byte == 0).any(|variable| variable == setting.as_bytes()))
}
