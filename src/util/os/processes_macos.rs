//! Other processes on macOS, which has no `/proc`.

use std::{
    ffi::{OsStr, c_int},
    io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    ptr,
};

use super::types::Process;

pub fn parent_of(pid: u32) -> Option<u32> {
    Some(about(pid)?.pbi_ppid)
}

/// In microseconds. It tells a process from a later one that was given the same id.
pub fn start_time(pid: u32) -> Option<u64> {
    about(pid).map(|about| about.pbi_start_tvsec * 1_000_000 + about.pbi_start_tvusec)
}

fn about(pid: u32) -> Option<libc::proc_bsdinfo> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: zeroes are a valid value of this struct, and the call writes at most `size` bytes.
    unsafe {
        let mut about: libc::proc_bsdinfo = std::mem::zeroed();
        let written = libc::proc_pidinfo(pid as c_int, libc::PROC_PIDTBSDINFO, 0, (&raw mut about).cast(), size);
        (written == size).then_some(about)
    }
}

pub fn processes() -> io::Result<Vec<Process>> {
    // SAFETY: with no buffer, the call only counts.
    let expected = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    // With room for those that start meanwhile.
    let mut ids = vec![0u32; expected.max(0) as usize + 256];
    // SAFETY: the call writes no more than the size that it is given.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(&ids[..]) as c_int) };
    if count <= 0 {
        return Err(io::Error::last_os_error());
    }
    ids.truncate(count as usize);
    Ok(ids.into_iter().map(|id| Process { id, program: program_of(id) }).collect())
}

fn program_of(pid: u32) -> Option<PathBuf> {
    let mut path = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the call writes no more than the size that it is given.
    let length = unsafe { libc::proc_pidpath(pid as c_int, path.as_mut_ptr().cast(), path.len() as u32) };
    (length > 0).then(|| OsStr::from_bytes(&path[..length as usize]).into())
}

/// Whether a process started with this `NAME=value`.
pub fn started_with(pid: u32, setting: &str) -> bool {
    /// The most that a process's arguments and variables can take.
    const ARGUMENTS_LIMIT: usize = 1 << 20;
    let mut question = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    let mut words = vec![0u8; ARGUMENTS_LIMIT];
    let mut length = words.len();
    // SAFETY: the call writes at most `length` bytes, and then sets that to their number.
    let status =
        unsafe { libc::sysctl(question.as_mut_ptr(), 3, words.as_mut_ptr().cast(), &mut length, ptr::null_mut(), 0) };
    status == 0 && words[..length].split(|byte| *byte == 0).any(|word| word == setting.as_bytes())
}
