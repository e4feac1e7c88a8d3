//! A digest of every file that decides a project's environment, so that "nothing to do" needs no parsing.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    env::store::project,
    model::{error::Result, inputs::Inputs},
    util::digest,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    files: Vec<PathBuf>,
    digest: String,
}

impl Stamp {
    pub fn of(inputs: &Inputs) -> Result<Self> {
        let mut files = Vec::from(project::FILE_NAMES.map(|name| inputs.base().join(name)));
        files.extend(inputs.files.iter().cloned());
        Ok(Self { digest: digest_of(&files)?, files })
    }

    /// False also where a file cannot be read: the full comparison that follows then says why.
    pub fn holds(&self) -> bool {
        !self.files.is_empty() && digest_of(&self.files).is_ok_and(|digest| digest == self.digest)
    }
}

fn digest_of(files: &[PathBuf]) -> Result<String> {
    Ok(digest::sha256_hex(files.iter().map(|path| project::file_digest(path)).collect::<Result<String>>()?))
}
