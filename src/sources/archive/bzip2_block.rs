//! Decodes one bzip2 block. `None` means that it is damaged, or in a form that is left to the library.
//!
//! The library spends most of its time waiting for memory, one lookup after another. See `unsort`.

const MOST_BYTES: usize = 900_000;
const MOST_SYMBOLS: usize = 258;
const LONGEST_CODE: u32 = 20;
const QUICK_BITS: u32 = 11;
const SYMBOLS_PER_SELECTOR: usize = 50;
/// Walks through the block that go on at once.
const LANES: usize = 16;
/// One place in this many starts a walk.
const STRIDE: u32 = 1024;

/// A block whose runs are still folded, since they can grow it 45 times.
pub struct Block {
    folded: Vec<u8>,
    checksum: u32,
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    /// The next 57 bits or more, at the top; zeroes past the end.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)));
        u64::from_be_bytes(word) << (self.at % 8)
    }

    fn take(&mut self, count: u32) -> u32 {
        let value = self.peek() >> (64 - count);
        self.at += count as usize;
        value as u32
    }
}

/// A canonical Huffman code.
struct Code {
    /// By the next bits: the symbol times 32, plus its length; zero for a longer code.
    quick: [u16; 1 << QUICK_BITS],
    /// For each length: where its codes end, in units of the longest code, and where its symbols end in `symbols`.
    ends: [(u32, u32); LONGEST_CODE as usize + 1],
    symbols: Vec<u16>,
}

impl Code {
    fn read(bits: &mut Bits, count: usize) -> Option<Self> {
        let mut length = bits.take(5);
        let mut lengths = [0; MOST_SYMBOLS];
        for slot in &mut lengths[..count] {
            // Each length is written as steps from the last: 10 is one up, 11 one down, and 0 the end.
            loop {
                if !(1..=LONGEST_CODE).contains(&length) {
                    return None;
                }
                if bits.take(1) == 0 {
                    break;
                }
                length = length + 1 - 2 * bits.take(1);
            }
            *slot = length;
        }
        let mut code = Self { quick: [0; _], ends: [(0, 0); _], symbols: Vec::new() };
        let mut end = 0;
        for length in 1..=LONGEST_CODE {
            for symbol in (0..count as u16).filter(|symbol| lengths[usize::from(*symbol)] == length) {
                let start = end;
                end = Some(end + (1 << (LONGEST_CODE - length))).filter(|end| *end <= 1 << LONGEST_CODE)?;
                if length <= QUICK_BITS {
                    let slot = |code: u32| (code >> (LONGEST_CODE - QUICK_BITS)) as usize;
                    code.quick[slot(start)..slot(end)].fill(symbol << 5 | length as u16);
                }
                code.symbols.push(symbol);
            }
            code.ends[length as usize] = (end, code.symbols.len() as u32);
        }
        Some(code)
    }

    #[inline(always)]
    fn next(&self, bits: &mut Bits) -> Option<usize> {
        let ahead = bits.peek();
        let quick = usize::from(self.quick[(ahead >> (64 - QUICK_BITS)) as usize]);
        if quick != 0 {
            bits.at += quick & 31;
            return Some(quick >> 5);
        }
        let code = (ahead >> (64 - LONGEST_CODE)) as u32;
        let length = (QUICK_BITS + 1..=LONGEST_CODE).find(|length| code < self.ends[*length as usize].0)?;
        let (end, symbols_end) = self.ends[length as usize];
        bits.at += length as usize;
        Some(self.symbols[(symbols_end - 1 - ((end - 1 - code) >> (LONGEST_CODE - length))) as usize].into())
    }
}

/// `bytes` start just after the block's mark, at the bit `skip`.
pub fn decode(bytes: &[u8], skip: u32) -> Option<Block> {
    let mut bits = Bits { bytes, at: skip as usize };
    let checksum = bits.take(32);
    let is_randomised = bits.take(1) == 1;
    let origin = bits.take(24);
    let mut used = Vec::new();
    let rows = bits.take(16);
    for row in (0..16).filter(|row| rows & (0x8000 >> row) != 0) {
        let columns = bits.take(16);
        used.extend((0..16).filter(|column| columns & (0x8000 >> column) != 0).map(|column| row * 16 + column));
    }
    let code_count = bits.take(3) as usize;
    let selector_count = bits.take(15);
    if is_randomised || used.is_empty() || !(2..=6).contains(&code_count) {
        return None;
    }
    let mut recent = [0, 1, 2, 3, 4, 5];
    let selector = |_| {
        let rank = Some(bits.peek().leading_ones() as usize).filter(|rank| *rank < code_count)?;
        bits.at += rank + 1;
        recent[..=rank].rotate_right(1);
        Some(recent[0])
    };
    let selectors: Vec<usize> = (0..selector_count).map(selector).collect::<Option<_>>()?;
    let codes: Vec<_> = (0..code_count).map(|_| Code::read(&mut bits, used.len() + 2)).collect::<Option<_>>()?;
    let sorted = read_sorted(&mut bits, selectors.iter().map(|selector| &codes[*selector]), &used)?;
    (bits.at <= 8 * bytes.len() && (origin as usize) < sorted.len())
        .then(|| Block { folded: unsort(&sorted, origin as usize), checksum })
}

/// Undoes the Huffman code, the runs of zeroes and the move-to-front, which leaves the sorted block's last column.
fn read_sorted<'a>(bits: &mut Bits, codes: impl Iterator<Item = &'a Code>, used: &[u8]) -> Option<Vec<u8>> {
    const SPARE: usize = 64;
    let mut sorted = vec![0; MOST_BYTES + SPARE];
    let mut length = 0;
    let mut recent = [0; 256];
    recent[..used.len()].copy_from_slice(used);
    let mut run_digit = 0;
    for code in codes {
        for _ in 0..SYMBOLS_PER_SELECTOR {
            let symbol = code.next(bits)?;
            if symbol < 2 {
                // A digit of a run's length, which is written in ones and twos.
                let count = (symbol + 1) << run_digit;
                if count <= 16 {
                    sorted.get_mut(length..length + 16)?.fill(recent[0]);
                } else {
                    sorted.get_mut(length..length + count)?.fill(recent[0]);
                }
                length += count;
                run_digit += 1;
            } else if symbol > used.len() {
                sorted.truncate(length);
                return Some(sorted);
            } else {
                *sorted.get_mut(length)? = move_to_front(&mut recent, (symbol - 1) as u8);
                length += 1;
                run_digit = 0;
            }
        }
    }
    None
}

#[inline(always)]
fn move_to_front(recent: &mut [u8; 256], rank: u8) -> u8 {
    let byte = recent[usize::from(rank)];
    match recent.first_chunk_mut::<16>().filter(|_| rank < 16) {
        Some(front) => {
            let word = u128::from_le_bytes(*front);
            let moved = u128::MAX >> (8 * (15 - rank));
            *front = (word & !moved | (word << 8) & moved | u128::from(byte)).to_le_bytes();
        }
        None => {
            recent.copy_within(..usize::from(rank), 1);
            recent[0] = byte;
        }
    }
    byte
}

/// Undoes the Burrows-Wheeler transform, in which each place names the next.
///
/// One walk would miss the processor's cache at every step, and wait. So many short walks go on at once,
/// each from one starting place to the next that it meets, and are then joined in order.
fn unsort(sorted: &[u8], origin: usize) -> Vec<u8> {
    let steps = link_places(sorted);
    let start = steps[origin] >> 8;
    let walks = (sorted.len() as u32 - start % STRIDE).div_ceil(STRIDE);
    let place_of = |walk: u32| walk * STRIDE + start % STRIDE;
    // For each walk: its lane, its rows in `seen`, and the walk that follows it.
    let mut found = vec![(0, 0..0, 0); walks as usize];
    let mut seen: Vec<[u8; LANES]> = Vec::with_capacity(sorted.len() / LANES + 16 * STRIDE as usize);
    // A lane with no walk left goes on, unheeded.
    let mut walking: [_; LANES] = std::array::from_fn(|lane| Some((lane as u32, 0)).filter(|(walk, _)| *walk < walks));
    let mut places = walking.map(|walk| walk.map_or(start, |(walk, _)| place_of(walk)));
    let mut unstarted = LANES as u32..walks;
    let mut unfinished = walks;
    while unfinished > 0 {
        let row = places.map(|place| steps[place as usize]);
        seen.push(row.map(|step| step as u8));
        places = row.map(|step| step >> 8);
        if !places.iter().fold(false, |any, place| any | (place % STRIDE == start % STRIDE)) {
            continue;
        }
        for (lane, place) in places.iter_mut().enumerate().filter(|(_, place)| **place % STRIDE == start % STRIDE) {
            let Some((walk, first_row)) = walking[lane] else { continue };
            found[walk as usize] = (lane, first_row..seen.len(), *place / STRIDE);
            unfinished -= 1;
            walking[lane] = unstarted.next().map(|walk| (walk, seen.len()));
            *place = walking[lane].map_or(*place, |(walk, _)| place_of(walk));
        }
    }
    let mut joined = Vec::with_capacity(sorted.len());
    let mut walk = start / STRIDE;
    while joined.len() < sorted.len() {
        let (lane, rows, next) = found[walk as usize].clone();
        joined.extend(seen[rows].iter().map(|row| row[lane % LANES]));
        walk = next;
    }
    joined.truncate(sorted.len());
    joined
}

/// For each place: the next one times 256, plus its own byte.
fn link_places(sorted: &[u8]) -> Vec<u32> {
    // Four parts side by side: the block is full of runs, and one counter would wait for itself.
    let quarter = sorted.len() / 4;
    let mut next = [[0u32; 256]; 4];
    for_each_in_quarters(sorted, quarter, |part, _, byte| next[part][usize::from(byte)] += 1);
    let mut total = 0;
    for byte in 0..256 {
        next.iter_mut().for_each(|part| total += std::mem::replace(&mut part[byte], total));
    }
    let mut steps: Vec<_> = sorted.iter().map(|byte| u32::from(*byte)).collect();
    for_each_in_quarters(sorted, quarter, |part, place, byte| {
        let slot = &mut next[part][usize::from(byte)];
        steps[*slot as usize] |= (place as u32) << 8;
        *slot += 1;
    });
    steps
}

#[inline(always)]
fn for_each_in_quarters(bytes: &[u8], quarter: usize, mut visit: impl FnMut(usize, usize, u8)) {
    for index in 0..quarter {
        (0..4).for_each(|part| visit(part, part * quarter + index, bytes[part * quarter + index]));
    }
    (4 * quarter..bytes.len()).for_each(|place| visit(3, place, bytes[place]));
}

impl Block {
    /// Unfolds the runs, in which a count follows four equal bytes, and checks the result.
    pub fn expand_into(self, bytes: &mut Vec<u8>) -> Option<()> {
        bytes.clear();
        let mut rest = &self.folded[..];
        while let Some(start) = first_run(rest) {
            bytes.extend_from_slice(&rest[..start + 4]);
            bytes.resize(bytes.len() + usize::from(*rest.get(start + 4)?), rest[start]);
            rest = &rest[start + 5..];
        }
        bytes.extend_from_slice(rest);
        // bzip2's CRC is the usual one with every bit order reversed.
        let mut crc = crc32fast::Hasher::new();
        let mut reversed = [0; 4096];
        for chunk in bytes.chunks(reversed.len()) {
            reversed.iter_mut().zip(chunk).for_each(|(to, from)| *to = from.reverse_bits());
            crc.update(&reversed[..chunk.len()]);
        }
        (crc.finalize().reverse_bits() == self.checksum).then_some(())
    }
}

fn first_run(bytes: &[u8]) -> Option<usize> {
    const LOW_BITS: u128 = u128::from_le_bytes([1; 16]);
    let mut start = 0;
    while let Some(window) = bytes[start..].first_chunk::<19>() {
        let word = |offset: usize| u128::from_le_bytes(std::array::from_fn(|index| window[offset + index]));
        let differences = (word(0) ^ word(1)) | (word(0) ^ word(2)) | (word(0) ^ word(3));
        // The lowest byte that is zero.
        match differences.wrapping_sub(LOW_BITS) & !differences & (LOW_BITS << 7) {
            0 => start += 16,
            zeroes => return Some(start + zeroes.trailing_zeros() as usize / 8),
        }
    }
    bytes[start..].windows(4).position(|four| four == [four[0]; 4]).map(|found| start + found)
}
