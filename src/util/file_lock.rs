//! Locks between processes, which end when their holder does.

use std::{
    fs::TryLockError,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::mpsc,
    time::{Duration, SystemTime},
};

use crate::util::{error::Result, files, interrupt, os, paths};

const POLL: Duration = Duration::from_millis(50);
/// The system's locks may be absent, or hold on each host alone, so a holder shows that it lives by writing to its claim.
const HEARTBEAT: Duration = Duration::from_secs(10);
const SILENCE_LIMIT: Duration = Duration::from_secs(120);
const SUSPENSION_LIMIT: Duration = Duration::from_secs(24 * 3600);

pub struct FileLock {
    /// Names the holder. It is a file apart, since Windows lets no one read a locked one.
    claim: PathBuf,
    _file: fs_err::File,
    _heartbeat: mpsc::Sender<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Exclusive,
    Shared,
}

/// The folder with a file for each holder: `PID.RANDOM@PLACE`, after `+` for an exclusive one.
fn claims(path: &Path) -> PathBuf {
    path.with_added_extension("holders")
}

fn holder_of(claim: &Path) -> Option<(u32, String)> {
    let name = paths::file_name(claim);
    let (pid, host) = name.trim_start_matches('+').split_once('@')?;
    Some((pid.split('.').next()?.parse().ok()?, host.into()))
}

/// `own` is this process's claim, whose time is the file server's, as the rival's is.
fn is_live(rival: &Path, own: &Path, is_locked: bool) -> bool {
    let Some((pid, place)) = holder_of(rival) else { return false };
    let time_of = |claim: &Path| std::fs::File::open(claim).and_then(|file| file.metadata()?.modified()).ok();
    let Some(touched) = time_of(rival) else { return false };
    let silence = time_of(own).unwrap_or_else(SystemTime::now).duration_since(touched).unwrap_or_default();
    if is_locked && os::is_on_this_host(&place) {
        // It would have the system's lock.
        false
    } else if place == os::place() {
        // It may be suspended, and silent for long; but in the end its id is used again.
        os::is_alive(pid) && silence < SUSPENSION_LIMIT
    } else {
        silence < SILENCE_LIMIT
    }
}

impl FileLock {
    /// Waits for the lock; `on_wait` is told once who holds it.
    pub fn acquire(path: &Path, access: Access, on_wait: impl FnOnce(&str)) -> Result<Self> {
        let mut on_wait = Some(on_wait);
        let mut has_waited = false;
        loop {
            if let Some(lock) = Self::try_acquire(path, access)? {
                return Ok(lock);
            }
            // Not at once: a holder names itself just after it has the lock.
            if has_waited && let Some(on_wait) = on_wait.take() {
                on_wait(&Self::holders(path)?);
            }
            has_waited = true;
            interrupt::check()?;
            // Uneven, so that two that gave way to each other do not meet again.
            std::thread::sleep(POLL + Duration::from_millis(u64::from(std::process::id() % 23)));
        }
    }

    pub fn try_acquire(path: &Path, access: Access) -> Result<Option<Self>> {
        // On a full disk, `gc` and `remove` must still work, so they may hold the lock without a claim.
        let is_full =
            |error: &std::io::Error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        fs_err::create_dir_all(path.parent().unwrap_or(path))?;
        let file = fs_err::OpenOptions::new().create(true).read(true).write(true).truncate(false).open(path)?;
        let attempt = match access {
            Access::Exclusive => file.file().try_lock(),
            Access::Shared => file.file().try_lock_shared(),
        };
        let is_locked = match attempt {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(_)) => false,
        };
        let mark = if access == Access::Exclusive { "+" } else { "" };
        let name = format!("{mark}{}.", std::process::id());
        let place = format!("@{}", os::place());
        let made = fs_err::create_dir_all(claims(path))
            .and_then(|()| tempfile::Builder::new().prefix(&name).suffix(&place).tempfile_in(claims(path)));
        let claim = match made {
            Err(error) if is_locked && is_full(&error) => claims(path).join(name),
            // The last holder has just removed the folder.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => return Ok(None),
            other => other?.into_temp_path().keep().map_err(std::io::Error::from)?,
        };
        let lock = Self { _heartbeat: keep_fresh(claim.clone()), claim, _file: file };
        let others = files::entries(&claims(path))?.into_iter().filter(|other| *other != lock.claim);
        for rival in others.filter(|other| access == Access::Exclusive || paths::file_name(other).starts_with('+')) {
            // Of two that see each other's claims, both give way.
            if is_live(&rival, &lock.claim, is_locked) {
                return Ok(None);
            }
            let _ = std::fs::remove_file(rival);
        }
        Ok(Some(lock))
    }

    fn holders(path: &Path) -> Result<String> {
        let all = files::entries(&claims(path))?.into_iter().filter_map(|claim| holder_of(&claim));
        let named: Vec<_> = all
            .filter(|(pid, host)| *host != os::place() || os::is_alive(*pid))
            .map(|(pid, host)| format!("process {pid} on {host}"))
            .collect();
        Ok(if named.is_empty() { "another process".into() } else { named.join(" and ") })
    }
}

/// Whether the file system of this folder has locks, without which rattler and uv cannot keep their caches there.
pub fn are_supported(folder: &Path) -> bool {
    !tempfile::tempfile_in(folder).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::Error(_))))
}

fn keep_fresh(claim: PathBuf) -> mpsc::Sender<()> {
    let (sender, released) = mpsc::channel();
    std::thread::spawn(move || {
        while released.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
            let _ = std::fs::File::options().write(true).open(&claim).and_then(|mut file| file.write_all(b"."));
        }
    });
    sender
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.claim);
        if let Some(folder) = self.claim.parent() {
            let _ = std::fs::remove_dir(folder);
        }
    }
}
