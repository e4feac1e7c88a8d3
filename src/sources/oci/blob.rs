//! The parts that an image is made of, each known by the hash of its bytes.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom, Take},
    path::{Path, PathBuf},
};

use oci_spec::image::{Descriptor, MediaType, Sha256Digest};

use crate::{model::error::Result, sources::checksum::Checksum, util::error::InputError};

/// What registries allow a manifest.
const DOCUMENT_LIMIT: u64 = 4 << 20;

/// A whole file, or one member of a tar archive.
#[derive(Debug, Clone)]
pub struct Extent {
    pub path: PathBuf,
    pub offset: u64,
    pub size: u64,
}

#[derive(Debug, Clone)]
pub struct Blob {
    pub sha256: String,
    pub extent: Extent,
}

#[derive(Debug, Clone)]
pub struct Layer {
    pub blob: Blob,
    /// The digest of its tar archive, uncompressed.
    pub diff_id: String,
}

pub fn digest_of(sha256: &str) -> String {
    format!("sha256:{sha256}")
}

impl Extent {
    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), offset: 0, size: fs_err::metadata(path)?.len() })
    }

    pub fn open(&self) -> Result<Take<File>> {
        let mut file = fs_err::File::open(&self.path)?.into_file();
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(file.take(self.size))
    }

    /// For a manifest, an index or a configuration.
    pub fn read_document(&self) -> Result<Vec<u8>> {
        if self.size > DOCUMENT_LIMIT {
            let file = format!("a manifest in {}", self.path.display());
            return Err(InputError::TooLarge { file, limit: DOCUMENT_LIMIT }.into());
        }
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// By its first bytes, since `docker save` does not say.
    pub fn layer_type(&self) -> Result<MediaType> {
        let mut start = Vec::new();
        self.open()?.take(4).read_to_end(&mut start)?;
        Ok(match start[..] {
            [0x1f, 0x8b, ..] => MediaType::ImageLayerGzip,
            [0x28, 0xb5, 0x2f, 0xfd] => MediaType::ImageLayerZstd,
            _ => MediaType::ImageLayer,
        })
    }

    pub fn open_uncompressed(&self) -> Result<Box<dyn Read>> {
        let stored = BufReader::new(self.open()?);
        Ok(match self.layer_type()? {
            MediaType::ImageLayerGzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
            MediaType::ImageLayerZstd => Box::new(zstd::Decoder::with_buffer(stored)?),
            _ => Box::new(stored),
        })
    }
}

impl Blob {
    pub fn hashing(extent: Extent) -> Result<Self> {
        Ok(Self { sha256: Checksum::sha256(extent.open()?)?.hex().into(), extent })
    }

    pub fn digest(&self) -> String {
        digest_of(&self.sha256)
    }

    pub fn size(&self) -> u64 {
        self.extent.size
    }

    /// `what` names it in the error.
    pub fn verify(&self, what: &str, hint: &str) -> Result<()> {
        Checksum::Sha256(self.sha256.clone()).verify(self.extent.open()?, what, hint)
    }

    pub fn descriptor(&self, media_type: MediaType) -> Descriptor {
        let sha256: Sha256Digest = self.sha256.parse().expect("a blob's hash was computed or verified");
        Descriptor::new(media_type, self.size(), sha256)
    }

    /// Where an OCI archive holds it.
    pub fn name_in_archive(&self) -> String {
        format!("blobs/sha256/{}", self.sha256)
    }
}
