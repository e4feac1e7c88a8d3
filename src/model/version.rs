//! Dotted versions, as Python, glibc, drivers and frameworks use them.

use std::{cmp::Ordering, fmt};

use serde::{Deserialize, Serialize};

use crate::util::text;

/// A version that prints as it was written, and compares by its leading numbers.
///
/// Missing parts count as zero, so `11` equals `11.0`, and `1.12.1+cu113` equals `1.12.1`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Version {
    text: String,
    numbers: Vec<u32>,
}

impl Version {
    /// Takes any text, since packages call their versions what they like. One with no number compares as 0.
    pub fn of(text: impl fmt::Display) -> Self {
        text.to_string().into()
    }

    /// For what a user typed: nothing but one to three numbers, with dots between them.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self::of(text)).filter(Self::is_plain)
    }

    pub fn from_numbers(numbers: &[u32]) -> Self {
        Self { text: text::join(numbers, "."), numbers: numbers.into() }
    }

    pub fn is_plain(&self) -> bool {
        let is_number = |part: &str| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        self.numbers.len() <= 3 && self.text.split('.').all(is_number)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn numbers(&self) -> &[u32] {
        &self.numbers
    }

    fn part(&self, index: usize) -> u32 {
        self.numbers.get(index).copied().unwrap_or(0)
    }

    pub fn major(&self) -> u32 {
        self.part(0)
    }

    pub fn minor(&self) -> u32 {
        self.part(1)
    }

    /// Major and minor only.
    pub fn series(&self) -> Self {
        Self::from_numbers(&[self.major(), self.minor()])
    }

    /// `1.2` and `1`, for `1.2.3`; but no `0`, since before 1.0 each minor version is a major one.
    pub fn wider(&self) -> Vec<Self> {
        let parts = if self.numbers.is_empty() { 0 } else { self.text.split('.').count() };
        let mut wider = Vec::new();
        if parts > 2 {
            wider.push(self.series());
        }
        if parts > 1 && self.major() > 0 {
            wider.push(Self::from_numbers(&[self.major()]));
        }
        wider
    }

    pub fn has_major_of(&self, other: &Self) -> bool {
        self.major() == other.major() && (self.major() > 0 || self.minor() == other.minor())
    }

    /// These versions, the nearest to this one first: of its series, of its major version, then any. Of two, the later.
    pub fn nearest_among(&self, mut versions: Vec<Self>) -> Vec<Self> {
        versions.sort();
        versions.dedup();
        let own_place = versions.partition_point(|version| version < self);
        let mut placed: Vec<_> = versions.into_iter().enumerate().collect();
        placed.sort_by_key(|(place, version)| {
            (
                !version.has_major_of(self),
                version.series() != self.series(),
                place.abs_diff(own_place),
                *place < own_place,
            )
        });
        placed.into_iter().map(|(_, version)| version).collect()
    }

    /// The numbers alone: `1.12.1` for `1.12.1+cu113`.
    pub fn release(&self) -> Self {
        Self::from_numbers(&self.numbers)
    }

    /// Without the local part: `1.11.0.post202` for `1.11.0.post202+cu113`.
    pub fn public(&self) -> &str {
        self.text.split('+').next().unwrap_or_default()
    }

    /// `37` for 3.7, as in `py37`.
    pub fn compact(&self) -> String {
        format!("{}{}", self.major(), self.minor())
    }

    pub fn starts_with(&self, start: &Self) -> bool {
        (0..start.numbers.len()).all(|index| self.part(index) == start.part(index))
    }

    pub fn is_before(&self, numbers: &[u32]) -> bool {
        *self < Self::from_numbers(numbers)
    }
}

impl From<String> for Version {
    fn from(text: String) -> Self {
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let numbers = text[..end].split('.').map_while(|part| part.parse().ok()).collect();
        Self { text, numbers }
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.text
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let parts = 0..self.numbers.len().max(other.numbers.len());
        parts.clone().map(|index| self.part(index)).cmp(parts.map(|index| other.part(index)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_and_print_as_written() {
        assert!(Version::of("3.10") > Version::of("3.9"));
        assert!(Version::of("450.80.02") < Version::of("450.119"));
        assert_eq!(Version::of("450.80.02").to_string(), "450.80.02");
        assert_eq!(Version::of("11"), Version::of("11.0"));
        assert_eq!(Version::of("1.11.0.post202"), Version::of("1.11.0+cu113"));
        assert!(!Version::of("1.12.1").starts_with(&Version::of("1.1")));
    }

    #[test]
    fn what_parses_prints_the_same_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(10);
        let mut parsed = 0;
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..9)).map(|_| random.choice(['0', '1', '9', '.', '.', '+', 'ü']).unwrap()).collect();
            if let Some(version) = Version::parse(&text) {
                assert_eq!(version.to_string(), text);
                assert_eq!(version.numbers().len(), text.split('.').count());
                parsed += 1;
            }
        }
        assert!(parsed > 100);
    }
}
