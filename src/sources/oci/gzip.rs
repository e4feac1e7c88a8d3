//! gzip on several cores, with the same bytes whatever their number.
//!
//! Each piece becomes a gzip member of its own. Members in a row are one valid stream.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::util::interrupt;

const PIECE: usize = 1 << 20;
const PIECES_AT_ONCE: usize = 8;
const LEVEL: u32 = 1;

/// Also hashes what goes in and what comes out, since an image names a layer by both.
pub struct ParallelGzip<W> {
    output: W,
    waiting: Vec<u8>,
    plain_hash: Sha256,
    compressed_hash: Sha256,
}

pub struct Hashes {
    pub plain: String,
    pub compressed: String,
}

impl<W: Write> ParallelGzip<W> {
    pub fn new(output: W) -> Self {
        Self { output, waiting: Vec::new(), plain_hash: Sha256::new(), compressed_hash: Sha256::new() }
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
        self.plain_hash.update(&self.waiting);
        let members = self.waiting.par_chunks(PIECE).map(compress).collect::<io::Result<Vec<_>>>()?;
        self.waiting.clear();
        for member in members {
            self.compressed_hash.update(&member);
            self.output.write_all(&member)?;
        }
        Ok(())
    }
}

fn compress(piece: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::with_capacity(piece.len()), Compression::new(LEVEL));
    encoder.write_all(piece)?;
    encoder.finish()
}

impl<W: Write> Write for ParallelGzip<W> {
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
        let written_in = |step: usize| {
            let mut compressed = Vec::new();
            let mut gzip = ParallelGzip::new(&mut compressed);
            plain.chunks(step).for_each(|part| gzip.write_all(part).unwrap());
            let hashes = gzip.finish().unwrap();
            assert_eq!([hashes.plain, hashes.compressed], [&plain, &compressed].map(digest::sha256_hex));
            compressed
        };
        let compressed = written_in(plain.len());
        assert!(compressed == written_in(70_001));
        let mut back = Vec::new();
        flate2::read::MultiGzDecoder::new(&compressed[..]).read_to_end(&mut back).unwrap();
        assert!(back == plain);
    }
}
