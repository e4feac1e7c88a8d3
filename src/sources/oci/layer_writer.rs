//! Writes files as a layer whose bytes depend on nothing but their names, contents and executable bits.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
};

use tar::{EntryType, Header};

use crate::{
    model::error::Result,
    sources::oci::{
        blob::{self, Layer},
        blob_cache::BlobCache,
        compression::{Compression, ParallelWriter},
    },
    util::os,
};

/// Of every file, in seconds: 2 January 1980. Zip files, and so wheels and eggs, cannot hold a much earlier one.
pub const FILE_TIME: u64 = 315_619_200;

/// `files` gives each name in the image, with no leading slash, and where that file lies. The folders above are added.
pub fn write(cache: &BlobCache, files: &BTreeMap<PathBuf, PathBuf>, compression: Compression) -> Result<Layer> {
    let with_folders: BTreeSet<_> = files.keys().flat_map(|name| name.ancestors()).collect();
    let mut file = cache.new_file()?;
    let mut archive = tar::Builder::new(ParallelWriter::new(&mut file, compression));
    for name in with_folders.into_iter().filter(|name| !name.as_os_str().is_empty()) {
        match files.get(name) {
            Some(path) => append(&mut archive, path, name)?,
            None => append_folder(&mut archive, name)?,
        }
    }
    let hashes = archive.into_inner()?.finish()?;
    Ok(Layer { blob: cache.keep(file, &hashes.compressed)?, diff_id: blob::digest_of(&hashes.plain) })
}

/// Owned by root, and readable by any user.
pub fn header(kind: EntryType, is_executable: bool, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(if is_executable { 0o755 } else { 0o644 });
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(FILE_TIME);
    header
}

fn append_folder(archive: &mut tar::Builder<impl Write>, name: &Path) -> io::Result<()> {
    archive.append_data(&mut header(EntryType::Directory, true, 0), name, io::empty())
}

fn append(archive: &mut tar::Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let about = fs_err::symlink_metadata(path)?;
    if about.is_symlink() {
        archive.append_link(&mut header(EntryType::Symlink, true, 0), name, fs_err::read_link(path)?)
    } else if about.is_dir() {
        append_folder(archive, name)
    } else {
        let contents = BufReader::with_capacity(128 << 10, fs_err::File::open(path)?);
        archive.append_data(&mut header(EntryType::Regular, os::is_executable(path), about.len()), name, contents)
    }
}
