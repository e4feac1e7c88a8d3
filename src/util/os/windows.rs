//! Windows 10 and later. `unix.rs` says what each item is for.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::windows::{
        ffi::{OsStrExt, OsStringExt},
        fs::{FileExt, OpenOptionsExt},
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use windows_sys::{
    Win32::{
        Devices::DeviceAndDriverInstallation as devices,
        Foundation::{self, HANDLE},
        Storage::FileSystem as disk,
        System::{
            Console, Diagnostics::ToolHelp, JobObjects as jobs, Registry, SystemInformation as system,
            Threading as threads,
        },
    },
    w,
};

use super::types::{Process, Stored, Windows};
use crate::util::paths;

pub const PYTHON: &str = "python.exe";
pub const SCRIPTS: &str = "Scripts";
pub const PROGRAM_FOLDERS: [&str; 6] =
    ["", r"Library\mingw-w64\bin", r"Library\usr\bin", r"Library\bin", "Scripts", "bin"];
pub const NATIVE_ROOT: &str = "Library";
pub const LIBRARIES: &str = "bin";
pub const SHELL: &str = "cmd.exe";
pub const SCRIPT_ENDING: &str = "bat";
pub const PIP_SETTINGS: &str = "pip.ini";
pub const HOME: &str = "USERPROFILE";
pub const LIST_SEPARATOR: char = ';';
pub const DRIVER: &str = "nvcuda.dll";
pub const NVML: &str = "nvml.dll";

/// The text that `fill` writes into a buffer of the given size, returning its length.
fn wide_text(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<OsString> {
    let mut buffer = vec![0; 1 << 15];
    let length = fill(buffer.as_mut_ptr(), buffer.len() as u32) as usize;
    buffer.get(..length).filter(|text| !text.is_empty()).map(OsString::from_wide)
}

fn owned(handle: HANDLE) -> Option<OwnedHandle> {
    // SAFETY: callers pass a handle that they have just opened.
    (!handle.is_null() && handle != Foundation::INVALID_HANDLE_VALUE)
        .then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn windows_folder() -> PathBuf {
    // SAFETY: the buffer has the size that is passed.
    wide_text(|buffer, size| unsafe { system::GetSystemWindowsDirectoryW(buffer, size) }).unwrap_or_default().into()
}

fn memory() -> system::MEMORYSTATUSEX {
    let mut status =
        system::MEMORYSTATUSEX { dwLength: size_of::<system::MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the structure states its size.
    unsafe { system::GlobalMemoryStatusEx(&mut status) };
    status
}

pub fn windows() -> Option<Windows> {
    let mut listing = vec![0u16; 1 << 17];
    let mut long_paths = 0u32;
    let mut size = 4;
    let present = devices::CM_GETIDLIST_FILTER_ENUMERATOR | devices::CM_GETIDLIST_FILTER_PRESENT;
    // SAFETY: each buffer has the size that is passed, and stays zero on failure.
    unsafe {
        devices::CM_Get_Device_ID_ListW(w!("PCI"), listing.as_mut_ptr(), listing.len() as u32, present);
        Registry::RegGetValueW(
            Registry::HKEY_LOCAL_MACHINE,
            w!(r"SYSTEM\CurrentControlSet\Control\FileSystem"),
            w!("LongPathsEnabled"),
            Registry::RRF_RT_REG_DWORD,
            ptr::null_mut(),
            (&raw mut long_paths).cast(),
            &mut size,
        );
    }
    Some(Windows {
        folder: windows_folder(),
        pci_devices: listing
            .split(|unit| *unit == 0)
            .take_while(|id| !id.is_empty())
            .map(String::from_utf16_lossy)
            .collect(),
        free_commit_bytes: memory().ullAvailPageFile,
        has_long_paths: long_paths == 1,
    })
}

/// Never by a search, which a copy on `PATH` could win. Drivers before 418 keep NVML in a folder of their own.
pub fn driver_library(name: &str) -> PathBuf {
    let usual = windows_folder().join("System32").join(name);
    let old = std::env::var_os("ProgramW6432")
        .map(|programs| Path::new(&programs).join(r"NVIDIA Corporation\NVSMI").join(name));
    old.filter(|old| !usual.exists() && old.exists()).unwrap_or(usual)
}

pub fn loaded_file(library: &Path) -> Option<PathBuf> {
    Some(paths::real(library))
}

pub fn fold_case(name: &OsStr) -> OsString {
    name.to_str().map_or_else(|| name.into(), |name| name.to_uppercase().into())
}

/// The 8.3 name is the same folder with the same access rights, which one outside the profile would not have.
pub fn plain_spelling(folder: &Path) -> PathBuf {
    let short = |existing: &Path| {
        let name: Vec<_> = existing.as_os_str().encode_wide().chain([0]).collect();
        // SAFETY: the name ends in a NUL, and the buffer has the size that is passed.
        let short = wide_text(|buffer, size| unsafe { disk::GetShortPathNameW(name.as_ptr(), buffer, size) })?;
        Some(Path::new(&short).join(folder.strip_prefix(existing).ok()?))
    };
    let last_foreign = folder.ancestors().find(|part| part.file_name().is_some_and(|name| !name.is_ascii()));
    last_foreign.and_then(short).filter(|short| short.as_os_str().is_ascii()).unwrap_or_else(|| folder.into())
}

pub fn can_write(folder: &Path) -> bool {
    let mut options = File::options();
    options.access_mode(disk::FILE_ADD_FILE).custom_flags(disk::FILE_FLAG_BACKUP_SEMANTICS).open(folder).is_ok()
}

pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(bytes, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let mut written = 0;
    while written < bytes.len() {
        written += file.seek_write(&bytes[written..], offset + written as u64)?;
    }
    Ok(())
}

/// A virus scanner holds new files open for a moment, and nothing can be renamed meanwhile.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    for attempt in 0..9 {
        match std::fs::rename(from, to) {
            Err(error) if matches!(error.raw_os_error(), Some(5 | 32)) => {
                std::thread::sleep(Duration::from_millis(10 << attempt))
            }
            Err(_) => break,
            Ok(()) => return Ok(()),
        }
    }
    fs_err::rename(from, to)
}

pub fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "symbolic links need administrator rights"))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file()
        && path
            .extension()
            .is_some_and(|end| ["exe", "bat", "cmd", "com"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}

/// Files stay writable: pip cannot uninstall a read-only one here.
pub fn set_mode(_: &Path, _executable: bool, _writable: bool) -> io::Result<()> {
    Ok(())
}

pub fn let_owner_write(_: &Path, _: std::fs::Permissions) -> io::Result<()> {
    Ok(())
}

pub fn copy_group(_model: &Path, _: &Path) -> io::Result<()> {
    Ok(())
}

/// Access is by lists here, which a new file takes from its folder.
pub fn is_private(_: &Path) -> bool {
    false
}

pub fn create_private(path: &Path) -> io::Result<fs_err::File> {
    fs_err::File::create(path)
}

pub fn copy_owner(_model: &Path, _: &Path) -> io::Result<()> {
    Ok(())
}

pub fn is_root() -> bool {
    false
}

pub fn file_number(_: &std::fs::Metadata) -> u64 {
    0
}

pub fn stored(path: &Path) -> Option<Stored> {
    let flags = disk::FILE_FLAG_BACKUP_SEMANTICS | disk::FILE_FLAG_OPEN_REPARSE_POINT;
    let file = File::options().access_mode(disk::FILE_READ_ATTRIBUTES).custom_flags(flags).open(path).ok()?;
    let mut about = disk::BY_HANDLE_FILE_INFORMATION::default();
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    // SAFETY: the handle is open.
    (unsafe { disk::GetFileInformationByHandle(file.as_raw_handle(), &mut about) } != 0).then(|| Stored {
        device: about.dwVolumeSerialNumber.into(),
        number: join(about.nFileIndexHigh, about.nFileIndexLow),
        links: about.nNumberOfLinks.into(),
        bytes: join(about.nFileSizeHigh, about.nFileSizeLow),
    })
}

pub fn string_from_bytes(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// No process can be replaced here, so this one waits, leaves Ctrl-C to the command, and ends with its status.
pub fn exec(command: &mut Command) -> io::Error {
    extern "C" fn ignore(_: i32) {}
    catch_signals(true, ignore);
    let finished = command.spawn().and_then(|mut child| {
        // An editor that kills the launcher means the Python. What that one started lives on, as on Linux.
        let _job = bind_to_this_process(&child, jobs::JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK);
        child.wait()
    });
    finished.map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}

/// The child dies when the handle closes, as it does however this process ends.
fn bind_to_this_process(child: &Child, further_limits: u32) -> Option<OwnedHandle> {
    // SAFETY: the handles are open.
    unsafe {
        let job = owned(jobs::CreateJobObjectW(ptr::null(), ptr::null()))?;
        set_limits(&job, jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | further_limits);
        jobs::AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle());
        Some(job)
    }
}

fn set_limits(job: &OwnedHandle, flags: u32) {
    let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    let class = jobs::JobObjectExtendedLimitInformation;
    // SAFETY: the handle is open, and the structure has the size that is passed.
    unsafe {
        jobs::SetInformationJobObject(
            job.as_raw_handle(),
            class,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        )
    };
}

pub struct Group {
    pub child: Child,
    job: Option<OwnedHandle>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let child = command.spawn()?;
        Ok(Self { job: bind_to_this_process(&child, 0), child })
    }

    pub fn kill(&mut self) {
        kill_descendants(&self.child);
        self.job = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let (Ok(Some(_)), Some(job)) = (self.child.try_wait(), &self.job) {
            set_limits(job, 0);
        }
    }
}

/// A child may have started others before it joined its job.
fn kill_descendants(child: &Child) {
    // SAFETY: the call only fills in the times.
    let started = |process: HANDLE| unsafe {
        let [mut created, mut ended, mut kernel, mut user] = [Foundation::FILETIME::default(); 4];
        threads::GetProcessTimes(process, &mut created, &mut ended, &mut kernel, &mut user);
        (created.dwHighDateTime, created.dwLowDateTime)
    };
    let all = parents();
    let mut doomed = vec![child.id()];
    while let Some(pid) = doomed.pop() {
        // Ids are used again, so an older process may name the child's as its parent's.
        let process = open_process(pid, threads::PROCESS_TERMINATE);
        if let Some(process) =
            process.filter(|process| started(process.as_raw_handle()) >= started(child.as_raw_handle()))
        {
            // SAFETY: the handle is open.
            unsafe { threads::TerminateProcess(process.as_raw_handle(), 1) };
            doomed.extend(all.iter().filter(|(id, parent)| *parent == pid && *id != child.id()).map(|(id, _)| *id));
        }
    }
}

pub fn catch_signals(to_forward: bool, handler: extern "C" fn(i32)) {
    static HANDLER: OnceLock<extern "C" fn(i32)> = OnceLock::new();
    static ALWAYS: AtomicBool = AtomicBool::new(false);
    static CAUGHT: AtomicBool = AtomicBool::new(false);
    extern "system" fn on_event(_: u32) -> i32 {
        if let Some(handler) = HANDLER.get() {
            handler(2);
        }
        i32::from(ALWAYS.load(Ordering::Relaxed) || !CAUGHT.swap(true, Ordering::Relaxed))
    }
    ALWAYS.store(to_forward, Ordering::Relaxed);
    if HANDLER.set(handler).is_ok() {
        // SAFETY: the function lives as long as the process.
        unsafe { Console::SetConsoleCtrlHandler(Some(on_event), 1) };
    }
}

pub fn asks_to_stop(_: i32) -> bool {
    true
}

/// The console sends its events to every process that is attached to it.
pub fn forward_signal(_: &Child, _: i32) {}

pub fn signal_name(status: ExitStatus) -> Option<String> {
    Some(match status.code()? as u32 {
        0xC000_0005 => "an access violation".into(),
        0xC000_0135 => "a missing DLL".into(),
        code @ 0xC000_0000.. => format!("status {code:#X}"),
        _ => return None,
    })
}

/// Has `SHELL` run a command line. cmd.exe does not read quotes as other programs do.
pub fn give_line(shell: &mut Command, line: &str) {
    std::os::windows::process::CommandExt::raw_arg(shell, format!("/d /s /c \"{line}\""));
}

pub fn exit_code(status: ExitStatus) -> u8 {
    match status.code().unwrap_or(1) {
        Foundation::STATUS_CONTROL_C_EXIT => 130,
        code => code.try_into().unwrap_or(u8::MAX),
    }
}

fn open_process(pid: u32, rights: u32) -> Option<OwnedHandle> {
    // SAFETY: the call takes no pointer.
    owned(unsafe { threads::OpenProcess(rights | threads::PROCESS_QUERY_LIMITED_INFORMATION, 0, pid) })
}

/// Each process's id, with its parent's.
fn parents() -> Vec<(u32, u32)> {
    let mut entry =
        ToolHelp::PROCESSENTRY32W { dwSize: size_of::<ToolHelp::PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut found = Vec::new();
    // SAFETY: the entry states its size, and the snapshot is open.
    unsafe {
        if let Some(snapshot) = owned(ToolHelp::CreateToolhelp32Snapshot(ToolHelp::TH32CS_SNAPPROCESS, 0)) {
            let mut more = ToolHelp::Process32FirstW(snapshot.as_raw_handle(), &mut entry);
            while more != 0 {
                found.push((entry.th32ProcessID, entry.th32ParentProcessID));
                more = ToolHelp::Process32NextW(snapshot.as_raw_handle(), &mut entry);
            }
        }
    }
    found
}

pub fn is_alive(pid: u32) -> bool {
    parent_of(pid).is_some()
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn parent_of(pid: u32) -> Option<u32> {
    parents().into_iter().find(|(id, _)| *id == pid).map(|(_, parent)| parent)
}

pub fn start_time(pid: u32) -> Option<u64> {
    let process = open_process(pid, 0)?;
    let [mut started, mut ended, mut kernel, mut user] = [Foundation::FILETIME::default(); 4];
    // SAFETY: the handle is open, and each pointer is to a structure of its own.
    let is_known =
        unsafe { threads::GetProcessTimes(process.as_raw_handle(), &mut started, &mut ended, &mut kernel, &mut user) }
            != 0;
    is_known.then(|| u64::from(started.dwHighDateTime) << 32 | u64::from(started.dwLowDateTime))
}

/// Zero once the parent has ended.
pub fn parent_pid() -> u32 {
    parent_of(std::process::id()).filter(|parent| is_alive(*parent)).unwrap_or(0)
}

pub fn available_memory() -> Option<u64> {
    Some(memory().ullAvailPhys)
}

pub fn limit_memory_pools(_: usize) {}

pub fn return_free_memory() {}

pub fn container_of(_: Option<u32>) -> Option<String> {
    None
}

pub fn host_name() -> String {
    // SAFETY: the buffer has the size that is passed.
    let name = wide_text(|buffer, mut size| unsafe {
        if system::GetComputerNameExW(system::ComputerNameDnsHostname, buffer, &mut size) == 0 { 0 } else { size }
    });
    name.unwrap_or_default().to_string_lossy().into_owned()
}

pub fn glibc_version() -> Option<String> {
    None
}

pub fn processes() -> io::Result<Vec<Process>> {
    let program = |pid| {
        let process = open_process(pid, 0)?;
        // SAFETY: the handle is open, and the buffer has the size that is passed.
        wide_text(|buffer, mut size| unsafe {
            if threads::QueryFullProcessImageNameW(process.as_raw_handle(), 0, buffer, &mut size) == 0 {
                0
            } else {
                size
            }
        })
    };
    let process = |(id, _)| Process { id, program: program(id).map(|path| paths::real(path.as_ref())) };
    Ok(parents().into_iter().map(process).collect())
}

/// Another process's variables cannot be read here; `run` records its use instead.
pub fn started_with(_: u32, _: &str) -> bool {
    false
}

/// The console sends Ctrl-C to all of its processes.
pub fn reaches_children(_signal: i32) -> bool {
    true
}

pub fn forward_to_children(_signal: i32) {}

pub fn has_running_children() -> bool {
    super::children().any(is_alive)
}
