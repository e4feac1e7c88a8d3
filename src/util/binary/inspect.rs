//! Reads a library from disk, whether ELF or PE.

use std::{fs::File, path::Path};

use object::{ReadCache, ReadRef};

use crate::util::{
    binary::{
        elf,
        fatbin::{self, Fatbins},
        image::{Binary, Damage, Symbols},
        library_name, pe,
    },
    error::Result,
    paths,
};

/// Not mapped: a file that shrinks under a mapping kills the process.
pub(super) fn open(path: &Path) -> Result<ReadCache<File>, Damage> {
    if !path.is_file() {
        return Err(Damage::unreadable("it does not exist"));
    }
    File::open(path).map(ReadCache::new).map_err(Damage::unreadable)
}

fn is_pe<'a>(data: impl ReadRef<'a>) -> bool {
    data.read_bytes_at(0, 2) == Ok(b"MZ")
}

pub fn read(path: &Path) -> Result<Binary, Damage> {
    let data = open(path)?;
    if is_pe(&data) || library_name::is_dll(&paths::file_name(path)) { pe::parse(&data) } else { elf::parse(&data) }
}

/// The dynamic symbols whose names pass `wanted`; none if the file is damaged.
pub fn symbols(path: &Path, wanted: impl Fn(&[u8]) -> bool) -> Symbols {
    let Ok(data) = open(path) else { return Symbols::default() };
    let found = if is_pe(&data) { pe::symbols(&data, wanted) } else { elf::symbols(&data, wanted) };
    found.unwrap_or_default()
}

/// The GPU code in a file; none if it has none, or it is damaged.
pub fn gpu_code(path: &Path) -> Fatbins {
    let section = read(path).ok().and_then(|binary| binary.fatbin);
    section.and_then(|section| fatbin::read(path, section).ok()).unwrap_or_default()
}
