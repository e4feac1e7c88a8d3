//! One file, resumed where it stopped and checked against its hash.

use std::{io::Write, path::Path};

use reqwest::{Method, StatusCode, header};
use url::Url;

use super::{Network, pause, request_error, status_error};
use crate::{
    context::{Transfer, blocking},
    error::{Error, Result},
    support::{files, redact},
};

/// How often in a row a transfer may break without getting any further.
const ATTEMPTS: u32 = 4;

#[derive(Debug, Clone, PartialEq)]
pub enum Checksum {
    Sha256(String),
    /// All that the oldest conda records have.
    Md5(String),
}

impl Checksum {
    pub fn hex(&self) -> &str {
        let (Self::Sha256(hex) | Self::Md5(hex)) = self;
        hex
    }

    pub fn sha256_of(path: &Path) -> Result<Self> {
        Ok(Self::Sha256(hex::encode(rattler_digest::compute_file_digest::<rattler_digest::Sha256>(path)?)))
    }

    /// The same kind of checksum, of a file.
    pub fn of(&self, path: &Path) -> Result<Self> {
        match self {
            Self::Sha256(_) => Self::sha256_of(path),
            Self::Md5(_) => {
                Ok(Self::Md5(hex::encode(rattler_digest::compute_file_digest::<rattler_digest::Md5>(path)?)))
            }
        }
    }
}

/// Fills `target`, continuing from whatever is there. A file that fails its checksum is deleted.
pub async fn download(
    network: &Network,
    url: &Url,
    target: &Path,
    checksum: Option<&Checksum>,
    progress: &dyn Transfer,
) -> Result<()> {
    loop {
        let resumed = transfer(network, url, target, progress).await?;
        let Some(expected) = checksum.cloned() else { return Ok(()) };
        let (kind, path) = (expected.clone(), target.to_path_buf());
        let found = blocking(move || kind.of(&path)).await?;
        if found == expected {
            return Ok(());
        }
        files::remove(target)?;
        // A resumed file may be two halves of different files; only a fresh one convicts the server.
        if !resumed {
            return Err(Error::failed("hash-mismatch", format!("{} has the hash {}, and {} was expected", redact::url(url), found.hex(), expected.hex()))
                .hint("the server or mirror has a damaged or changed file; it was discarded, so try again or use another mirror"));
        }
    }
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

/// Returns whether the file kept bytes from an earlier run.
async fn transfer(network: &Network, url: &Url, target: &Path, progress: &dyn Transfer) -> Result<bool> {
    if let Ok(path) = url.to_file_path()
        && url.scheme() == "file"
    {
        files::make_room(target)?;
        progress.reached(std::io::copy(&mut fs_err::File::open(path)?, &mut fs_err::File::create(target)?)?);
        return Ok(false);
    }
    let (mut furthest, mut failures) = (length(target), 0);
    let resumed = furthest > 0;
    loop {
        match attempt(network, url, target, progress).await {
            Ok(()) => return Ok(resumed),
            Err(error) if matches!(error.code, "truncated-download" | "source-unreachable") => {
                failures = if length(target) > furthest { 0 } else { failures + 1 };
                furthest = furthest.max(length(target));
                if failures == ATTEMPTS {
                    return Err(error);
                }
                tokio::time::sleep(pause(failures)).await;
            }
            Err(error) => return Err(error),
        }
    }
}

async fn attempt(network: &Network, url: &Url, target: &Path, progress: &dyn Transfer) -> Result<()> {
    let source = redact::url(url).to_string();
    let mut have = length(target);
    let mut request = network.request(Method::GET, url)?.header(header::ACCEPT_ENCODING, "identity");
    if have > 0 {
        request = request.header(header::RANGE, format!("bytes={have}-"));
    }
    let mut response = request.send().await.map_err(|error| request_error(&source, &error))?;
    match response.status() {
        StatusCode::PARTIAL_CONTENT => {}
        StatusCode::RANGE_NOT_SATISFIABLE if have > 0 => return Ok(()),
        StatusCode::OK => have = 0,
        status => return Err(status_error(&source, status)),
    }
    let mut file = fs_err::OpenOptions::new().create(true).append(true).open(target)?;
    file.set_len(have)?;
    let cut = |error: reqwest::Error| {
        Error::failed(
            "truncated-download",
            format!("the download of {source} keeps breaking off: {}", crate::error::describe(&error.without_url())),
        )
        .hint("run the command again: it continues where it stopped")
    };
    while let Some(chunk) = response.chunk().await.map_err(cut)? {
        file.write_all(&chunk)?;
        have += chunk.len() as u64;
        progress.reached(have);
    }
    Ok(())
}
