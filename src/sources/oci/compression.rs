//! Compression on several cores, with the same bytes whatever their number.
//!
//! Each piece becomes a gzip member or a zstd frame of its own. Those in a row are one valid stream.

use std::io::{self, Write};

use libdeflater::{CompressionLvl, Compressor};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::util::interrupt;

const PIECE: usize = 1 << 20;
const PIECES_AT_ONCE: usize = 8;
/// Most of an image is GPU code that is compressed already, so higher levels gain little.
const LEVEL: i32 = 1;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    fn compress(self, piece: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            // On GPU code, flate2's first level is slower than this, and its output a fifth larger.
            Self::Gzip => {
                let mut compressor = Compressor::new(CompressionLvl::new(LEVEL).expect("the level is valid"));
                let mut member = vec![0; compressor.gzip_compress_bound(piece.len())];
                let size = compressor.gzip_compress(piece, &mut member).map_err(io::Error::other)?;
                member.truncate(size);
                Ok(member)
            }
            Self::Zstd => zstd::bulk::compress(piece, LEVEL),
        }
    }
}

/// Also hashes what goes in and what comes out, since an image names a layer by both.
pub struct ParallelWriter<W> {
    output: W,
    compression: Compression,
    waiting: Vec<u8>,
    plain_hash: Sha256,
    compressed_hash: Sha256,
}

pub struct Hashes {
    pub plain: String,
    pub compressed: String,
}

impl<W: Write> ParallelWriter<W> {
    pub fn new(output: W, compression: Compression) -> Self {
        Self { output, compression, waiting: Vec::new(), plain_hash: Sha256::new(), compressed_hash: Sha256::new() }
    }

    pub fn finish(mut self) -> io::Result<Hashes> {
        self.compress_waiting()?;
        self.output.flush()?;
        Ok(Hashes {
            plain: hex::encode(self.plain_hash.finalize()),
            compressed: hex::encode(self.compressed_hash.finalize()),
        })
    }

    fn compress_waiting(&mut self) -> io::Result<()> {
        interrupt::check().map_err(io::Error::other)?;
        let compression = self.compression;
        let pieces = self.waiting.par_chunks(PIECE).map(|piece| compression.compress(piece));
        let ((), pieces) =
            rayon::join(|| self.plain_hash.update(&self.waiting), || pieces.collect::<io::Result<Vec<_>>>());
        self.waiting.clear();
        for piece in pieces? {
            self.compressed_hash.update(&piece);
            self.output.write_all(&piece)?;
        }
        Ok(())
    }
}

impl<W: Write> Write for ParallelWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting.len() == PIECE * PIECES_AT_ONCE {
            self.compress_waiting()?;
        }
        let taken = bytes.len().min(PIECE * PIECES_AT_ONCE - self.waiting.len());
        self.waiting.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// Does nothing, since the pieces must not depend on when it is called.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::util::digest;

    #[test]
    fn the_bytes_come_back_and_do_not_depend_on_how_they_were_written() {
        let mut random = fastrand::Rng::with_seed(3);
        let plain: Vec<_> = (0..PIECE * PIECES_AT_ONCE + 5).map(|_| random.u8(..4)).collect();
        let written_in = |step: usize, compression| {
            let mut compressed = Vec::new();
            let mut writer = ParallelWriter::new(&mut compressed, compression);
            plain.chunks(step).for_each(|part| writer.write_all(part).unwrap());
            let hashes = writer.finish().unwrap();
            assert_eq!([hashes.plain, hashes.compressed], [&plain, &compressed].map(digest::sha256_hex));
            compressed
        };
        let gzip = written_in(plain.len(), Compression::Gzip);
        assert!(gzip == written_in(70_001, Compression::Gzip));
        let mut back = Vec::new();
        flate2::read::MultiGzDecoder::new(&gzip[..]).read_to_end(&mut back).unwrap();
        assert!(back == plain);
        assert!(zstd::decode_all(&written_in(70_001, Compression::Zstd)[..]).unwrap() == plain);
    }
}
