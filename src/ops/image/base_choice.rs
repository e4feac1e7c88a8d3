//! The default base, and whether a base can hold an environment.

use crate::{
    catalog::libraries,
    model::{error::Result, errors::usage::UsageError, lock::Locked, progress::Reporter, version::Version},
    ops::image::place,
    sources::oci::base_files::BaseFiles,
    util::paths,
};

/// Each with its glibc. A dated tag does not move, so neither does an image's digest.
///
/// The older goes first: from 2.41 on, glibc refuses the old libraries that ask for an executable stack.
const DEFAULTS: [(&str, [u32; 2]); 2] =
    [("debian:bookworm-20260824-slim", [2, 36]), ("debian:trixie-20260918-slim", [2, 41])];

/// The oldest glibc that something in the image runs on.
pub struct GlibcNeed {
    pub version: Version,
    /// Such as `the lock`.
    pub of: String,
    /// What else would do, after an `or`.
    pub other_remedy: &'static str,
}

pub fn need_of(locked: &Locked) -> Option<GlibcNeed> {
    Some(GlibcNeed {
        version: locked.glibc()?,
        of: "the lock".into(),
        other_remedy: "set `glibc:` in cuenv.yaml to the base's, and run `cuenv lock`",
    })
}

pub fn default_for(needs: &[GlibcNeed]) -> Result<&'static str> {
    let Some(newest) = newest(needs) else { return Ok(DEFAULTS[0].0) };
    let none_suits = || UsageError::UnsuitableBase {
        problem: format!("{} needs glibc {}, which no default base has", newest.of, newest.version),
        hint: format!("name one with --base, or {}", newest.other_remedy),
    };
    Ok(default_with(&newest.version).ok_or_else(none_suits)?)
}

fn newest(needs: &[GlibcNeed]) -> Option<&GlibcNeed> {
    needs.iter().max_by_key(|need| &need.version)
}

fn default_with(glibc: &Version) -> Option<&'static str> {
    DEFAULTS.iter().find(|(_, own)| Version::from_numbers(own) >= *glibc).map(|(name, _)| *name)
}

/// The first need that is not met is the one that is reported.
pub fn require_glibc(base: &str, files: &BaseFiles, needs: &[GlibcNeed]) -> Result<()> {
    let example = newest(needs).and_then(|need| default_with(&need.version));
    let example = example.map(|name| format!(", such as {name}")).unwrap_or_default();
    let Some(found) = files.glibc() else {
        return Err(UsageError::UnsuitableBase {
            problem: format!("the base {base} has no glibc, which conda's packages and wheels need"),
            hint: format!("name one that has it with --base{example}"),
        }
        .into());
    };
    match needs.iter().find(|need| need.version > *found) {
        None => Ok(()),
        Some(need) => Err(UsageError::UnsuitableBase {
            problem: format!("the base {base} has glibc {found}, and {} needs {}", need.of, need.version),
            hint: format!("name a newer one with --base{example}; or {}", need.other_remedy),
        }
        .into()),
    }
}

/// The new one would be unpacked over it, and the two mixed.
pub fn require_no_environment(base: &str, files: &BaseFiles) -> Result<()> {
    if !files.has_any_under(place::HOME.as_ref()) {
        return Ok(());
    }
    Err(UsageError::UnsuitableBase {
        problem: format!("the base {base} has an environment in {} already", place::HOME),
        hint: "name the base that it was built on; layers that have not changed are reused anyway".into(),
    }
    .into())
}

/// Stubs and NVIDIA's compatibility libraries are in folders of their own, and do no harm there.
pub fn warn_of_driver(reporter: &dyn Reporter, base: &str, files: &BaseFiles) {
    let is_set_aside = |folder: &str| folder == "stubs" || folder.contains("compat");
    let mut drivers = files.libraries().filter(|path| libraries::is_driver_library(&paths::file_name(path)));
    if let Some(path) = drivers.find(|path| !path.iter().filter_map(|part| part.to_str()).any(is_set_aside)) {
        reporter.warn(&format!(
            "the base {base} holds the driver's {}, which fails on any host with another; take a base without it",
            path.display()
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_oldest_that_meets_every_need() {
        let default = |versions: &[&str]| {
            let need = |version: &&str| GlibcNeed { version: Version::of(version), of: "it".into(), other_remedy: "" };
            default_for(&Vec::from_iter(versions.iter().map(need))).ok().and_then(|name| name.split('-').next())
        };
        assert_eq!(default(&["2.17", "2.36"]), Some("debian:bookworm"));
        assert_eq!(default(&["2.39", "2.28"]), Some("debian:trixie"));
        assert_eq!(default(&["2.50"]), None);
    }
}
