//! Brings artifacts into the cache.

use std::{cmp::Reverse, path::Path, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use rayon::prelude::*;
use tokio::sync::Semaphore;

use crate::{
    model::{error::Result, errors::source::SourceError},
    sources::{
        cache::{
            artifact::Artifact,
            cache_entry::{self, Scrutiny},
            space,
        },
        context::Context,
        net::spool::{PIECE, Spool, SpoolReader},
        settings::{addresses::Sources, folders::Folders},
        tasks,
    },
    util::{
        file_lock::{Access, FileLock},
        files, os, process,
    },
};

/// Files under way at once; each holds a few descriptors and threads.
const FILES_AT_ONCE: usize = 32;

/// Shared by every command that uses the cache, and exclusive for `gc`.
pub fn lock_cache(context: &Context, access: Access) -> Result<FileLock> {
    let holder_is_doing = if access == Access::Shared { "cleaning the cache" } else { "using the cache" };
    context.lock_file(&context.folders.cache.join("in-use.lock"), access, holder_is_doing)
}

/// The artifacts that are not in the cache, or not intact there.
pub fn missing<'a>(folders: &Folders, artifacts: &'a [Artifact], scrutiny: Scrutiny) -> Vec<&'a Artifact> {
    artifacts.par_iter().filter(|artifact| !cache_entry::is_intact(&artifact.entry(folders), scrutiny)).collect()
}

/// Fetches those that are missing, if there is room for them.
pub fn ensure(context: &Context, sources: &Sources, artifacts: &[Artifact]) -> Result<()> {
    let missing = missing(&context.folders, artifacts, Scrutiny::SizesAndTimes);
    space::estimate(context, sources, &missing, 0)?.require_room(context)?;
    fetch(context, sources, &missing, Scrutiny::SizesAndTimes)
}

/// The largest first, since it ends last.
pub fn fetch(context: &Context, sources: &Sources, artifacts: &[&Artifact], scrutiny: Scrutiny) -> Result<()> {
    if artifacts.is_empty() {
        return Ok(());
    }
    context.network()?.forget_indexes();
    let mut queue = artifacts.to_vec();
    queue.sort_by_key(|artifact| Reverse(artifact.size()));
    let fetcher = Fetcher {
        context,
        sources,
        scrutiny,
        unpackers: Semaphore::new(process::cores() + 1),
        large_archives: Semaphore::new(process::cores() + 2),
    };
    let work = futures::stream::iter(queue).map(|artifact| fetcher.fetch_one(artifact));
    context.block_on(work.buffer_unordered(FILES_AT_ONCE).try_collect::<()>())?;
    os::return_free_memory();
    Ok(())
}

struct Fetcher<'a> {
    context: &'a Context,
    sources: &'a Sources,
    scrutiny: Scrutiny,
    /// Few, so that the largest archive is not slowed by all the others.
    unpackers: Semaphore,
    /// Those that are arriving or unpacking. On a fast link they would all pile up, in memory and on the disk.
    large_archives: Semaphore,
}

impl Fetcher<'_> {
    async fn fetch_one(&self, artifact: &Artifact) -> Result<()> {
        let is_large = artifact.size().is_some_and(|size| size > PIECE);
        let _turn = if is_large { Some(self.large_archives.acquire().await) } else { None };
        let entry = artifact.own_entry(&self.context.folders);
        let archive = artifact.partial_download(&self.context.folders);
        let lock_path = archive.with_added_extension("lock");
        // Shared with the threads, which go on for a moment if this is dropped.
        let lock = Arc::new(self.lock(&lock_path, artifact).await?);
        if cache_entry::is_intact(&entry, self.scrutiny) {
            return Ok(());
        }
        let staging = archive.with_added_extension("unpacking");
        let unpack = async |reader: SpoolReader| {
            let _turn = self.unpackers.acquire().await;
            let name = artifact.file_name.clone();
            let staging = staging.clone();
            let lock = lock.clone();
            tasks::blocking(move || {
                let _lock = lock;
                cache_entry::unpack(reader, &name, &staging)
            })
            .await
        };
        let unpacked = self.read_verified(artifact, &archive, unpack).await;
        tasks::blocking(move || {
            let _lock = lock;
            if unpacked.is_err() {
                let _ = files::remove(&staging);
                return unpacked;
            }
            files::discard(&entry, &archive.with_file_name("trash"))?;
            files::make_room(&entry)?;
            os::rename(&staging, &entry)?;
            // Safe now: whoever waits on it, or makes it anew, finds the entry intact.
            let _ = std::fs::remove_file(lock_path);
            Spool::discard(&archive)
        })
        .await
    }

    async fn lock(&self, path: &Path, artifact: &Artifact) -> Result<FileLock> {
        if let Some(lock) = FileLock::try_acquire(path, Access::Exclusive)? {
            return Ok(lock);
        }
        let path = path.to_path_buf();
        let reporter = self.context.reporter.clone();
        let name = artifact.file_name.clone();
        let on_wait = move |holder: &str| reporter.step(&format!("Waiting for {holder}, which is downloading {name}"));
        tasks::blocking(move || Ok(FileLock::acquire(&path, Access::Exclusive, on_wait)?)).await
    }

    /// Gives the archive's bytes to `consume`, and succeeds only if they also have the right hash.
    async fn read_verified(
        &self,
        artifact: &Artifact,
        target: &Path,
        consume: impl AsyncFn(SpoolReader) -> Result<()>,
    ) -> Result<()> {
        let context = self.context;
        let progress = context.reporter.transfer(&artifact.file_name, artifact.size());
        if let Some((pack, part)) = artifact.in_pack(context) {
            let reader = SpoolReader::of_file(pack, Some(part))?;
            let hashed = reader.clone();
            let artifact = artifact.clone();
            let verify = tasks::blocking(move || artifact.verify_in_pack(hashed));
            let (verified, consumed) = futures::join!(verify, consume(reader));
            return verified.and(consumed);
        }
        if context.is_offline && !artifact.is_local() {
            return Err(SourceError::Offline(artifact.file_name.clone()).into());
        }
        let url = artifact.locate(context, self.sources).await?;
        artifact.download(&url, target, &*progress).run_beside(context.network()?, consume).await
    }
}
