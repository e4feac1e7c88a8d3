//! A version of CUDA.

use std::{cmp::Ordering, fmt};

use serde::{Deserialize, Serialize};

use crate::{model::version::Version, regex, util::text};

/// It prints as it was written, and compares by its major and minor number, which is all that builds differ in.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CudaVersion {
    major: u32,
    /// Absent in a name such as `cuda12`, which allows any.
    minor: Option<u32>,
    patch: Option<u32>,
}

impl CudaVersion {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor: Some(minor), patch: None }
    }

    pub const fn any_minor(major: u32) -> Self {
        Self { major, minor: None, patch: None }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let version = Version::parse(text)?;
        let part = |index: usize| version.numbers().get(index).copied();
        Some(Self { major: version.major(), minor: part(1), patch: part(2) })
    }

    /// The CUDA of a package whose version is CUDA's own, such as cudatoolkit 11.3.1.
    pub fn of_package(version: &Version) -> Self {
        Self::new(version.major(), version.minor())
    }

    /// 11.3 from text that holds `cu113`.
    pub fn in_tag(text: &str) -> Option<Self> {
        let found = regex!(r"(?:^|[+/_.-])cu(1[0-9]|[7-9])([0-9])(?:$|[^0-9])").captures(text)?;
        Some(Self::new(found[1].parse().ok()?, found[2].parse().ok()?))
    }

    /// 11.3 from `py3.9_cuda11.3_cudnn8`, `cuda113py39` or `py39_cu113`; 12 from `cuda12`.
    pub fn in_name(text: &str) -> Option<Self> {
        match regex!(r"cuda-?(?:([0-9]{1,2}\.[0-9])|(1[0-9]|[89])([0-9])?)(?:$|[^0-9])").captures(text) {
            Some(found) => Self::parse(&text::join(found.iter().skip(1).flatten().map(|part| part.as_str()), ".")),
            None => Self::in_tag(&text.replace("%2B", "+")),
        }
    }

    pub fn major(self) -> u32 {
        self.major
    }

    pub fn minor(self) -> u32 {
        self.minor.unwrap_or(0)
    }

    pub fn has_minor(self) -> bool {
        self.minor.is_some()
    }

    /// Exactly a major and a minor number.
    pub fn series(self) -> Self {
        Self::new(self.major, self.minor())
    }

    /// `113` for 11.3, as in `cu113`.
    pub fn compact(self) -> String {
        format!("{}{}", self.major, self.minor())
    }

    /// Whether this names `other`: 11 names every 11.x.
    pub fn includes(self, other: Self) -> bool {
        self.major == other.major && self.minor.is_none_or(|minor| minor == other.minor())
    }

    /// In minor versions, with a major version counting as ten.
    pub fn distance(self, other: Self) -> u32 {
        let number = |cuda: Self| cuda.major.saturating_mul(10).saturating_add(cuda.minor());
        number(self).abs_diff(number(other))
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::join([Some(self.major), self.minor, self.patch].into_iter().flatten(), "."))
    }
}

impl TryFrom<String> for CudaVersion {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("`{text}` is not a CUDA version"))
    }
}

impl From<CudaVersion> for String {
    fn from(cuda: CudaVersion) -> Self {
        cuda.to_string()
    }
}

impl Ord for CudaVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.major, self.minor()).cmp(&(other.major, other.minor()))
    }
}

impl PartialOrd for CudaVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for CudaVersion {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for CudaVersion {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_cuda_is_read() {
        for (name, cuda) in [
            ("py3.9_cuda11.3_cudnn8", Some("11.3")),
            ("cuda113py39h0_1", Some("11.3")),
            ("py3.6_cuda10.1.243_cudnn7.6.3_0", Some("10.1")),
            ("torch-1.8.1%2Bcu111-cp38", Some("11.1")),
            ("py36_cu92", Some("9.2")),
            ("jax[cuda12]", Some("12")),
            ("documents113", None),
        ] {
            assert_eq!(CudaVersion::in_name(name).map(|found| found.to_string()).as_deref(), cuda, "{name}");
        }
    }

    #[test]
    fn a_patch_is_printed_and_not_compared() {
        let exact = CudaVersion::parse("11.3.1").unwrap();
        assert_eq!(exact.to_string(), "11.3.1");
        assert_eq!(exact, CudaVersion::new(11, 3));
        assert!(CudaVersion::any_minor(11).includes(exact) && !CudaVersion::new(11, 0).includes(exact));
    }
}
