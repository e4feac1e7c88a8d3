//! The prefixes that only cuenv itself uses: uv, the Pythons that it resolves with, and those for build scripts.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::{
    model::{conda_requirement::CondaRequirement, error::Result, lock::Locked, target::Target, version::Version},
    prefix::{
        layout::{self, Destination},
        link,
    },
    sources::{
        cache::{artifact, fetch},
        context::Context,
        settings::{
            addresses::Sources,
            folders::{CachePart, Folders},
        },
    },
    util::{
        digest,
        file_lock::{Access, FileLock},
        files, os, paths,
    },
};

pub const UV_VERSION: &str = "0.12.21";
/// The oldest that may take its place, where a mirror lacks that one for the platform.
const OLDEST_UV: &str = "0.11.7";
/// Written last, so that a tool's folder without it is an unfinished one. It lists a sample of the files.
const READY: &str = ".cuenv-ready";

pub struct Tool {
    pub program: &'static str,
    pub version: Version,
}

impl Tool {
    pub fn uv() -> Self {
        Self { program: "uv", version: Version::of(UV_VERSION) }
    }

    pub fn python(version: &Version, host: &Target) -> Self {
        // Apple Silicon has none before 3.8. uv is told the version to resolve for anyway.
        let is_too_old = host.platform.is_osx() && version.is_before(&[3, 8]);
        Self { program: "python", version: if is_too_old { Version::of("3.8") } else { version.series() } }
    }

    pub fn requirement(&self) -> CondaRequirement {
        if self.program == "uv" {
            return CondaRequirement::built_in(format!("uv >={OLDEST_UV},<={UV_VERSION}"));
        }
        CondaRequirement::built_in(format!("{} {}.*", self.program, self.version))
    }

    pub fn folder(&self, folders: &Folders) -> PathBuf {
        folders.in_cache(CachePart::Tools).join(format!("{}-{}{}", self.program, self.version, os::processor_suffix()))
    }

    /// Its program: `None` until it is installed, and again if a purge has deleted it.
    pub fn installed(&self, folders: &Folders) -> Option<PathBuf> {
        let folder = self.folder(folders);
        if !is_ready(&folder) {
            return None;
        }
        layout::program_folders(&folder)
            .into_iter()
            .map(|folder| folder.join(os::program(self.program)))
            .find(|path| path.is_file())
    }

    pub fn install(&self, context: &Context, locked: &Locked, host: &Target) -> Result<()> {
        let folder = self.folder(&context.folders);
        let _lock = lock_folder(context, &folder)?;
        if self.installed(&context.folders).is_none() {
            fill(context, context.sources()?, &folder, locked, "/".as_ref(), host)?;
        }
        Ok(())
    }
}

/// A prefix with torch in it, for a build script that cannot even tell its requirements without one.
pub fn build_environment(
    context: &Context,
    sources: &Sources,
    locked: &Locked,
    base: &Path,
    host: &Target,
) -> Result<PathBuf> {
    let name = format!("build-{}", digest::short(json!(locked.packages()).to_string(), 16));
    let folder = context.folders.in_cache(CachePart::Tools).join(name);
    let _lock = lock_folder(context, &folder)?;
    if !is_ready(&folder) {
        fill(context, sources, &folder, locked, base, host)?;
    }
    Ok(folder)
}

/// Whether cuenv made this folder, or began to.
pub fn is_tool(folder: &Path) -> bool {
    folder.with_added_extension("lock").is_file() && folder.join("conda-meta").is_dir()
}

fn is_ready(folder: &Path) -> bool {
    std::fs::read_to_string(folder.join(READY))
        .is_ok_and(|sample| sample.lines().all(|file| folder.join(file).exists()))
}

fn lock_folder(context: &Context, folder: &Path) -> Result<FileLock> {
    context.lock_file(
        &folder.with_added_extension("lock"),
        Access::Exclusive,
        &format!("setting up {}", paths::file_name(folder)),
    )
}

fn fill(
    context: &Context,
    sources: &Sources,
    folder: &Path,
    locked: &Locked,
    base: &Path,
    host: &Target,
) -> Result<()> {
    fetch::ensure(context, sources, &artifact::all_of(locked, base)?)?;
    files::remove(&folder.join(READY))?;
    files::remove(folder)?;
    let sample_files =
        link::link_packages(context, locked, base, |_| None, host.platform, Destination::in_place(folder))?;
    // Its own full path too, so that a tool that has moved with the cache is set up again.
    let ready = folder.join(READY);
    Ok(files::write_atomic(&ready, format!("{}\n{}", ready.display(), sample_files.join("\n")))?)
}
