//! Files and folders in the system's temporary folder, which a job's variables may name after it has gone.

use std::io;

use tempfile::{NamedTempFile, TempDir};

use crate::util::error::{self, Result, SystemError};

pub fn file() -> Result<NamedTempFile> {
    NamedTempFile::with_prefix("cuenv-").map_err(explain)
}

pub fn folder() -> Result<TempDir> {
    TempDir::with_prefix("cuenv-").map_err(explain)
}

fn explain(error: io::Error) -> SystemError {
    if error::is_disk_full(&error) {
        return error.into();
    }
    SystemError::NoTemporaryFolder { folder: std::env::temp_dir(), reason: error.kind() }
}
