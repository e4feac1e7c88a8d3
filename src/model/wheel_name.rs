//! A wheel's file name, and whether that wheel suits a Python and a platform.

use rattler_conda_types::Subdir;
use url::Url;

use crate::model::{target, target::Target, version::Version};

/// The file name at the end of a URL.
pub fn file_name_in(url: &Url) -> String {
    let last = url.path().rsplit('/').next().unwrap_or_default();
    percent_encoding::percent_decode_str(last).decode_utf8_lossy().into_owned()
}

/// How closely a wheel is made for a target; the greater is the closer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WheelFit {
    interpreter: u32,
    platform: u32,
    build: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WheelName<'a> {
    pub project: &'a str,
    pub version: &'a str,
    build: u32,
    python: &'a str,
    abi: &'a str,
    platform: &'a str,
}

impl<'a> WheelName<'a> {
    pub fn parse(file_name: &'a str) -> Option<Self> {
        match *file_name.strip_suffix(".whl")?.split('-').collect::<Vec<_>>() {
            [project, version, python, abi, platform] => {
                Some(Self { project, version, build: 0, python, abi, platform })
            }
            [project, version, build, python, abi, platform] => {
                Some(Self { project, version, build: Version::of(build).major(), python, abi, platform })
            }
            _ => None,
        }
    }

    /// `None` if it cannot run there.
    pub fn fit(&self, python: &Version, target: &Target) -> Option<WheelFit> {
        let pairs = self.python.split('.').flat_map(|tag| self.abi.split('.').map(move |abi| (tag, abi)));
        Some(WheelFit {
            interpreter: pairs.filter_map(|(tag, abi)| interpreter_fit(tag, abi, python.minor())).max()?,
            platform: self.platform.split('.').filter_map(|tag| platform_fit(tag, target)).max()?,
            build: self.build,
        })
    }
}

fn interpreter_fit(python: &str, abi: &str, minor: u32) -> Option<u32> {
    let built_for = |start: &str| {
        python.strip_prefix(start).and_then(|rest| if rest.is_empty() { Some(0) } else { rest.parse::<u32>().ok() })
    };
    match (built_for("cp3"), abi) {
        (Some(built), "abi3") => (built <= minor).then_some(100 + built),
        (Some(built), _) => (built == minor && (abi == "none" || abi.trim_end_matches('m') == python)).then_some(1000),
        (None, "none") => built_for("py3").filter(|built| *built <= minor),
        (None, _) => None,
    }
}

fn platform_fit(tag: &str, target: &Target) -> Option<u32> {
    let architecture = match target.platform {
        _ if tag == "any" => return Some(0),
        Subdir::Win64 => return (tag == "win_amd64").then_some(1),
        Subdir::OsxArm64 => return mac_fit(tag),
        Subdir::LinuxAarch64 => "_aarch64",
        _ => "_x86_64",
    };
    let glibc = match tag.strip_suffix(architecture)? {
        "linux" => 1,
        "manylinux1" => 5,
        "manylinux2010" => 12,
        "manylinux2014" => 17,
        other => other.strip_prefix("manylinux_2_")?.parse().ok()?,
    };
    (glibc <= target.glibc.minor()).then_some(glibc)
}

/// From a tag such as `macosx_11_0_arm64`. A wheel for this processor alone is closer than a universal one.
fn mac_fit(tag: &str) -> Option<u32> {
    let [major, _, processor] = *tag.strip_prefix("macosx_")?.splitn(3, '_').collect::<Vec<_>>() else { return None };
    let major = major.parse::<u32>().ok().filter(|major| *major <= target::OLDEST_MACOS)?;
    match processor {
        "arm64" => Some(2 * major + 1),
        "universal2" => Some(2 * major),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::target::Accelerator;

    fn fit(tags: &str) -> Option<WheelFit> {
        let target =
            Target { platform: Subdir::Linux64, accelerator: Accelerator::AnyCuda, glibc: Version::of("2.17") };
        WheelName::parse(&format!("a-1-{tags}.whl")).unwrap().fit(&Version::of("3.7.12"), &target)
    }

    #[test]
    fn closer_wheels_rank_higher() {
        let order = [
            "py2.py3-none-any",
            "cp36-abi3-manylinux1_x86_64",
            "cp37-cp37m-linux_x86_64",
            "cp37-cp37m-manylinux_2_17_x86_64.manylinux2014_x86_64",
        ];
        assert!(order.map(|tags| fit(tags).unwrap()).is_sorted());
    }

    #[test]
    fn wheels_for_other_targets_do_not_fit() {
        for tags in [
            "cp38-cp38-linux_x86_64",
            "cp37-cp37m-win_amd64",
            "cp37-cp37m-manylinux_2_28_x86_64",
            "py2-none-any",
            "pp37-pypy37_pp73-linux_x86_64",
            "cp37-cp37t-linux_x86_64",
        ] {
            assert_eq!(fit(tags), None, "{tags}");
        }
    }
}
