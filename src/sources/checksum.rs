//! The hash that a package is held to.

use std::{io::Read, path::Path};

use rattler_digest::{Md5, Sha256, digest::Digest};

use crate::model::{error::Result, errors::source::SourceError};

/// The hints for a mismatch, by where the bytes came from.
pub const FROM_SERVER: &str =
    "the server or mirror has a damaged or changed file; it was discarded, so try again or use another mirror";
pub const FROM_PACK: &str = "the pack is damaged; copy it again";

#[derive(Debug, Clone, PartialEq)]
pub enum Checksum {
    Sha256(String),
    /// All that the oldest conda records have.
    Md5(String),
}

fn digest<D: Digest>(mut reader: impl Read) -> Result<String> {
    let mut hash = D::new();
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = reader.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex::encode(hash.finalize()))
}

impl Checksum {
    pub fn hex(&self) -> &str {
        let (Self::Sha256(hex) | Self::Md5(hex)) = self;
        hex
    }

    pub fn sha256(reader: impl Read) -> Result<Self> {
        digest::<Sha256>(reader).map(Self::Sha256)
    }

    pub fn sha256_of(path: &Path) -> Result<Self> {
        Self::sha256(fs_err::File::open(path)?)
    }

    /// `what` names the bytes in the error.
    pub fn verify(&self, reader: impl Read, what: &str, hint: &str) -> Result<()> {
        let found = match self {
            Self::Sha256(_) => digest::<Sha256>(reader)?,
            Self::Md5(_) => digest::<Md5>(reader)?,
        };
        if found == self.hex() {
            return Ok(());
        }
        Err(SourceError::HashMismatch { what: what.into(), found, expected: self.hex().into(), hint: hint.into() }
            .into())
    }
}
