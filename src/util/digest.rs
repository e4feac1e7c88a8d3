//! Short names that stand for contents and paths.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::util::{os, paths};

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first `length` digits of the SHA-256.
pub fn short(bytes: impl AsRef<[u8]>, length: usize) -> String {
    sha256_hex(bytes)[..length].into()
}

/// A file name that stands for this path.
pub fn of_path(path: &Path) -> String {
    sha256_hex(os::fold_case(path.as_os_str()).as_encoded_bytes())
}

/// The same for a folder that Windows may name through a junction or a substituted drive.
pub fn of_folder(folder: &Path) -> String {
    if cfg!(windows) { of_path(&paths::real(folder)) } else { of_path(folder) }
}
