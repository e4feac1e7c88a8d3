//! cuenv's own bzip2 decoder beside the `bzip2` crate, when that too is run on blocks in parallel.
//!
//! usage: bzip2 ARCHIVE…

use std::{io, path::Path, time::Instant};

use cuenv::{sources::archive::bzip2_stream::Decoder, util::paths};
use rayon::prelude::*;

const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: usize = 48;
const CHECKSUM_BITS: usize = 32;
const RUNS: usize = 3;

fn bit(bytes: &[u8], at: usize) -> u8 {
    bytes[at / 8] >> (7 - at % 8) & 1
}

/// Each block as a stream of its own, which is all that the library can read.
fn as_streams(archive: &[u8]) -> Vec<Vec<u8>> {
    let mut marks = Vec::new();
    let mut window = 0;
    for at in 0..8 * archive.len() {
        window = (window << 1 | u64::from(bit(archive, at))) & ((1 << MARK_BITS) - 1);
        if window == BLOCK_MARK || window == END_MARK {
            marks.push((at + 1 - MARK_BITS, window));
        }
    }
    let stream = |pair: &[(usize, u64)]| {
        let block = pair[0].0..pair[1].0;
        let checksum = block.start + MARK_BITS..block.start + MARK_BITS + CHECKSUM_BITS;
        let mut bits: Vec<_> = block.map(|at| bit(archive, at)).collect();
        bits.extend((0..MARK_BITS).rev().map(|place| (END_MARK >> place & 1) as u8));
        bits.extend(checksum.map(|at| bit(archive, at)));
        bits.resize(bits.len().next_multiple_of(8), 0);
        let bytes = bits.chunks(8).map(|byte| byte.iter().fold(0, |value, bit| value << 1 | bit));
        b"BZh9".iter().copied().chain(bytes).collect()
    };
    marks.par_windows(2).filter(|pair| pair[0].1 == BLOCK_MARK).map(stream).collect()
}

/// The median, and the number of bytes that came out.
fn seconds(decode: impl Fn() -> u64) -> (f64, u64) {
    let mut runs: [_; RUNS] = std::array::from_fn(|_| {
        let started = Instant::now();
        let size = decode();
        (started.elapsed(), size)
    });
    runs.sort();
    let (time, size) = runs[RUNS / 2];
    (time.as_secs_f64(), size)
}

fn main() {
    let drain = |decoder: &mut dyn io::Read| io::copy(decoder, &mut io::sink()).unwrap();
    // `cargo bench` adds a flag of its own.
    for path in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        let archive = std::fs::read(&path).unwrap();
        // Not timed, which favours the library.
        let streams = as_streams(&archive);
        let (own, size) = seconds(|| drain(&mut Decoder::new(&archive[..])));
        let (library, same_size) =
            seconds(|| streams.par_iter().map(|stream| drain(&mut bzip2::read::BzDecoder::new(&stream[..]))).sum());
        assert_eq!(size, same_size);
        let name = paths::file_name(Path::new(&path));
        println!("{name}: {} MB, own {own:.2} s, library {library:.2} s, ratio {:.2}", size / 1_000_000, own / library);
    }
}
