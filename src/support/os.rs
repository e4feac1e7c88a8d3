//! The calls that differ between operating systems.

use std::{
    ffi::{CStr, OsStr, OsString},
    io,
    os::unix::{
        ffi::OsStringExt,
        fs::{MetadataExt, PermissionsExt},
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
};

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

pub fn set_mode(path: &Path, executable: bool, writable: bool) -> io::Result<()> {
    let mode = 0o444 | if executable { 0o111 } else { 0 } | if writable { 0o200 } else { 0 };
    fs_err::set_permissions(path, std::fs::Permissions::from_mode(mode))
}

pub fn same_file_system(a: &Path, b: &Path) -> bool {
    matches!((a.metadata(), b.metadata()), (Ok(a), Ok(b)) if a.dev() == b.dev())
}

pub fn string_from_bytes(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.to_vec())
}

/// Replaces this process, so that signals and the exit status need no forwarding.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Starts a child in a process group of its own, so that `kill_group` reaches its children too.
pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

pub fn kill_group(child: &Child) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
}

pub fn send_signal(child: &Child, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(child.id() as i32, signal) };
}

pub fn signal_name(status: ExitStatus) -> Option<String> {
    status.signal().map(|signal| match signal {
        libc::SIGSEGV => "SIGSEGV".into(),
        libc::SIGBUS => "SIGBUS".into(),
        libc::SIGABRT => "SIGABRT".into(),
        libc::SIGILL => "SIGILL".into(),
        libc::SIGKILL => "SIGKILL".into(),
        other => format!("signal {other}"),
    })
}

/// The status as a shell would report it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

pub fn is_alive(pid: u32) -> bool {
    // SAFETY: signal 0 only tests for existence.
    let found = unsafe { libc::kill(pid as i32, 0) } == 0;
    found || io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

/// Whether the terminal on stdin sends its Ctrl-C to this process's group.
pub fn is_in_foreground() -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe { libc::tcgetpgrp(0) == libc::getpgrp() }
}

/// This program, to start a probe with; on Linux it survives an upgrade that replaces the file.
pub fn own_program() -> io::Result<PathBuf> {
    Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists()).map_or_else(std::env::current_exe, Ok)
}

pub fn parent_pid() -> u32 {
    std::os::unix::process::parent_id()
}

pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    let parent = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    std::iter::successors(Some(pid), parent).take(100).any(|pid| pid == ancestor)
}

/// Free memory, or the control group's limit where that is less, as in a container or a Slurm job.
pub fn available_memory() -> Option<u64> {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let free = read("/proc/meminfo")?
        .lines()
        .find_map(|line| line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok())?
        * 1024;
    let group = read("/proc/self/cgroup")
        .and_then(|groups| Some(PathBuf::from(groups.lines().find_map(|line| line.strip_prefix("0::"))?)))
        .unwrap_or_default();
    let limits = group
        .ancestors()
        .filter_map(|group| read(&format!("/sys/fs/cgroup{}/memory.max", group.display()))?.trim().parse::<u64>().ok());
    limits.chain([free]).min()
}

pub fn host_name() -> String {
    let mut buffer = [0u8; 256];
    // SAFETY: the length leaves room for the final NUL.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len() - 1) };
    CStr::from_bytes_until_nul(&buffer).map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn glibc_version() -> Option<String> {
    // SAFETY: glibc returns a static string.
    Some(unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy().into_owned())
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn glibc_version() -> Option<String> {
    None
}

/// The `/proc` folder of each process that is visible from here, with its id.
pub fn processes() -> impl Iterator<Item = (u32, PathBuf)> {
    super::files::entries(Path::new("/proc"))
        .into_iter()
        .filter_map(|path| Some((path.file_name().and_then(OsStr::to_str)?.parse().ok()?, path)))
}
