//! One file that a lock names, and where to get it from on this machine.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use rattler_conda_types::RepoDataRecord;
use url::Url;

use crate::{
    model::{
        channel,
        error::Result,
        errors::{source::SourceError, usage::UsageError},
        lock::Locked,
        progress::Transfer,
        pypi_package::{IndexKind, Location, PypiPackage},
    },
    sources::{
        checksum::{self, Checksum},
        context::Context,
        net::{download::Download, index_page, spool::SpoolReader},
        settings::{
            addresses::Sources,
            credentials, default_addresses,
            folders::{CachePart, Folders},
        },
    },
    util::{paths, redact},
};

#[derive(Debug, Clone)]
pub struct Artifact {
    pub file_name: String,
    pub checksum: Checksum,
    /// From the lock, else from the server once it was asked.
    pub(super) size: OnceLock<u64>,
    url: Url,
    publisher: Publisher,
}

#[derive(Debug, Clone)]
enum Publisher {
    Channel,
    Index { index: Option<IndexKind>, project: String },
}

/// Every file that the cache must hold before these packages can be linked. Local paths start from `base`.
pub fn all_of(locked: &Locked, base: &Path) -> Result<Vec<Artifact>> {
    let pypi = locked.pypi.iter().filter_map(|package| Artifact::pypi(package, base).transpose());
    locked.conda.iter().map(Artifact::conda).chain(pypi).collect()
}

impl Artifact {
    pub fn conda(record: &RepoDataRecord) -> Result<Self> {
        let package = &record.package_record;
        let sha256 = package.sha256.map(|hash| Checksum::Sha256(hex::encode(hash)));
        let checksum = sha256.or(package.md5.map(|hash| Checksum::Md5(hex::encode(hash))));
        Self::new(record.identifier.to_file_name(), checksum, package.size, record.url.clone(), Publisher::Channel)
    }

    /// `None` for a git repository or a source tree, which have no one file.
    pub fn pypi(package: &PypiPackage, base: &Path) -> Result<Option<Self>> {
        let url = match &package.location {
            Location::Archive(url) => url.clone(),
            Location::Path(path) if package.sha256.is_some() => Url::from_file_path(paths::normalize(&base.join(path)))
                .map_err(|()| UsageError::InvalidLockEntry(format!("`{path}` is not a path")))?,
            _ => return Ok(None),
        };
        let publisher = Publisher::Index { index: package.index.clone(), project: package.name.clone() };
        Self::new(package.file_name(), package.sha256.clone().map(Checksum::Sha256), package.size, url, publisher)
            .map(Some)
    }

    fn new(
        file_name: String,
        checksum: Option<Checksum>,
        size: Option<u64>,
        url: Url,
        publisher: Publisher,
    ) -> Result<Self> {
        if file_name.is_empty() || file_name.contains(['/', '\\', ':']) || file_name.starts_with('.') {
            return Err(UsageError::InvalidLockEntry(format!("`{file_name}` is not a package's file name")).into());
        }
        let checksum = checksum.ok_or_else(|| SourceError::HashMissing(file_name.clone()))?;
        Ok(Self { file_name, checksum, size: size.map(OnceLock::from).unwrap_or_default(), url, publisher })
    }

    pub fn size(&self) -> Option<u64> {
        self.size.get().copied()
    }

    fn key(&self) -> String {
        let stem = self.file_name.trim_end_matches(".tar.bz2").trim_end_matches(".conda").trim_end_matches(".whl");
        format!("{}-{}", stem.chars().take(60).collect::<String>(), &self.checksum.hex()[..32])
    }

    /// The folder that holds it once unpacked: in a shared cache, unless the user's own has it.
    pub fn entry(&self, folders: &Folders) -> PathBuf {
        let own = self.own_entry(folders);
        let shared =
            folders.shared_cache.as_ref().map(|cache| cache.join(CachePart::Packages.folder_name()).join(self.key()));
        shared.filter(|shared| !own.exists() && shared.exists()).unwrap_or(own)
    }

    pub fn own_entry(&self, folders: &Folders) -> PathBuf {
        folders.in_cache(CachePart::Packages).join(self.key())
    }

    pub(super) fn partial_download(&self, folders: &Folders) -> PathBuf {
        folders.in_cache(CachePart::Downloads).join(self.key())
    }

    pub fn is_local(&self) -> bool {
        self.url.scheme() == "file"
    }

    /// The pack that is being installed, and the part of it that holds this file.
    pub fn in_pack<'a>(&self, context: &'a Context) -> Option<(&'a Path, Range<u64>)> {
        let pack = context.pack.as_ref()?;
        Some((&pack.path, pack.parts.get(self.checksum.hex())?.clone()))
    }

    pub fn verify_in_pack(&self, bytes: SpoolReader) -> Result<()> {
        self.checksum.verify(bytes, &format!("{} in the pack", self.file_name), checksum::FROM_PACK)
    }

    pub fn download<'a>(&'a self, url: &'a Url, target: &'a Path, progress: &'a dyn Transfer) -> Download<'a> {
        Download { url, target, size: self.size(), checksum: Some(&self.checksum), progress }
    }

    /// The URL to download, with this machine's mirrors and credentials applied.
    pub async fn locate(&self, context: &Context, sources: &Sources) -> Result<Url> {
        let Publisher::Index { index, project } = &self.publisher else {
            return sources.effective_conda_url(&self.url);
        };
        let as_locked = || {
            sources.require_host(self.url.as_str(), &self.file_name)?;
            Ok(sources.credentials.add_to(&self.url))
        };
        let is_signed = self.url.query() == Some(credentials::SIGNED);
        // PyPI keeps its files on another host, which is allowed where PyPI's own page leads to it.
        let may_follow_the_lock = sources.allows_host(self.url.as_str())
            && !is_signed
            && !sources.has_pypi_mirror()
            && !self.url.as_str().starts_with(default_addresses::pypi().as_str());
        // Mirrors lay their files out as they like, so the file is looked up.
        let (listed, shown) = match index {
            None if is_signed => return self.find_on_pages(context, sources, project).await,
            None => return as_locked(),
            Some(IndexKind::Prebuilt) => {
                return Ok(context.catalog.makers.on_mirror(&self.url, sources.prebuilt_mirror()?));
            }
            Some(IndexKind::Torch(folder)) => {
                let Some(mirror) = sources.torch_mirror()? else { return Ok(self.url.clone()) };
                let index = index_page::of_project(mirror, folder)?;
                let shown = redact::url(&index_page::of_project(&index, project)?).to_string();
                (index_page::list_in_index(context, &index, project, &shown).await?, shown)
            }
            Some(IndexKind::Pypi) if may_follow_the_lock => return as_locked(),
            Some(IndexKind::Pypi) => {
                let page = index_page::of_project(sources.pypi(), project)?;
                let shown = redact::url(&page).to_string();
                (index_page::list_files(context, &page, &shown).await?, shown)
            }
        };
        let file = listed.iter().find(|file| file.name == self.file_name).ok_or_else(|| SourceError::Missing {
            problem: format!("{shown} does not list {}", self.file_name),
            hint: "use another mirror, or lock again with `cuenv update`",
        })?;
        Ok(sources.credentials.add_to(&file.url))
    }

    async fn find_on_pages(&self, context: &Context, sources: &Sources, project: &str) -> Result<Url> {
        let mut failure = None;
        for page in sources.pages.iter().filter_map(|page| Url::parse(&context.variables.expand(page)).ok()) {
            // It is an index, or itself a page of links.
            for page in [index_page::of_project(&channel::as_folder(page.clone()), project)?, page] {
                let listed = index_page::list_files(context, &page, redact::url(&page).as_str()).await;
                match listed.map(|listed| listed.into_iter().find(|file| file.name == self.file_name)) {
                    Ok(Some(file)) => {
                        sources.require_host(file.url.as_str(), &self.file_name)?;
                        return Ok(sources.credentials.add_to(&file.url));
                    }
                    Err(error) if !error.is_source_missing() => failure = failure.or(Some(error)),
                    _ => {}
                }
            }
        }
        let unlisted = SourceError::Missing {
            problem: format!("{} needs a signed link, and no index gives one now", self.file_name),
            hint: "lock again with `cuenv update`",
        };
        Err(failure.unwrap_or(unlisted.into()))
    }
}
