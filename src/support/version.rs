//! Plain dotted versions, as CUDA, drivers, glibc and releases use them.

use std::{cmp::Ordering, fmt};

/// The leading numbers of a version. Missing parts count as zero: `11` equals `11.0`.
#[derive(Debug, Clone, Default)]
pub struct Dotted(Vec<u32>);

/// Reads the leading numbers of `text`; `1.12.1+cu113` gives 1.12.1, and no number gives 0.
pub fn dotted(text: &str) -> Dotted {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    Dotted(text[..end].split('.').map_while(|part| part.parse().ok()).collect())
}

/// Whether `text` is nothing but one to `most` numbers with dots between them.
pub fn is_dotted(text: &str, most: usize) -> bool {
    let parts: Vec<_> = text.split('.').collect();
    parts.len() <= most
        && parts.iter().all(|part| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Dotted {
    pub fn part(&self, index: usize) -> u32 {
        self.0.get(index).copied().unwrap_or(0)
    }

    pub fn major(&self) -> u32 {
        self.part(0)
    }

    /// Major and minor only.
    pub fn series(&self) -> Self {
        Self(vec![self.part(0), self.part(1)])
    }

    /// `113` for 11.3, as in `cu113` and `py37`.
    pub fn compact(&self) -> String {
        format!("{}{}", self.part(0), self.part(1))
    }

    pub fn starts_with(&self, start: &Self) -> bool {
        (0..start.0.len()).all(|index| self.part(index) == start.part(index))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Ord for Dotted {
    fn cmp(&self, other: &Self) -> Ordering {
        let parts = 0..self.0.len().max(other.0.len());
        parts
            .map(|index| self.part(index).cmp(&other.part(index)))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for Dotted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Dotted {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Dotted {}

impl fmt::Display for Dotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&super::text::join(&self.0, "."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert!(dotted("3.10") > dotted("3.9"));
        assert!(dotted("450.80.02") < dotted("450.119"));
        assert_eq!(dotted("11"), dotted("11.0"));
        assert_eq!(dotted("1.11.0.post202"), dotted("1.11.0+cu113"));
        assert!(!dotted("1.12.1").starts_with(&dotted("1.1")));
    }
}
