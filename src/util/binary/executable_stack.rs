//! glibc 2.41 and later refuse a library that asks for an executable stack.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use object::elf::{PF_R, PF_W, PF_X};

use crate::util::{
    binary::{image::Binary, inspect},
    os,
};

/// Clears the request, and says whether there was one. This writes into the file itself.
pub fn clear(path: &Path) -> io::Result<bool> {
    let Ok(Binary { has_executable_stack: true, stack_flags: Some(offset), .. }) = inspect::read(path) else {
        return Ok(false);
    };
    os::set_mode(path, os::is_executable(path), true)?;
    let file = fs_err::OpenOptions::new().write(true).open(path)?;
    os::write_at(file.file(), &(PF_R | PF_W).to_le_bytes(), offset)?;
    Ok(true)
}

/// The file's bytes as they were before `clear`.
pub fn as_published(path: &Path) -> Option<impl Read> {
    let offset = inspect::read(path).ok()?.stack_flags?;
    let before = File::open(path).ok()?.take(offset);
    let flags = io::Cursor::new((PF_R | PF_W | PF_X).to_le_bytes());
    let mut after = File::open(path).ok()?;
    after.seek(SeekFrom::Start(offset + 4)).ok()?;
    Some(before.chain(flags).chain(after))
}
