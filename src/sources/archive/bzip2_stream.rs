//! A bzip2 stream, decoded on all cores. Its blocks are independent, and each starts with a mark at any bit.

use std::{
    collections::VecDeque,
    io::{self, Cursor, Read},
    sync::{LazyLock, mpsc},
};

use crate::sources::archive::{bzip2_block, bzip2_block::Block};

const MARK: u64 = 0x3141_5926_5359;
const MARK_BITS: usize = 48;
const READ_SIZE: u64 = 1 << 20;
/// Twice what a block can take, so that a file with no marks is given up early.
const BLOCK_LIMIT: usize = 5 << 20;

pub struct Decoder<R> {
    source: R,
    /// From the byte in which the next block starts.
    unread: Vec<u8>,
    has_ended: bool,
    decoding: VecDeque<mpsc::Receiver<Option<Block>>>,
    decoded: Cursor<Vec<u8>>,
}

/// The first mark at or after this bit.
fn find_mark(bytes: &[u8], from: usize) -> Option<usize> {
    // A mark covers five whole bytes, so looking at two in every four cannot miss it.
    static PAIRS: LazyLock<Vec<bool>> = LazyLock::new(|| {
        let mut pairs = vec![false; 1 << 16];
        (0..=32).for_each(|shift| pairs[usize::from((MARK >> shift) as u16)] = true);
        pairs
    });
    let is_mark = |bit: &usize| {
        let Some(window) = bytes.get(bit / 8..bit / 8 + 7) else { return false };
        (window.iter().fold(0, |value, byte| value << 8 | u64::from(*byte)) >> (8 - bit % 8)) & ((1 << MARK_BITS) - 1)
            == MARK
    };
    let pairs = &PAIRS[..];
    let start = from / 8;
    let quads = bytes.get(start..)?.as_chunks::<4>().0.iter().enumerate();
    let mut likely = quads
        .filter(|(_, quad)| pairs[usize::from(u16::from_be_bytes([quad[0], quad[1]]))])
        .map(|(index, _)| 8 * (start + 4 * index));
    likely.find_map(|bit| (bit.saturating_sub(32).max(from)..=bit).find(is_mark))
}

impl<R: Read> Decoder<R> {
    pub fn new(source: R) -> Self {
        Self { source, unread: Vec::new(), has_ended: false, decoding: VecDeque::new(), decoded: Cursor::default() }
    }

    fn next_mark(&mut self, mut from: usize) -> io::Result<Option<usize>> {
        loop {
            let found = find_mark(&self.unread, from);
            if found.is_some() || self.has_ended {
                return Ok(found);
            }
            if self.unread.len() > BLOCK_LIMIT {
                return Err(io::Error::other("a bzip2 block has no end"));
            }
            from = from.max(8 * self.unread.len().saturating_sub(16));
            self.has_ended = self.source.by_ref().take(READ_SIZE).read_to_end(&mut self.unread)? == 0;
        }
    }

    /// False at the end of the stream.
    fn start_block(&mut self) -> io::Result<bool> {
        let Some(start) = self.next_mark(0)?.map(|mark| mark + MARK_BITS) else {
            return if self.unread.is_empty() { Ok(false) } else { Err(io::Error::other("it is not a bzip2 file")) };
        };
        let end = self.next_mark(start)?.map_or(self.unread.len(), |mark| mark / 8);
        let bytes = self.unread[start / 8..self.unread.len().min(end + 1)].to_vec();
        let (sender, receiver) = mpsc::channel();
        self.unread.drain(..end);
        rayon::spawn(move || drop(sender.send(bzip2_block::decode(&bytes, start as u32 % 8))));
        self.decoding.push_back(receiver);
        Ok(true)
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.decoded.position() == self.decoded.get_ref().len() as u64 {
            while self.decoding.len() < 2 * rayon::current_num_threads().min(16) && self.start_block()? {}
            let Some(next) = self.decoding.pop_front() else { break };
            self.decoded.set_position(0);
            let expanded = next.recv().ok().flatten().and_then(|block| block.expand_into(self.decoded.get_mut()));
            expanded.ok_or_else(|| io::Error::other("a bzip2 block is damaged"))?;
        }
        self.decoded.read(bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn compress(data: &[u8], level: u32) -> Vec<u8> {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::new(level));
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    }

    fn decompress(bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut data = Vec::new();
        Decoder::new(bytes).read_to_end(&mut data).map(|_| data)
    }

    /// Noise, runs, skewed letters and repeats, which each take other paths through a block.
    fn sample(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
        let mut data = Vec::new();
        while data.len() < length {
            let count = random.usize(1..=length.min(3000));
            match random.u8(..4) {
                0 => data.extend((0..count).map(|_| random.u8(..))),
                1 => data
                    .extend(std::iter::repeat_n(random.u8(..), if random.bool() { count } else { random.usize(3..7) })),
                2 => data.extend((0..count).map(|_| random.u32(..).leading_zeros() as u8)),
                _ => data.extend(b"abc".repeat(count)),
            }
        }
        data
    }

    #[test]
    fn it_agrees_with_the_library_on_every_kind_of_data() {
        let mut random = fastrand::Rng::with_seed(8);
        let special = [vec![7], vec![0; 4], vec![0; 300_000], b"ab".repeat(60_000), sample(&mut random, 1_000_000)];
        let samples: Vec<_> = (0..60).map(|round| sample(&mut random, 1 << (round % 19))).collect();
        for (round, data) in special.into_iter().chain(samples).enumerate() {
            let bytes = compress(&data, if round % 4 == 0 { 9 } else { 1 });
            assert!(decompress(&bytes).unwrap() == data, "round {round}");
        }
        assert_eq!(decompress(&[compress(b"two ", 1), compress(b"streams", 9)].concat()).unwrap(), b"two streams");
    }

    #[test]
    fn damage_is_an_error_and_never_other_bytes() {
        let mut random = fastrand::Rng::with_seed(9);
        let data = sample(&mut random, 4000);
        let clean = compress(&data, 1);
        let damaged = (0..3000).map(|_| {
            let mut bytes = clean.clone();
            let end = if random.bool() { 120 } else { bytes.len() };
            bytes[random.usize(..end)] ^= random.u8(1..);
            decompress(&bytes[..if random.u8(..8) == 0 { random.usize(1..bytes.len()) } else { bytes.len() }])
        });
        let intact: Vec<_> = damaged.flatten().collect();
        assert!(intact.len() < 600 && intact.iter().all(|found| *found == data), "{}", intact.len());
    }
}
