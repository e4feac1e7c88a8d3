//! Linux and macOS.

use std::{
    ffi::{CStr, CString, OsStr, OsString},
    fs::File,
    io,
    os::unix::{
        ffi::OsStringExt,
        fs::{FileExt, MetadataExt, PermissionsExt},
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use super::types::{Stored, Windows};
use crate::util::paths;

/// Places inside a conda prefix.
pub const PYTHON: &str = "bin/python";
pub const SCRIPTS: &str = "bin";
pub const PROGRAM_FOLDERS: [&str; 1] = ["bin"];
/// Where packages other than Python's put `bin`, `lib` and `include`.
pub const NATIVE_ROOT: &str = "";
/// The folder of shared libraries, in that root or in a wheel of NVIDIA's.
pub const LIBRARIES: &str = "lib";
/// What runs a command line that the user has given.
pub const SHELL: &str = "/bin/sh";
pub const SCRIPT_ENDING: &str = "sh";
pub const PIP_SETTINGS: &str = "pip.conf";
pub const HOME: &str = "HOME";
pub const LIST_SEPARATOR: char = ':';
pub const DRIVER: &str = "libcuda.so.1";
pub const NVML: &str = "libnvidia-ml.so.1";

pub fn windows() -> Option<Windows> {
    None
}

/// What to load for a library of the driver's; the loader does the searching.
pub fn driver_library(name: &str) -> PathBuf {
    name.into()
}

/// The file that this process loaded for a library of the driver's.
pub fn loaded_file(library: &Path) -> Option<PathBuf> {
    let stem = format!("/{}.so", paths::file_name(library).split(".so").next()?);
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).find(|path| path.contains(&stem)).map(PathBuf::from)
}

/// The one spelling of a variable's name or a path that the system does not tell from others.
pub fn fold_case(name: &OsStr) -> OsString {
    name.into()
}

/// Another name for a folder, for programs that cannot read every character.
pub fn plain_spelling(folder: &Path) -> PathBuf {
    folder.into()
}

pub fn can_write(folder: &Path) -> bool {
    // SAFETY: the string outlives the call.
    CString::new(folder.as_os_str().as_encoded_bytes())
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
}

pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(bytes, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs_err::rename(from, to)
}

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

/// Gives a file these permissions, and lets its owner write to it.
pub fn let_owner_write(path: &Path, permissions: std::fs::Permissions) -> io::Result<()> {
    fs_err::set_permissions(path, std::fs::Permissions::from_mode(permissions.mode() | 0o200))
}

pub fn copy_group(model: &Path, path: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::chown(path, None, Some(fs_err::metadata(model)?.gid()))
}

/// Whether only its owner, or its group, may read it.
pub fn is_private(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.mode() & 0o004 == 0)
}

/// Creates a file that only its owner can read, from its first moment.
pub fn create_private(path: &Path) -> io::Result<fs_err::File> {
    fs_err::os::unix::fs::OpenOptionsExt::mode(
        fs_err::OpenOptions::new().write(true).create(true).truncate(true),
        0o600,
    )
    .open(path)
}

/// Gives `path` the owner and the group of `model`.
pub fn copy_owner(model: &Path, path: &Path) -> io::Result<()> {
    let about = fs_err::metadata(model)?;
    fs_err::os::unix::fs::chown(path, Some(about.uid()), Some(about.gid()))
}

pub fn is_root() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::geteuid() == 0 }
}

/// It changes when a file is replaced. 0 where it would cost a call of its own.
pub fn file_number(about: &std::fs::Metadata) -> u64 {
    about.ino()
}

pub fn stored(path: &Path) -> Option<Stored> {
    let about = path.symlink_metadata().ok()?;
    Some(Stored { device: about.dev(), number: about.ino(), links: about.nlink(), bytes: about.blocks() * 512 })
}

pub fn string_from_bytes(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.to_vec())
}

/// Replaces this process, so that signals and the exit status need no forwarding.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Waits for its input to close, as it does however cuenv ends, then kills the session `$1`. ninja and others give each
/// of their children a process group, so the group alone would not do.
const WATCHDOG: &str = r#"read -r _; session=$1; kill -9 -"$session"
for file in /proc/[0-9]*/stat; do
    read -r line < "$file" && set -- ${line##*) } && [ "$4" = "$session" ] && kill -9 "${line%% *}"
done"#;

/// A child and all that it starts. They do not outlive this process, even if that is killed.
pub struct Group {
    pub child: Child,
    /// Absent where there is no shell.
    watchdog: Option<Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let child = spawn_session(command)?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "cuenv", &child.id().to_string()]).env_clear().current_dir("/");
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, so that a signal to this one's does not reach it.
        Ok(Self { child, watchdog: watchdog.process_group(0).spawn().ok() })
    }

    pub fn kill(&mut self) {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
        if let Some(mut watchdog) = self.watchdog.take() {
            let _ = watchdog.wait();
        }
    }
}

impl Drop for Group {
    /// What a child left running when it ended, such as an agent, was meant to stay.
    fn drop(&mut self) {
        if !matches!(self.child.try_wait(), Ok(Some(_))) {
            self.kill();
        }
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill();
            let _ = watchdog.wait();
        }
    }
}

/// In a session of its own, a prompt, such as ssh's for a passphrase, finds no terminal and fails, where it would wait
/// unseen.
fn spawn_session(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `setsid` may be called between fork and exec.
    let new_session = || if unsafe { libc::setsid() } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
    // SAFETY: the closure allocates nothing and takes no lock.
    unsafe { command.pre_exec(new_session) }.spawn()
}

/// Calls `handler` on the first Ctrl-C or termination.
///
/// With `to_forward` it is called every time, and also for the other signals that a command should get.
pub fn catch_signals(to_forward: bool, handler: extern "C" fn(i32)) {
    let mut signals = vec![libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
    if to_forward {
        signals.extend([libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2]);
    }
    for signal in &signals {
        // SAFETY: the handler only stores to an atomic, and zeroes are a valid `sigaction`.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal, std::ptr::null(), &mut action);
            // Under `nohup`, an ignored signal must stay ignored, also for our children.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = handler as usize;
                action.sa_flags = libc::SA_RESTART | if to_forward { 0 } else { libc::SA_RESETHAND };
                libc::sigaction(*signal, &action, std::ptr::null_mut());
            }
        }
    }
}

pub fn asks_to_stop(signal: i32) -> bool {
    ![libc::SIGUSR1, libc::SIGUSR2].contains(&signal)
}

/// Whether the terminal has sent it to this process's children too.
pub fn reaches_children(signal: i32) -> bool {
    // SAFETY: neither call takes a pointer.
    [libc::SIGINT, libc::SIGQUIT].contains(&signal) && unsafe { libc::tcgetpgrp(0) == libc::getpgrp() }
}

pub fn forward_signal(child: &Child, signal: i32) {
    if !reaches_children(signal) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::kill(child.id() as i32, signal) };
    }
}

/// For children that a library has started.
pub fn forward_to_children(signal: i32) {
    if !reaches_children(signal) {
        for child in super::children() {
            // SAFETY: the call takes no pointer.
            unsafe { libc::kill(child as i32, signal) };
        }
    }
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

/// Has `SHELL` run a command line.
pub fn give_line(shell: &mut Command, line: &str) {
    shell.args(["-c", line]);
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

/// This program, to start a probe with; on Linux it survives an upgrade that replaces the file.
pub fn own_program() -> io::Result<PathBuf> {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() { Ok(link) } else { std::env::current_exe() }
}

pub fn parent_pid() -> u32 {
    std::os::unix::process::parent_id()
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

/// glibc would have eight pools for each core, and the many threads of a download would each leave one half full.
pub fn limit_memory_pools(_count: usize) {
    // SAFETY: the call takes no pointer.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, _count as i32)
    };
}

/// glibc keeps what one thread has freed for that thread alone.
pub fn return_free_memory() {
    // SAFETY: the call takes no pointer.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0)
    };
}

/// The PID namespace of a process, unless it is the machine's first one. Process ids mean nothing outside theirs.
pub fn container_of(pid: Option<u32>) -> Option<String> {
    const FIRST: &str = "4026531836";
    let link = std::fs::read_link(format!("/proc/{}/ns/pid", pid.map_or("self".into(), |pid| pid.to_string()))).ok()?;
    Some(link.to_str()?.trim_matches(|letter: char| !letter.is_ascii_digit()).to_string()).filter(|id| id != FIRST)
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

/// The status of those that have ended is lost.
pub fn has_running_children() -> bool {
    loop {
        // SAFETY: the call may be given no place for the status.
        match unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } {
            0 => return true,
            -1 => return false,
            _ended => {}
        }
    }
}
