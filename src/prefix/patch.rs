//! Clears the executable-stack flag, for which glibc 2.41 and later refuse to load a library.

use std::{
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use crate::{
    binary::elf,
    error::Result,
    support::{files, os},
};

/// Patches each of `libraries` that has the flag, and returns those.
///
/// Done whatever this machine's glibc: the system may be upgraded, or the home folder shared.
pub fn clear_executable_stacks(libraries: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut patched = Vec::new();
    for library in libraries.iter().filter(|library| !library.is_symlink()) {
        if let Some(offset) = elf::read(library).ok().and_then(|binary| binary.executable_stack_flag) {
            patch(library, offset)?;
            patched.push(library.clone());
        }
    }
    Ok(patched)
}

/// Works on a private copy: the file itself is a link into the cache.
fn patch(library: &Path, offset: u64) -> Result<()> {
    let copy = library.with_added_extension("patching");
    files::remove(&copy)?;
    reflink_copy::reflink_or_copy(library, &copy)?;
    os::set_mode(&copy, os::is_executable(library), true)?;
    let mut file = fs_err::OpenOptions::new().write(true).open(&copy)?;
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(&(object::elf::PF_R | object::elf::PF_W).to_le_bytes())?;
    Ok(fs_err::rename(&copy, library)?)
}
