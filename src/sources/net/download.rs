//! One file: fetched in pieces over several connections, resumed where it stopped, and hashed as it arrives.

use std::{cell::Cell, ops::Range, path::Path, sync::Arc};

use futures::{StreamExt, TryStreamExt, channel::oneshot};
use reqwest::{Method, Response, StatusCode, header};
use url::Url;

use crate::{
    model::{
        error::{Error, Result},
        errors::{install::InstallError, source::SourceError},
        progress::Transfer,
    },
    sources::{
        checksum::{self, Checksum},
        net::{
            http_error, middleware,
            network::Network,
            spool::{PIECE, Spool, SpoolReader},
        },
        tasks,
    },
    util::{error::describe, redact},
};

/// How often in a row a transfer may break without getting any further.
const ATTEMPTS: u32 = 4;
const CONNECTIONS_FOR_ONE_FILE: usize = 8;
const SIZE_LIMIT: u64 = 1 << 40;
const EVERYTHING: Range<u64> = 0..u64::MAX;

pub struct Download<'a> {
    pub url: &'a Url,
    pub target: &'a Path,
    pub size: Option<u64>,
    /// Shows that parts from several answers belong together. So do the checks inside a wheel, which unpacking reads.
    pub checksum: Option<&'a Checksum>,
    pub progress: &'a dyn Transfer,
}

impl Download<'_> {
    /// Fills the target. A file that fails its checksum is deleted.
    pub async fn run(&self, network: &Network) -> Result<()> {
        if let Some(path) = local_path(self.url) {
            std::io::copy(&mut fs_err::File::open(path)?, &mut fs_err::File::create(self.target)?)?;
            return self.verify(SpoolReader::of_file(self.target, None)?).await;
        }
        self.run_beside(network, async |_| Ok(())).await
    }

    /// Also lets `consume` read the file while it arrives. What that made counts only if this succeeds.
    pub async fn run_beside(&self, network: &Network, consume: impl AsyncFn(SpoolReader) -> Result<()>) -> Result<()> {
        if let Some(path) = local_path(self.url) {
            let reader = SpoolReader::of_file(&path, None)?;
            let (verified, consumed) = futures::join!(self.verify(reader.clone()), consume(reader));
            return verified.and(consumed);
        }
        let mut may_join = self.checksum.is_some() || self.url.path().ends_with(".whl");
        loop {
            let spool = Spool::open(self.target)?;
            let hashed = SpoolReader::new(&spool);
            let read = SpoolReader::new(&spool);
            let parts = Cell::new(u32::from(spool.bytes_present() > 0));
            let fetch = Fetch { download: self, network, spool, may_join, parts: &parts };
            let (fetched, verified, consumed) = futures::join!(fetch.run(), self.verify(hashed), consume(read));
            // With no checksum, only unpacking can show that the file is damaged.
            let (verified, consumed) = if self.checksum.is_some() { (verified, consumed) } else { (consumed, Ok(())) };
            let Err(error) = fetched.and(verified) else {
                consumed?;
                return Spool::forget_progress(self.target);
            };
            let is_inconsistent = matches!(error, Error::Source(SourceError::Inconsistent { .. }));
            let is_damaged = matches!(
                error.root(),
                Error::Source(SourceError::HashMismatch { .. }) | Error::Install(InstallError::BadArchive(_))
            );
            if may_join && !is_inconsistent && !is_damaged {
                // What has arrived is kept, for the next run to continue from.
                return Err(error);
            }
            Spool::discard(self.target)?;
            // Parts may be from different files; only a single answer shows that the server has a bad one.
            if !may_join || (parts.get() <= 1 && !is_inconsistent) {
                return Err(error);
            }
            may_join = false;
        }
    }

    async fn verify(&self, reader: SpoolReader) -> Result<()> {
        let Some(checksum) = self.checksum.cloned() else { return Ok(()) };
        let url = redact::url(self.url);
        tasks::blocking(move || checksum.verify(reader, url.as_str(), checksum::FROM_SERVER)).await
    }
}

fn local_path(url: &Url) -> Option<std::path::PathBuf> {
    if url.scheme() == "file" { url.to_file_path().ok() } else { None }
}

struct Fetch<'a> {
    download: &'a Download<'a>,
    network: &'a Network,
    spool: Arc<Spool>,
    /// Whether bytes from several answers may be put together.
    may_join: bool,
    /// How many answers, and earlier runs, the bytes came from.
    parts: &'a Cell<u32>,
}

impl Drop for Fetch<'_> {
    fn drop(&mut self) {
        if self.may_join {
            self.spool.save(self.download.target);
        }
        self.spool.abandon();
    }
}

impl Fetch<'_> {
    async fn run(self) -> Result<()> {
        if self.may_join && self.download.size.is_none_or(|size| size > PIECE) {
            match self.in_pieces().await {
                // A server that minds many connections, or ignores ranges, may still serve one.
                Ok(()) | Err(Error::Source(SourceError::Server { .. } | SourceError::RangesIgnored { .. })) => {}
                Err(error) => return Err(error),
            }
        }
        self.fill(EVERYTHING, &mut None).await
    }

    async fn in_pieces(&self) -> Result<()> {
        let _turn = self.network.large_files.acquire().await;
        // The first answer tells the length, and whether the server takes ranges.
        let (sender, answered) = oneshot::channel();
        let first = async { self.fill(0..PIECE, &mut Some(sender)).await };
        let others = async {
            let _ = answered.await;
            let last = self.spool.length().unwrap_or(0).saturating_sub(1) / PIECE;
            // The end comes first, since a zip's table of contents is there.
            let pieces = futures::stream::iter((last > 0).then_some(last).into_iter().chain(1..last)).map(Ok);
            let fill = async |piece: u64| {
                self.fill(piece * PIECE..(piece + 1) * PIECE, &mut None).await?;
                self.spool.save(self.download.target);
                Ok(())
            };
            pieces.try_for_each_concurrent(CONNECTIONS_FOR_ONE_FILE, fill).await
        };
        futures::try_join!(first, others).map(drop)
    }

    async fn fill(&self, range: Range<u64>, on_answer: &mut Option<oneshot::Sender<()>>) -> Result<()> {
        let mut failures = 0;
        while let Some(gap) = self.spool.first_gap(&range) {
            let outcome = self.attempt(gap, &range, on_answer).await;
            failures = if self.spool.first_gap(&range) == Some(gap) { failures + 1 } else { 0 };
            match outcome {
                Ok(()) if failures == 0 => {}
                Ok(()) => return Err(self.inconsistent("it sends none of the bytes that were asked for")),
                Err(Error::Source(SourceError::Truncated { .. })) if self.may_join && failures < ATTEMPTS => {
                    tokio::time::sleep(middleware::pause_after(failures)).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn attempt(&self, gap: u64, range: &Range<u64>, on_answer: &mut Option<oneshot::Sender<()>>) -> Result<()> {
        let _connection = self.network.connections.acquire().await;
        let source = redact::url(self.download.url).to_string();
        let mut request =
            self.network.request(Method::GET, self.download.url)?.header(header::ACCEPT_ENCODING, "identity");
        match (gap, *range == EVERYTHING) {
            (0, true) => {}
            (_, true) => request = request.header(header::RANGE, format!("bytes={gap}-")),
            (_, false) => request = request.header(header::RANGE, format!("bytes={gap}-{}", range.end - 1)),
        }
        let mut response = request.send().await.map_err(|error| http_error::classify(&source, &error))?;
        let (mut at, length) = match response.status() {
            StatusCode::PARTIAL_CONTENT => content_range(&response)
                .filter(|(start, _)| *start == gap)
                .ok_or_else(|| self.inconsistent("it sends another range than was asked for"))?,
            StatusCode::OK if *range == EVERYTHING => (0, response.content_length()),
            StatusCode::OK => return Err(SourceError::RangesIgnored { url: source }.into()),
            StatusCode::RANGE_NOT_SATISFIABLE => return Err(self.inconsistent("the file has become shorter")),
            status => return Err(SourceError::from_status(&source, status).into()),
        };
        if let Some(length) = length {
            self.agree_on(length)?;
        }
        self.parts.set(self.parts.get() + 1);
        drop(on_answer.take());
        let cut = |error: reqwest::Error| SourceError::Truncated {
            url: source.clone(),
            reason: describe(&error.without_url()),
        };
        while let Some(chunk) = response.chunk().await.map_err(cut)? {
            if at + chunk.len() as u64 > range.end.min(self.spool.length().unwrap_or(SIZE_LIMIT)) {
                return Err(self.inconsistent("it sends more than was asked for"));
            }
            self.spool.write(at, &chunk)?;
            at += chunk.len() as u64;
            self.download.progress.reached(self.spool.bytes_present());
        }
        if length.is_none() && *range == EVERYTHING { self.agree_on(at) } else { Ok(()) }
    }

    fn agree_on(&self, length: u64) -> Result<()> {
        if length > SIZE_LIMIT || self.spool.length().is_some_and(|known| known != length) {
            return Err(self.inconsistent("the file's length changed"));
        }
        self.spool.set_length(length);
        Ok(())
    }

    fn inconsistent(&self, how: &'static str) -> Error {
        SourceError::Inconsistent { url: redact::url(self.download.url).into(), how }.into()
    }
}

/// Where an answer starts, and the whole file's length if the server knows it.
fn content_range(response: &Response) -> Option<(u64, Option<u64>)> {
    let (part, length) =
        response.headers().get(header::CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?.split_once('/')?;
    Some((part.split_once('-')?.0.parse().ok()?, length.parse().ok()))
}
