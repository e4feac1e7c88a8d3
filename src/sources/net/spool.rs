//! A file that is still arriving, in pieces and out of order. Readers wait for the bytes that they need.
//!
//! No byte is written twice, so the hash and the unpacker, which read at different times, see the same file.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
};

use serde::{Deserialize, Serialize};

use crate::{
    model::error::Result,
    util::{files, interrupt, os},
};

/// Large enough that a round trip for each costs little, and small enough to spread a file over connections.
pub const PIECE: u64 = 16 << 20;
/// Readers are woken this often, and not for each packet.
const WAKE_STEP: u64 = 1 << 20;
const BUFFER_SIZES: Range<usize> = 16 << 10..256 << 10;

pub struct Spool {
    file: File,
    /// Where the bytes start in the file.
    start: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    length: Option<u64>,
    /// For each piece, how many bytes from its start are there.
    filled: BTreeMap<u64, u64>,
    #[serde(skip)]
    is_whole: bool,
    #[serde(skip)]
    is_abandoned: bool,
}

impl State {
    fn load(path: &Path) -> Self {
        // Progress that cannot be read only means starting again.
        match std::fs::read(progress_file(path)) {
            Ok(bytes) if path.exists() => serde_json::from_slice(&bytes).unwrap_or_default(),
            _ => Self::default(),
        }
    }

    /// The end of the unbroken bytes from `offset` within its piece.
    fn present_from(&self, offset: u64) -> u64 {
        let piece = offset / PIECE;
        let end = piece * PIECE + if self.is_whole { PIECE } else { self.filled.get(&piece).copied().unwrap_or(0) };
        end.min(self.length.unwrap_or(u64::MAX)).max(offset)
    }
}

fn progress_file(path: &Path) -> PathBuf {
    path.with_added_extension("pieces-1")
}

impl Spool {
    /// Continues from what an earlier run saved.
    pub(super) fn open(path: &Path) -> Result<Arc<Self>> {
        let state = State::load(path);
        let file = fs_err::OpenOptions::new()
            .create(true)
            .read(true)
            .write(true)
            .truncate(state.filled.is_empty())
            .open(path)?;
        Ok(Arc::new(Self { file: file.into_parts().0, start: 0, state: state.into(), changed: Condvar::new() }))
    }

    pub fn saved_bytes(path: &Path) -> u64 {
        State::load(path).filled.values().sum()
    }

    /// Deletes an unfinished download.
    pub fn discard(path: &Path) -> Result<()> {
        files::remove(&progress_file(path))?;
        Ok(files::remove(path)?)
    }

    pub(super) fn save(&self, path: &Path) {
        if let Ok(bytes) = serde_json::to_vec(&*self.state()) {
            let _ = std::fs::write(progress_file(path), bytes);
        }
    }

    pub(super) fn forget_progress(path: &Path) -> Result<()> {
        Ok(files::remove(&progress_file(path))?)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn length(&self) -> Option<u64> {
        self.state().length
    }

    pub(super) fn set_length(&self, length: u64) {
        self.state().length = Some(length);
        self.changed.notify_all();
    }

    /// Makes readers fail where they would wait.
    pub(super) fn abandon(&self) {
        self.state().is_abandoned = true;
        self.changed.notify_all();
    }

    pub(super) fn bytes_present(&self) -> u64 {
        self.state().filled.values().sum()
    }

    pub(super) fn first_gap(&self, range: &Range<u64>) -> Option<u64> {
        let state = self.state();
        let ends = std::iter::successors(Some(range.start), |at| Some(state.present_from(*at)).filter(|end| end > at));
        ends.last().filter(|gap| *gap < range.end.min(state.length.unwrap_or(u64::MAX)))
    }

    /// Adds the bytes that are not there yet. Each piece must be written in order.
    pub(super) fn write(&self, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let piece = offset / PIECE;
            let present = self.state().present_from(offset);
            let end = (offset + bytes.len() as u64).min((piece + 1) * PIECE);
            if present < end {
                os::write_at(&self.file, &bytes[(present - offset) as usize..(end - offset) as usize], present)?;
                let mut state = self.state();
                state.filled.insert(piece, end - piece * PIECE);
                if present / WAKE_STEP != end / WAKE_STEP || Some(end) == state.length {
                    self.changed.notify_all();
                }
            }
            bytes = &bytes[(end - offset) as usize..];
            offset = end;
        }
        Ok(())
    }

    fn wait_for<T>(&self, ready: impl Fn(&State) -> Option<T>) -> io::Result<T> {
        let state = self.changed.wait_while(self.state(), |state| ready(state).is_none() && !state.is_abandoned);
        ready(&state.unwrap_or_else(PoisonError::into_inner)).ok_or_else(|| io::Error::other("the download stopped"))
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        interrupt::check().map_err(io::Error::other)?;
        let present = self.wait_for(|state| {
            Some(state.present_from(offset) - offset)
                .filter(|present| *present > 0 || state.length.is_some_and(|length| offset >= length))
        })?;
        let count = bytes.len().min(present as usize);
        os::read_at(&self.file, &mut bytes[..count], self.start + offset)
    }
}

/// A buffered view of a spool, with a position of its own.
#[derive(Clone)]
pub struct SpoolReader {
    spool: Arc<Spool>,
    position: u64,
    buffer: Vec<u8>,
    buffered: Range<u64>,
}

impl SpoolReader {
    pub(super) fn new(spool: &Arc<Spool>) -> Self {
        Self { spool: spool.clone(), position: 0, buffer: Vec::new(), buffered: 0..0 }
    }

    /// Whether its download ended with bytes missing.
    pub fn is_cut_off(&self) -> bool {
        let is_abandoned = self.spool.state().is_abandoned;
        is_abandoned && self.spool.first_gap(&(0..u64::MAX)).is_some()
    }

    /// A file that is all there, or a part of one.
    pub fn of_file(path: &Path, part: Option<Range<u64>>) -> Result<Self> {
        let file = fs_err::File::open(path)?;
        let part = part.unwrap_or(0..file.metadata()?.len());
        let state = State { length: Some(part.end - part.start), is_whole: true, ..State::default() };
        Ok(Self::new(&Arc::new(Spool {
            file: file.into_parts().0,
            start: part.start,
            state: state.into(),
            changed: Condvar::new(),
        })))
    }
}

impl Read for SpoolReader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if !self.buffered.contains(&self.position) {
            if bytes.len() >= BUFFER_SIZES.end {
                return self.spool.read_at(bytes, self.position).inspect(|count| self.position += *count as u64);
            }
            // It grows while reading goes straight on: a zip's small members are read here and there.
            let size = if self.position == self.buffered.end { 2 * self.buffer.len() } else { 0 };
            self.buffer.resize(size.clamp(BUFFER_SIZES.start, BUFFER_SIZES.end), 0);
            self.buffered = 0..0;
            self.buffered = self.position..self.position + self.spool.read_at(&mut self.buffer, self.position)? as u64;
        }
        let at = |offset: u64| (offset - self.buffered.start) as usize;
        (&self.buffer[at(self.position)..at(self.buffered.end)])
            .read(bytes)
            .inspect(|count| self.position += *count as u64)
    }
}

impl Seek for SpoolReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => self.spool.wait_for(|state| state.length)?.checked_add_signed(by),
        };
        self.position = position.filter(|position| *position <= i64::MAX as u64).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
