//! The shared package cache: each archive is downloaded, checked and unpacked once.
//!
//! An entry appears by rename, so it is whole or absent. Its files are read-only, since
//! environments hard-link them.

mod artifact;
mod space;
mod unpack;
mod verify;

use std::path::PathBuf;

pub use artifact::Artifact;
use futures::{StreamExt, TryStreamExt};
pub use space::{Estimate, estimate};
use tokio::sync::Semaphore;
pub use unpack::unpack;
pub use verify::{Scrutiny, files_of, is_whole, reseal};

use crate::{
    context::{Context, blocking},
    error::Result,
    net,
    settings::Sources,
    support::files::{self, FileLock},
};

/// Downloads at once: enough to fill a link, and polite to the server.
const CONNECTIONS: usize = 8;

/// The artifacts that are not in the cache, or not whole there.
pub fn missing<'a>(context: &Context, artifacts: &'a [Artifact], scrutiny: Scrutiny) -> Vec<&'a Artifact> {
    use rayon::prelude::*;
    artifacts.par_iter().filter(|artifact| !verify::is_whole(&artifact.entry(context), scrutiny)).collect()
}

/// Brings artifacts into the cache, the largest first.
pub fn fetch(context: &Context, sources: &Sources, artifacts: &[&Artifact], scrutiny: Scrutiny) -> Result<()> {
    let mut queue = artifacts.to_vec();
    queue.sort_by_key(|artifact| std::cmp::Reverse(artifact.size));
    let connections = Semaphore::new(CONNECTIONS);
    // More at once than the limit on connections, so that unpacking does not hold up downloads.
    let work =
        futures::stream::iter(queue).map(|artifact| fetch_one(context, sources, artifact, scrutiny, &connections));
    context.block_on(work.buffer_unordered(4 * CONNECTIONS).try_collect())
}

async fn fetch_one(
    context: &Context,
    sources: &Sources,
    artifact: &Artifact,
    scrutiny: Scrutiny,
    connections: &Semaphore,
) -> Result<()> {
    let (entry, archive) = (artifact.entry(context), artifact.partial(context));
    let (lock_path, reporter, name) =
        (archive.with_added_extension("lock"), context.reporter.clone(), artifact.file_name.clone());
    let _lock = blocking(move || {
        FileLock::acquire(&lock_path, |holder| {
            reporter.step(&format!("Waiting for {holder}, which is fetching {name}"))
        })
    })
    .await?;
    if verify::is_whole(&entry, scrutiny) {
        return Ok(());
    }
    if context.offline && !artifact.is_local() {
        return Err(net::offline(&artifact.file_name));
    }
    let connection = connections.acquire().await;
    let progress = context.reporter.transfer(&artifact.file_name, artifact.size);
    let url = artifact.locate(context, sources).await?;
    net::download(context.network()?, &url, &archive, Some(&artifact.checksum), &*progress).await?;
    drop(connection);

    progress.unpacking();
    let (name, staging): (_, PathBuf) = (artifact.file_name.clone(), archive.with_added_extension("unpacking"));
    blocking(move || {
        files::remove(&staging)?;
        if let Err(error) = unpack::unpack(&archive, &name, &staging) {
            files::remove(&staging)?;
            return Err(error.within(format_args!("cannot unpack {name}")));
        }
        files::remove(&entry)?;
        files::make_room(&entry)?;
        fs_err::rename(&staging, &entry)?;
        files::remove(&archive)
    })
    .await
}
