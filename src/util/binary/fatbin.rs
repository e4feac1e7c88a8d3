//! Lists the GPU code in a library. NVIDIA does not document this layout; it holds from CUDA 10.1 to 13.5.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::util::{binary::image::Damage, error::Result};

const MAGIC: u64 = 0xBA55_ED50;
const ENTRY_HEADER: u64 = 48;
/// The kinds of entry.
const PTX: u64 = 1;
const CUBIN: u64 = 2;
/// Marks an `sm_90a` kind of cubin, which runs on that one architecture.
const EXACT: u64 = 0x10_0000;
/// A hundred times what the largest real library holds.
const ENTRY_LIMIT: usize = 2_000_000;

/// What one compiled source file can run on, as SM numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Container {
    pub native: BTreeSet<u32>,
    /// Machine code that runs on that one architecture alone.
    pub exact: BTreeSet<u32>,
    pub ptx: BTreeSet<u32>,
}

/// Each kind of container, and how many there are of it. The union of their targets would overstate what runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(Container, usize)>", into = "Vec<(Container, usize)>")]
pub struct Fatbins(BTreeMap<Container, usize>);

impl Fatbins {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Container> {
        self.0.keys()
    }

    /// The share of containers that pass `test`, from 0 to 1.
    pub fn share(&self, test: impl Fn(&Container) -> bool) -> f64 {
        let passing: usize = self.0.iter().filter(|(container, _)| test(container)).map(|(_, count)| count).sum();
        passing as f64 / self.0.values().sum::<usize>().max(1) as f64
    }

    pub fn merge(&mut self, other: Self) {
        for (container, count) in other.0 {
            *self.0.entry(container).or_default() += count;
        }
    }
}

// JSON has no maps whose keys are objects.
impl From<Vec<(Container, usize)>> for Fatbins {
    fn from(counts: Vec<(Container, usize)>) -> Self {
        Self(counts.into_iter().collect())
    }
}

impl From<Fatbins> for Vec<(Container, usize)> {
    fn from(fatbins: Fatbins) -> Self {
        fatbins.0.into_iter().collect()
    }
}

pub fn read(path: &Path, section: Range<u64>) -> Result<Fatbins, Damage> {
    parse(BufReader::with_capacity(64, std::fs::File::open(path).map_err(Damage::unreadable)?), section)
}

fn field(bytes: &[u8], place: Range<usize>) -> u64 {
    bytes[place].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

pub fn parse(mut file: impl Read + Seek, section: Range<u64>) -> Result<Fatbins, Damage> {
    let mut budget = ENTRY_LIMIT;
    let mut read = |at: u64, bytes: &mut [u8]| {
        budget = budget.checked_sub(1).ok_or(Damage::GpuCode(at))?;
        file.seek(SeekFrom::Start(at)).and_then(|_| file.read_exact(bytes)).map_err(|_| Damage::GpuCode(at))
    };
    let mut code = Fatbins::default();
    let mut at = section.start;
    while section.end.saturating_sub(at) >= 16 {
        let mut header = [0; 16];
        read(at, &mut header)?;
        if let padding @ 1.. = header.iter().take_while(|byte| **byte == 0).count() {
            at += padding as u64;
            continue;
        }
        let start = at.saturating_add(field(&header, 6..8));
        let end = start
            .checked_add(field(&header, 8..16))
            .filter(|end| field(&header, 0..4) == MAGIC && start >= at + 16 && *end <= section.end)
            .ok_or(Damage::GpuCode(at))?;
        let mut targets = Container::default();
        at = start;
        while at < end {
            let mut entry = [0; ENTRY_HEADER as usize];
            read(at, &mut entry)?;
            let sm = field(&entry, 28..32) as u32;
            match field(&entry, 0..2) {
                PTX => targets.ptx.insert(sm),
                CUBIN if field(&entry, 40..48) & EXACT != 0 => targets.exact.insert(sm),
                CUBIN => targets.native.insert(sm),
                _ => false,
            };
            let size = field(&entry, 4..8).saturating_add(field(&entry, 8..16));
            at = at
                .checked_add(size)
                .filter(|next| size >= ENTRY_HEADER && *next <= end && sm < 1000)
                .ok_or(Damage::GpuCode(at))?;
        }
        *code.0.entry(targets).or_default() += 1;
    }
    Ok(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(entries: &[(u16, u32)]) -> Vec<u8> {
        let mut bytes =
            [&0xBA55_ED50u32.to_le_bytes()[..], &[1, 0, 16, 0], &(entries.len() as u64 * 72).to_le_bytes()].concat();
        for (kind, sm) in entries {
            let mut entry = [0; 72];
            entry[..2].copy_from_slice(&kind.to_le_bytes());
            (entry[4], entry[8], entry[28]) = (64, 8, *sm as u8);
            bytes.extend(entry);
        }
        bytes
    }

    fn scan(bytes: &[u8]) -> Result<Fatbins, Damage> {
        parse(std::io::Cursor::new(bytes), 0..bytes.len() as u64)
    }

    #[test]
    fn containers_are_counted_one_by_one() {
        let code =
            scan(&[container(&[(2, 70), (2, 86), (1, 37)]), vec![0; 8], container(&[(2, 70)])].concat()).unwrap();
        assert_eq!([70, 75, 86].map(|sm| code.share(|container| container.native.contains(&sm))), [1.0, 0.0, 0.5]);
        assert_eq!(code.share(|container| container.ptx.contains(&37)), 0.5);
    }

    #[test]
    fn no_damage_panics_or_hangs() {
        let clean = container(&[(2, 70), (1, 37)]).repeat(4);
        let mut random = fastrand::Rng::with_seed(6);
        let damaged = (0..20_000).map(|_| {
            let mut bytes = clean.clone();
            let place = random.usize(..bytes.len() - 8);
            bytes[place..place + random.usize(1..=8)].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
            scan(&bytes[..if random.bool() { bytes.len() } else { random.usize(..bytes.len()) }])
        });
        assert!(damaged.filter(Result::is_err).count() > 5000);
    }
}
