//! CUDA releases, the drivers that they need, and what their compilers accept.

use serde::{Deserialize, Deserializer, de};

use crate::{
    catalog::embedded,
    model::{
        cuda::CudaVersion,
        error::Result,
        errors::usage::UsageError,
        gpu::{Arch, Driver},
        gpu_code::ListedCode,
        version::Version,
    },
};

#[derive(Debug, Deserialize)]
pub struct CudaRelease {
    pub version: CudaVersion,
    linux_driver: Option<Version>,
    windows_driver: Option<Version>,
    linux_compatible: Option<Version>,
    windows_compatible: Option<Version>,
    pub max_gcc: u32,
    /// As `_MSC_VER`.
    pub max_msvc: u32,
    #[serde(deserialize_with = "spaced_numbers")]
    targets: Vec<Arch>,
}

/// Embedded chips, whose code no other GPU runs.
const EMBEDDED: [Arch; 8] = [Arch(32), Arch(53), Arch(62), Arch(72), Arch(87), Arch(88), Arch(101), Arch(110)];

fn spaced_numbers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Arch>, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.split(' ').map(|number| number.parse().map(Arch).map_err(de::Error::custom)).collect()
}

impl CudaRelease {
    pub fn compiles_for(&self, gpu: Arch) -> bool {
        self.targets.contains(&gpu)
    }

    /// Whether the GPU came after this release, and was not dropped by it.
    pub fn predates(&self, gpu: Arch) -> bool {
        !self.compiles_for(gpu) && self.nearest_target(gpu).is_some()
    }

    /// The GPU's own architecture, else the newest before it. `None` for a GPU that this release has dropped.
    pub fn nearest_target(&self, gpu: Arch) -> Option<Arch> {
        self.targets.iter().copied().rfind(|target| *target == gpu || (*target < gpu && !EMBEDDED.contains(target)))
    }

    /// The driver that this release came with.
    fn driver(&self, on_windows: bool) -> Option<&Version> {
        if on_windows { self.windows_driver.as_ref() } else { self.linux_driver.as_ref() }
    }

    /// The oldest driver that runs this release's native code.
    pub fn minimum_driver(&self, on_windows: bool) -> Option<&Version> {
        let compatible = if on_windows { &self.windows_compatible } else { &self.linux_compatible };
        compatible.as_ref().or(self.driver(on_windows))
    }
}

/// How well a driver serves a CUDA runtime.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Support {
    Full,
    /// The same major version: native code runs, but the driver cannot compile the newer PTX.
    NativeCodeOnly,
    None,
}

/// The last branch of the driver that serves a GPU; `None` while current ones do.
pub fn last_driver_for(gpu: Arch) -> Option<u32> {
    match gpu.number() {
        ..50 => Some(470),
        50..75 => Some(580),
        _ => None,
    }
}

/// The oldest first.
pub struct CudaReleases(Vec<CudaRelease>);

impl CudaReleases {
    pub fn built_in() -> Self {
        Self(embedded::tsv(include_str!("../../data/cuda.tsv")))
    }

    pub fn versions(&self) -> impl Iterator<Item = CudaVersion> {
        self.0.iter().map(|release| release.version)
    }

    pub fn newest(&self) -> CudaVersion {
        self.versions().last().expect("the table has rows")
    }

    pub fn get(&self, cuda: CudaVersion) -> Option<&CudaRelease> {
        self.0.iter().find(|release| release.version == cuda)
    }

    /// From a release such as `461.33`, or a CUDA version such as `11.2`.
    pub fn parse_driver(&self, text: &str, on_windows: bool) -> Result<Driver, UsageError> {
        let hint = "write it as nvidia-smi shows it, like 535.104.05";
        let version = Version::parse(text)
            .ok_or_else(|| UsageError::invalid_argument(format!("`{text}` is not a driver version"), hint))?;
        if version.major() < 100 {
            return Ok(Driver { cuda: CudaVersion::of_package(&version), release: None });
        }
        // Windows drivers from CUDA 13 on are listed by branch only, and the branches match Linux's.
        let is_served = |release: &&CudaRelease| {
            release.driver(on_windows).or(release.driver(false)).is_some_and(|needed| *needed <= version)
        };
        let cuda = self.0.iter().rfind(is_served).map_or(CudaVersion::new(7, 5), |release| release.version);
        Ok(Driver { cuda, release: Some(version) })
    }

    pub fn support(&self, driver: &Driver, runtime: CudaVersion, on_windows: bool) -> Support {
        let minimum = self.get(runtime).and_then(|release| release.minimum_driver(on_windows));
        let is_below_minimum = driver.release.as_ref().zip(minimum).is_some_and(|(release, minimum)| release < minimum);
        if driver.cuda >= runtime {
            Support::Full
        } else if driver.cuda.major() == runtime.major() && runtime.major() >= 11 && !is_below_minimum {
            Support::NativeCodeOnly
        } else {
            Support::None
        }
    }

    /// What a build for every GPU that this CUDA knows would hold.
    pub fn usual_code(&self, cuda: CudaVersion) -> Option<ListedCode> {
        let compiler = self.get(cuda)?;
        let common = [35, 50, 60, 61, 70, 75, 80, 86, 89, 90, 100, 120].map(Arch);
        let native: Vec<_> = common.into_iter().filter(|arch| compiler.compiles_for(*arch)).collect();
        Some(ListedCode { ptx: native.last().copied(), native, assumed: true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minor_version_compatibility_starts_with_cuda_11() {
        let releases = CudaReleases::built_in();
        for (driver, runtime, support) in [
            ("10.1", "10.2", Support::None),
            ("11.2", "11.8", Support::NativeCodeOnly),
            ("450.51.05", "11.8", Support::None),
            ("450.80.02", "11.8", Support::NativeCodeOnly),
            ("11.8", "12.1", Support::None),
            ("13.0", "10.1", Support::Full),
        ] {
            let found = releases.support(
                &releases.parse_driver(driver, false).unwrap(),
                CudaVersion::parse(runtime).unwrap(),
                false,
            );
            assert_eq!(found, support, "{driver} for {runtime}");
        }
    }

    #[test]
    fn a_compilers_targets_have_gaps() {
        let releases = CudaReleases::built_in();
        let nearest = |minor, gpu| releases.get(CudaVersion::new(12, minor)).unwrap().nearest_target(Arch(gpu));
        assert_eq!([nearest(8, 103), nearest(9, 103)], [Some(Arch(100)), Some(Arch(103))]);
        assert_eq!([nearest(6, 120), nearest(6, 37)], [Some(Arch(90)), None]);
    }

    #[test]
    fn the_table_is_in_order() {
        assert!(CudaReleases::built_in().versions().is_sorted());
    }
}
