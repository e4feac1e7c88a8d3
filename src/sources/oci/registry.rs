//! One repository of a registry: pulling from it into the cache, and pushing to it.

use std::{
    io::{Read, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{Stream, StreamExt, TryStreamExt};
use http::{HeaderValue, StatusCode};
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol},
    errors::{OciDistributionError as Failure, OciErrorCode},
    manifest as media_types,
    secrets::RegistryAuth,
};

use crate::{
    model::{
        error::{Error, Result},
        errors::{source::SourceError, usage::UsageError},
        progress::Transfer,
    },
    regex,
    sources::{
        context::Context,
        net::{http_error, middleware, network},
        oci::{
            blob::{self, Blob},
            blob_cache::BlobCache,
            logins,
        },
        settings::certificates,
    },
    util::{digest, error::InputError, redact, text},
};

const MANIFEST_TYPES: [&str; 4] = [
    media_types::OCI_IMAGE_INDEX_MEDIA_TYPE,
    media_types::OCI_IMAGE_MEDIA_TYPE,
    media_types::IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    media_types::IMAGE_MANIFEST_MEDIA_TYPE,
];
const ATTEMPTS: u32 = 4;
const UPLOADS_AT_ONCE: usize = 3;
const UPLOAD_PIECE: u64 = 1 << 20;
/// A registry may take this many times the usual wait to hash and store a layer, once it has all of it.
const PATIENCE_AFTER_UPLOAD: u32 = 10;

#[derive(Debug, Clone)]
pub struct Address {
    pub reference: Reference,
    is_plain_http: bool,
}

impl Address {
    /// As Docker reads it. A scheme in front chooses the protocol, which is otherwise HTTPS for all but this machine.
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, name) = text.split_once("://").unwrap_or(("docker", text));
        let invalid = |reason: String| {
            // All before an `@` might be a login.
            let shown = regex!("^.*@(.*/)").replace(name, "***@$1");
            let hint = "write it in lower case, like `HOST/team/name:tag`; a login comes from `docker login`";
            UsageError::invalid_argument(
                format!("`{}` is not an image's name: {reason}", text::shortened(&shown, 300)),
                hint,
            )
        };
        let reference: Reference = name.parse().map_err(|error| invalid(format!("{error}")))?;
        let is_plain_http = match scheme {
            "http" => true,
            "https" => false,
            "docker" => regex!(r"^(localhost|127(\.[0-9]+){3})(:[0-9]+)?$").is_match(reference.registry()),
            _ => return Err(invalid(format!("`{scheme}://` is not known")).into()),
        };
        Ok(Self { reference, is_plain_http })
    }

    /// For an image that is still to be made, whose digest no one can know.
    pub fn parse_tagged(text: &str) -> Result<Self> {
        let address = Self::parse(text)?;
        if address.reference.digest().is_some() {
            return Err(
                UsageError::invalid_argument(format!("`{text}` has a digest"), "give a tag in its place").into()
            );
        }
        Ok(address)
    }
}

pub struct Registry {
    pub reference: Reference,
    client: Client,
    login: RegistryAuth,
    stall_limit: Duration,
}

impl Registry {
    /// Makes no connection yet.
    pub fn new(context: &Context, address: Address) -> Result<Self> {
        let Address { reference, is_plain_http } = address;
        let sources = context.sources()?;
        sources.require_host(&format!("https://{}", reference.registry()), format!("the image {reference}"))?;
        let proxy = |wanted| sources.proxies().find(|(scheme, _)| *scheme == wanted).map(|(_, proxy)| proxy.clone());
        let authorities = certificates::further_authorities(sources)?;
        let authorities = regex!("(?s)-----BEGIN CERT.*?END CERTIFICATE-----")
            .find_iter(&String::from_utf8_lossy(&authorities))
            .map(|pem| Certificate { encoding: CertificateEncoding::Pem, data: pem.as_str().into() })
            .collect();
        let settings = ClientConfig {
            protocol: if is_plain_http { ClientProtocol::Http } else { ClientProtocol::Https },
            // Registries disagree on the size of an upload's pieces, and all take a blob in one request.
            use_monolithic_push: true,
            extra_root_certificates: authorities,
            connect_timeout: Some(network::CONNECT_LIMIT),
            user_agent: network::USER_AGENT,
            http_proxy: proxy("http"),
            https_proxy: proxy("https"),
            no_proxy: ["NO_PROXY", "no_proxy"].iter().find_map(|name| context.variables.text(name)).map(String::from),
            ..ClientConfig::default()
        };
        let client = Client::try_from(settings).map_err(|error| {
            InputError::invalid_setting(error.to_string(), "check the proxy and certificate settings of conda and pip")
        })?;
        let stall_limit = network::stall_limit(&context.variables)?;
        Ok(Self { login: logins::of(context, &reference)?, reference, client, stall_limit })
    }

    /// What the reference names now; offline, what it named last.
    pub fn tagged_manifest(&self, context: &Context, cache: &BlobCache) -> Result<Blob> {
        let key = format!("manifest of {}", self.reference);
        if context.is_offline
            && let Some(known) = cache.note::<String>(&key)?.and_then(|sha256| cache.blob(&sha256))
        {
            return Ok(known);
        }
        let manifest = self.pull_manifest(context, cache, &self.reference)?;
        cache.keep_note(&key, &manifest.sha256)?;
        Ok(manifest)
    }

    pub fn manifest(&self, context: &Context, cache: &BlobCache, sha256: &str) -> Result<Blob> {
        match cache.blob(sha256) {
            Some(known) => Ok(known),
            None => self.pull_manifest(context, cache, &self.reference.clone_with_digest(blob::digest_of(sha256))),
        }
    }

    fn pull_manifest(&self, context: &Context, cache: &BlobCache, reference: &Reference) -> Result<Blob> {
        self.require_online(context)?;
        let pull = async || self.in_time(self.client.pull_manifest_raw(reference, &self.login, &MANIFEST_TYPES)).await;
        cache.keep_bytes(&context.block_on(retrying(pull, may_pass))?.0)
    }

    pub fn blob(&self, context: &Context, cache: &BlobCache, sha256: &str, size: u64) -> Result<Blob> {
        if let Some(known) = cache.blob(sha256) {
            return Ok(known);
        }
        self.require_online(context)?;
        let progress = context.reporter.transfer(&sha256[..12], Some(size));
        let download = async || {
            let mut file = cache.new_file()?;
            let digest = blob::digest_of(sha256);
            let mut pieces = self.in_time(self.client.pull_blob_stream(&self.reference, digest.as_str())).await?;
            let mut received = 0;
            // The stream ends in an error if the digest is wrong, which `verify` below reports better.
            while received < size
                && let Some(piece) = self.in_time(async { Ok(pieces.try_next().await?) }).await?
            {
                file.write_all(&piece)?;
                received += piece.len() as u64;
                progress.reached(received);
            }
            let hint = "the registry has a damaged layer; it was discarded, so try again or use another base";
            Blob { sha256: sha256.into(), extent: blob::Extent::of_file(file.path())? }
                .verify(&format!("a part of {}", self.reference), hint)?;
            cache.keep(file, sha256)
        };
        context.block_on(retrying(download, may_pass))
    }

    /// So that a wrong address or password is known before the image is built.
    pub fn require_access(&self, context: &Context) -> Result<()> {
        if context.is_offline {
            return Err(UsageError::arguments("--push needs the network", "leave out --offline").into());
        }
        // Many registries give a token to anyone, so only an upload shows the right to push. This is OCI's empty blob.
        let digest = blob::digest_of(&digest::sha256_hex("{}"));
        let ask = async || {
            self.log_in_to_push().await?;
            self.in_time(self.client.push_blob(&self.reference, "{}", &digest)).await
        };
        context.block_on(retrying(ask, may_pass)).map(drop)
    }

    /// Anew for each request that changes something, since a token may last less long than a layer's upload.
    async fn log_in_to_push(&self) -> Result<()> {
        self.in_time(self.client.auth(&self.reference, &self.login, RegistryOperation::Push)).await.map(drop)
    }

    /// Returns the bytes that the registry did not have. The manifest goes last, so a failure leaves the tag as it was.
    pub fn push(&self, context: &Context, blobs: Vec<&Blob>, manifest: &Blob) -> Result<u64> {
        // The login has worked, so a refusal now may be a token that has just run out.
        let is_worth_a_retry = |error: &Error| may_pass(error) || is_about_login(error);
        let upload = async |blob: &Blob| {
            let progress = context.reporter.transfer(&blob.sha256[..12], Some(blob.size()));
            retrying(async || self.upload(blob, &*progress).await, is_worth_a_retry).await
        };
        let manifest = manifest.extent.read_document()?;
        let tag = async || {
            self.log_in_to_push().await?;
            let media_type = HeaderValue::from_static(media_types::OCI_IMAGE_MEDIA_TYPE);
            self.in_time(self.client.push_manifest_raw(&self.reference, manifest.clone(), media_type)).await
        };
        let pushed = context.block_on(async {
            let uploads = futures::stream::iter(blobs).map(upload).buffer_unordered(UPLOADS_AT_ONCE);
            let sent: Vec<u64> = uploads.try_collect().await?;
            retrying(tag, is_worth_a_retry).await?;
            Ok(sent.iter().sum())
        });
        pushed
            .map_err(|error| if may_pass(&error) { SourceError::UploadFailed(error.to_string()).into() } else { error })
    }

    async fn upload(&self, blob: &Blob, progress: &dyn Transfer) -> Result<u64> {
        let digest = blob.digest();
        match self.in_time(self.client.blob_exists(&self.reference, &digest)).await {
            Ok(true) => return Ok(0),
            // Some registries will not say what a repository has until it has an image.
            Err(error) if !is_about_login(&error) => return Err(error),
            _ => self.log_in_to_push().await?,
        }
        let sent = Arc::new(AtomicU64::new(0));
        let pieces = pieces_of(blob.extent.open()?, sent.clone()).map_ok(Into::into);
        tokio::select! {
            done = self.client.push_blob_stream(&self.reference, pieces, &digest, Some(blob.size())) => {
                done.map(|_| blob.size()).map_err(|failure| self.explain(failure))
            }
            () = self.watch_until_stalled(&sent, blob.size(), progress) => Err(self.stalled()),
        }
    }

    /// The HTTP client's own limit would count from the start of a request, however well its upload was going.
    async fn watch_until_stalled(&self, sent: &AtomicU64, size: u64, progress: &dyn Transfer) {
        const STEP: Duration = Duration::from_millis(100);
        let mut seen = 0;
        let mut idle = Duration::ZERO;
        let limit = |seen: u64| if seen == size { self.stall_limit * PATIENCE_AFTER_UPLOAD } else { self.stall_limit };
        while idle < limit(seen) {
            tokio::time::sleep(STEP).await;
            let now = sent.load(Ordering::Relaxed);
            idle = if now == seen { idle + STEP } else { Duration::ZERO };
            seen = now;
            // A bar that is full would say that it is unpacking.
            progress.reached(seen.min(size.saturating_sub(1)));
        }
    }

    fn require_online(&self, context: &Context) -> Result<()> {
        if context.is_offline { Err(SourceError::Offline(self.label()).into()) } else { Ok(()) }
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T> {
        let answer = tokio::time::timeout(self.stall_limit, request).await.map_err(|_| self.stalled())?;
        answer.map_err(|failure| self.explain(failure))
    }

    fn label(&self) -> String {
        format!("the image {}", self.reference)
    }

    fn stalled(&self) -> Error {
        let reason = format!("nothing moved for {} seconds", self.stall_limit.as_secs());
        SourceError::Failed { what: self.label(), reason }.into()
    }

    fn explain(&self, failure: Failure) -> Error {
        let status = match &failure {
            Failure::AuthenticationFailure(_) | Failure::UnauthorizedError { .. } => Some(StatusCode::UNAUTHORIZED),
            Failure::ServerError { code, .. } => StatusCode::from_u16(*code).ok(),
            Failure::RequestError(error) => error.status(),
            Failure::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
                Some(OciErrorCode::Denied | OciErrorCode::Unauthorized) => Some(StatusCode::UNAUTHORIZED),
                Some(OciErrorCode::Toomanyrequests) => Some(StatusCode::TOO_MANY_REQUESTS),
                _ => Some(StatusCode::NOT_FOUND),
            },
            _ => None,
        };
        let what = self.label();
        match (status, failure) {
            (Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), _) => SourceError::RegistryLogin {
                what,
                registry: self.reference.registry().into(),
                has_login: self.login != RegistryAuth::Anonymous,
            }
            .into(),
            (Some(status), Failure::ServerError { message, .. }) if is_refusal(status) => {
                SourceError::RegistryRefused { what, status, reason: text::shortened(&redact::text(&message), 300) }
                    .into()
            }
            (Some(status), _) => SourceError::from_status(&what, status).into(),
            (None, failure) => http_error::classify(&what, &failure),
        }
    }
}

/// Such as a quota, a size limit or a tag that may not move. The registry's own words say which.
fn is_refusal(status: StatusCode) -> bool {
    status.is_client_error() && ![StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

fn may_pass(error: &Error) -> bool {
    matches!(
        error,
        Error::Source(SourceError::Unreachable { .. } | SourceError::Server { .. } | SourceError::Failed { .. })
    )
}

fn is_about_login(error: &Error) -> bool {
    matches!(error, Error::Source(SourceError::RegistryLogin { .. }))
}

async fn retrying<T>(attempt: impl AsyncFn() -> Result<T>, is_worth_a_retry: fn(&Error) -> bool) -> Result<T> {
    for failures in 0..ATTEMPTS - 1 {
        match attempt().await {
            Err(error) if is_worth_a_retry(&error) => tracing::info!("trying again: {error}"),
            outcome => return outcome,
        }
        tokio::time::sleep(middleware::pause_after(failures)).await;
    }
    attempt().await
}

/// Counts in `taken` the bytes that were asked for.
fn pieces_of(mut file: impl Read, taken: Arc<AtomicU64>) -> impl Stream<Item = Result<Vec<u8>, Failure>> {
    futures::stream::iter(std::iter::from_fn(move || {
        let mut piece = Vec::new();
        match file.by_ref().take(UPLOAD_PIECE).read_to_end(&mut piece) {
            Ok(0) => None,
            Ok(count) => {
                taken.fetch_add(count as u64, Ordering::Relaxed);
                Some(Ok(piece))
            }
            Err(error) => Some(Err(error.into())),
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_or_a_scheme_gives_up_https() {
        for (name, is_plain) in [
            ("localhost:5000/a", true),
            ("docker://127.0.0.1:5000/a:1", true),
            ("http://images.test/a", true),
            ("https://localhost/a", false),
            ("localhost.images.test/a", false),
            ("127.0.0.1.images.test/a", false),
            ("debian:12", false),
        ] {
            assert_eq!(Address::parse(name).unwrap().is_plain_http, is_plain, "{name}");
        }
    }

    #[test]
    fn a_login_in_a_name_is_refused_and_not_repeated() {
        let message = Address::parse("me:s3cret@images.test/a").unwrap_err().to_string();
        assert!(message.contains("***@images.test/a") && !message.contains("s3cret"), "{message}");
    }
}
