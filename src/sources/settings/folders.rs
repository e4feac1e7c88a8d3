//! cuenv's own folders.

use std::path::{Path, PathBuf};

use directories::ProjectDirs;
use tempfile::TempDir;

use crate::{
    model::{error::Result, errors::usage::UsageError},
    util::{os, paths, variables::Variables},
};

const CLAIM: &str = ".made-by-cuenv";

#[derive(Debug, Clone)]
pub struct Folders {
    pub home: PathBuf,
    pub cache: PathBuf,
    /// A cache that this user may only read, as a group shares one.
    pub shared_cache: Option<PathBuf>,
    pub config: PathBuf,
    /// The user named the cache's folder, and may keep other things there.
    is_cache_chosen: bool,
}

impl Folders {
    /// Relative settings start from `directory`.
    pub fn new(variables: &Variables, directory: &Path) -> Result<Self> {
        let defaults = ProjectDirs::from("", "", "cuenv");
        let given = |name| variables.path(name).map(|path| paths::normalize(&directory.join(path)));
        let or_default = |given: Option<PathBuf>, default: fn(&ProjectDirs) -> &Path| {
            let found = given.or_else(|| Some(os::plain_spelling(default(defaults.as_ref()?))));
            found.ok_or(UsageError::NoHome { variables: "CUENV_HOME and CUENV_CONFIG_DIR" })
        };
        let home = or_default(given("CUENV_HOME"), ProjectDirs::data_local_dir)?;
        let shared_cache = given("CUENV_CACHE_DIR").filter(|cache| !os::can_write(cache) && cache.is_dir());
        let cache = match given("CUENV_CACHE_DIR") {
            Some(_) if shared_cache.is_some() => home.join("cache"),
            // Home folders on clusters are small, so CUENV_HOME alone moves everything large.
            None if given("CUENV_HOME").is_some() => home.join("cache"),
            cache => or_default(cache, ProjectDirs::cache_dir)?,
        };
        let config = or_default(given("CUENV_CONFIG_DIR"), ProjectDirs::config_dir)?;
        let is_cache_chosen = given("CUENV_CACHE_DIR").or(given("CUENV_HOME")).is_some();
        Ok(Self { home, cache, shared_cache, config, is_cache_chosen })
    }

    pub fn in_cache(&self, part: CachePart) -> PathBuf {
        self.cache.join(part.folder_name())
    }

    /// A part whose name another program may use too. It is marked as cuenv's only if this creates it.
    pub fn claim(&self, part: CachePart) -> PathBuf {
        let folder = self.in_cache(part);
        // Whatever stops this also stops the first write there, which reports it.
        let _ = std::fs::create_dir_all(&self.cache)
            .and_then(|()| std::fs::create_dir(&folder))
            .and_then(|()| std::fs::write(folder.join(CLAIM), ""));
        folder
    }

    pub fn is_claimed(&self, part: CachePart) -> bool {
        !self.is_cache_chosen || self.in_cache(part).join(CLAIM).exists()
    }

    /// A scratch folder on the cache's disk, removed on drop.
    pub fn scratch(&self) -> Result<TempDir> {
        let parent = self.in_cache(CachePart::Scratch);
        fs_err::create_dir_all(&parent)?;
        Ok(tempfile::Builder::new().prefix("work-").tempdir_in(parent)?)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum CachePart {
    /// Unpacked archives.
    Packages,
    /// Archives that are still arriving.
    Downloads,
    /// Wheels that were compiled here.
    BuiltWheels,
    /// The layers of container images, and of their bases.
    Images,
    ChannelIndexes,
    IndexPages,
    /// Only earlier releases wrote here, and `gc` deletes that.
    OldSolves,
    /// uv, and the prefixes that it works with.
    Tools,
    UvCache,
    BuildLogs,
    Scratch,
}

impl CachePart {
    pub fn folder_name(self) -> &'static str {
        match self {
            Self::Packages => "packages",
            Self::Downloads => "cuenv-downloads",
            Self::BuiltWheels => "built",
            Self::Images => "cuenv-images",
            Self::ChannelIndexes => "repodata",
            Self::IndexPages => "pages",
            Self::OldSolves => "solves",
            Self::Tools => "tools",
            Self::UvCache => "uv",
            Self::BuildLogs => "cuenv-logs",
            Self::Scratch => "cuenv-tmp",
        }
    }
}
