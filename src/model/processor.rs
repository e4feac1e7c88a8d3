//! The x86-64 levels, by which conda-forge marks builds that use newer instructions: 3 has AVX2, and 4 AVX-512.

use rattler_conda_types::{RepoDataRecord, Subdir};

pub const OLDEST_LEVEL: u64 = 1;
pub const NEWEST_LEVEL: u64 = 4;
/// Such builds depend on it, and its version is the level.
const LEVEL_PACKAGE: &str = "_x86_64-microarch-level";

pub fn level_needed_by(records: &[RepoDataRecord]) -> u64 {
    let mut packages = records.iter().map(|record| &record.package_record);
    let marker = packages.find(|package| package.name.as_normalized() == LEVEL_PACKAGE);
    marker.and_then(|package| package.version.as_str().parse().ok()).unwrap_or(OLDEST_LEVEL)
}

/// As conda's `__archspec` names it.
pub fn name(platform: Subdir, level: u64) -> String {
    match platform {
        Subdir::LinuxAarch64 => "aarch64".into(),
        Subdir::OsxArm64 => "arm64".into(),
        _ if level == OLDEST_LEVEL => "x86_64".into(),
        _ => format!("x86_64_v{level}"),
    }
}

#[cfg(target_arch = "x86_64")]
pub fn level_of_this_machine() -> u64 {
    use std::arch::is_x86_feature_detected as has;
    let further_levels = [
        has!("sse4.2") && has!("ssse3") && has!("popcnt"),
        has!("avx2") && has!("fma") && has!("bmi2"),
        has!("avx512f") && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl"),
    ];
    OLDEST_LEVEL + further_levels.into_iter().take_while(|is_met| *is_met).count() as u64
}

#[cfg(not(target_arch = "x86_64"))]
pub fn level_of_this_machine() -> u64 {
    OLDEST_LEVEL
}
