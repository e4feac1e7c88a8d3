//! Small changes to libraries, always on a private copy.

use std::{
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use crate::{
    binary::elf,
    error::Result,
    support::{files, os, text},
};

/// glibc 2.41 and later refuse a library that asks for an executable stack. Returns those that did.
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

/// conda's compilers write the prefix into a library's search path. Made relative to `installed`,
/// where the library will be, it serves any environment.
pub fn make_search_paths_relative(library: &Path, installed: &Path, prefix: &Path) -> Result<()> {
    let Ok(binary) = elf::read(library) else { return Ok(()) };
    for entries in [binary.rpath, binary.runpath]
        .iter()
        .filter(|entries| entries.iter().any(|entry| Path::new(entry).starts_with(prefix)))
    {
        let relative = |entry: &String| match Path::new(entry).starts_with(prefix) {
            true => format!(
                "$ORIGIN/{}",
                files::relative_to(entry.as_ref(), installed.parent().unwrap_or(prefix)).display()
            ),
            false => entry.clone(),
        };
        let (old, mut kept) = (entries.join(":"), entries.iter().map(relative).collect::<indexmap::IndexSet<_>>());
        // It has to fit where the old one was; torch's own libraries are loaded before any extension.
        while text::join(&kept, ":").len() > old.len() {
            kept.pop();
        }
        let (mut bytes, new) = (fs_err::read(library)?, text::join(&kept, ":"));
        if let Some(start) =
            bytes.windows(old.len() + 1).position(|window| window.strip_suffix(b"\0") == Some(old.as_bytes()))
        {
            bytes[start..start + new.len() + 1].copy_from_slice(&[new.as_bytes(), b"\0"].concat());
            files::replace(library, bytes, os::is_executable(library))?;
        }
    }
    Ok(())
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
