//! What an installation will download and occupy, held against the free space.

use std::path::Path;

use futures::StreamExt;
use serde::Serialize;

use crate::{
    model::error::Result,
    sources::{cache::artifact::Artifact, context::Context, net::spool::Spool, settings::addresses::Sources},
    util::{
        error::SystemError,
        text::{self, bytes},
    },
};

/// Archives do not state their unpacked size. Measured, wheels grow 2.0 times and conda packages 2.4.
const USUAL_GROWTH: f64 = 2.5;
/// With less room than this there is no point in starting.
const LEAST_GROWTH: f64 = 1.8;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Estimate {
    pub files: usize,
    pub download_bytes: u64,
    pub disk_bytes: u64,
    pub free_bytes: Option<u64>,
    #[serde(skip)]
    least_bytes: u64,
}

/// `copied` is the size of the archives whose files will be copied into the environment, not linked.
pub fn estimate(context: &Context, sources: &Sources, missing: &[&Artifact], copied: u64) -> Result<Estimate> {
    if !missing.is_empty() {
        let lookups =
            futures::stream::iter(missing).for_each_concurrent(16, |artifact| learn_size(context, sources, artifact));
        context.block_on(async {
            lookups.await;
            Ok(())
        })?;
    }
    let size = |artifact: &Artifact| artifact.size().unwrap_or(0);
    let remaining = |artifact: &&Artifact| {
        size(artifact).saturating_sub(Spool::saved_bytes(&artifact.partial_download(&context.folders)))
    };
    let packed = missing.iter().map(|artifact| size(artifact) as f64).sum::<f64>() + copied as f64;
    let place = if missing.is_empty() { &context.folders.home } else { &context.folders.cache };
    Ok(Estimate {
        files: missing.len(),
        download_bytes: missing.iter().map(remaining).fold(0, u64::saturating_add),
        disk_bytes: (packed * USUAL_GROWTH) as u64,
        least_bytes: (packed * LEAST_GROWTH) as u64,
        free_bytes: free_space(place),
    })
}

async fn learn_size(context: &Context, sources: &Sources, artifact: &Artifact) {
    if artifact.size().is_some() {
        return;
    }
    let size = match artifact.in_pack(context) {
        Some((_, part)) => Some(part.end - part.start),
        None => ask_size(context, sources, artifact).await,
    };
    if let Some(size) = size {
        let _ = artifact.size.set(size);
    }
}

fn free_space(path: &Path) -> Option<u64> {
    path.ancestors().find_map(|folder| fs4::available_space(folder).ok())
}

async fn ask_size(context: &Context, sources: &Sources, artifact: &Artifact) -> Option<u64> {
    let url = artifact.locate(context, sources).await.ok()?;
    let request = context.network().ok()?.request(reqwest::Method::HEAD, &url).ok()?;
    let response = request.send().await.ok()?.error_for_status().ok()?;
    response.headers().get("content-length")?.to_str().ok()?.parse().ok()
}

impl Estimate {
    pub fn describe(&self) -> String {
        let free = self.free_bytes.map(|free| format!(", {} free", bytes(free))).unwrap_or_default();
        format!(
            "{} to download in {}; about {} of disk needed{free}",
            bytes(self.download_bytes),
            text::count(self.files, "file"),
            bytes(self.disk_bytes)
        )
    }

    pub fn require_room(&self, context: &Context) -> Result<()> {
        match self.free_bytes {
            Some(free) if free < self.least_bytes => {
                let cache = context.folders.cache.display();
                let problem =
                    format!("about {} of disk is needed, and {cache} has {} free", bytes(self.disk_bytes), bytes(free));
                Err(SystemError::DiskFull(problem).into())
            }
            Some(free) if free < self.disk_bytes => {
                context.reporter.warn("the free space may not be enough; CUENV_HOME moves cuenv to another disk");
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
