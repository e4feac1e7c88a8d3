//! The HTTP clients, and rattler's gateway to the channels' indexes.

use std::{
    path::PathBuf,
    sync::{Mutex, OnceLock, PoisonError},
    time::Duration,
};

use rattler_networking::{AuthenticationMiddleware, OfflineMiddleware};
use rattler_repodata_gateway::{ChannelConfig, Gateway, SourceConfig, fetch::CacheAction};
use reqwest::{Certificate, Identity, Method};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, RequestBuilder};
use tempfile::TempDir;
use tokio::sync::Semaphore;
use url::Url;

use crate::{
    model::{error::Result, errors::source::SourceError},
    sources::{
        net::middleware::{ChannelLogins, ForbiddenMeansAbsent, LogRequests, Retry},
        settings::{
            addresses::Sources,
            certificates,
            condarc::Verification,
            folders::{CachePart, Folders},
        },
        tasks,
    },
    util::{
        error::{InputError, describe},
        file_lock, os, redact, temporary,
        variables::Variables,
    },
};

/// Short, because a source that cannot be reached is skipped within seconds.
pub const CONNECT_LIMIT: Duration = Duration::from_secs(6);
const STALL_SECONDS: u64 = 90;
pub const USER_AGENT: &str = concat!("cuenv/", env!("CARGO_PKG_VERSION"));
/// Downloads at once, over all files: enough to fill a link, and fewer than pixi's or uv's 50.
const CONNECTIONS: usize = 16;
/// Files that are fetched in pieces at once. Few, so that the first ones can be unpacked while the rest arrive.
const LARGE_FILES: usize = 3;

/// Each client is made on first use, since it has to read the system's certificates.
pub struct Network {
    sources: Sources,
    is_offline: bool,
    repodata: PathBuf,
    /// In place of that folder, where it has no locks or another process holds its files open.
    private_repodata: OnceLock<TempDir>,
    stall_limit: Duration,
    gateway: Mutex<Option<Gateway>>,
    pub channel_logins: ChannelLogins,
    client: OnceLock<ClientWithMiddleware>,
    /// For the hosts in pip's `trusted-host`, whose certificates are not checked.
    trusting_client: OnceLock<ClientWithMiddleware>,
    pub(super) answering_indexes: OnceLock<Vec<String>>,
    pub(super) connections: Semaphore,
    pub(super) large_files: Semaphore,
}

impl Network {
    pub fn new(sources: &Sources, folders: &Folders, variables: &Variables, is_offline: bool) -> Result<Self> {
        let has_locks = file_lock::are_supported(&folders.cache);
        Ok(Self {
            sources: sources.clone(),
            is_offline,
            repodata: folders.claim(CachePart::ChannelIndexes),
            private_repodata: if has_locks { OnceLock::new() } else { temporary::folder()?.into() },
            stall_limit: stall_limit(variables)?,
            gateway: Mutex::default(),
            channel_logins: ChannelLogins::default(),
            client: OnceLock::new(),
            trusting_client: OnceLock::new(),
            answering_indexes: OnceLock::new(),
            connections: Semaphore::new(CONNECTIONS),
            large_files: Semaphore::new(LARGE_FILES),
        })
    }

    pub fn gateway(&self) -> Result<Gateway> {
        let mut kept = self.gateway.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gateway) = &*kept {
            return Ok(gateway.clone());
        }
        let cache_action = if self.is_offline { CacheAction::ForceCacheOnly } else { CacheAction::CacheOrFetch };
        let client =
            ClientBuilder::new(self.builder()?.build().map_err(invalid_setting)?).with(self.channel_logins.clone());
        let client = self.with_middleware(client).with(ForbiddenMeansAbsent).build();
        let builder = Gateway::builder()
            .with_client(client)
            .with_cache_dir(self.private_repodata.get().map_or(self.repodata.as_path(), |folder| folder.path()))
            .with_channel_config(ChannelConfig {
                default: SourceConfig { cache_action, ..Default::default() },
                ..Default::default()
            })
            .with_max_concurrent_requests(32);
        Ok(kept.insert(builder.finish()).clone())
    }

    /// Windows cannot replace an index that another command has mapped. False if this was done already.
    pub fn keep_indexes_in(&self, folder: TempDir) -> bool {
        self.forget_indexes();
        self.private_repodata.set(folder).is_ok()
    }

    /// Frees the channels' indexes, which take more memory than anything else does.
    pub fn forget_indexes(&self) {
        *self.gateway.lock().unwrap_or_else(PoisonError::into_inner) = None;
        os::return_free_memory();
    }

    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        if self.is_offline {
            return Err(SourceError::Offline(redact::url(url).into()).into());
        }
        // HTTP/2 would put all of a file's pieces on one connection.
        let builder = || self.builder().map(reqwest::ClientBuilder::http1_only);
        let is_trusted = self.sources.pip.trusted_hosts.iter().any(|host| host.split(':').next() == url.host_str());
        let client = if is_trusted {
            tasks::get_or_make(&self.trusting_client, || self.finish(builder()?.danger_accept_invalid_certs(true)))?
        } else {
            tasks::get_or_make(&self.client, || self.finish(builder()?))?
        };
        Ok(client.request(method, url.clone()))
    }

    /// With the user's certificates and proxies.
    fn builder(&self) -> Result<reqwest::ClientBuilder> {
        let sources = &self.sources;
        let mut builder = reqwest::Client::builder()
            // A channel's token is in its path, which this header would carry to wherever a redirect leads.
            .referer(false)
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_LIMIT)
            .read_timeout(self.stall_limit)
            .danger_accept_invalid_certs(sources.conda.verification == Verification::Off);
        // Linux's own store is found through this variable; Windows's and macOS's are not.
        if !cfg!(target_os = "linux")
            && let Some(bundle) = sources.certificates.as_ref().filter(|path| path.is_file())
        {
            builder = builder.tls_certs_only(parse_certificates(&fs_err::read(bundle)?)?);
        }
        builder = builder.tls_certs_merge(parse_certificates(&certificates::further_authorities(sources)?)?);
        if let Some(pem) = certificates::of_client(sources)? {
            builder = builder.identity(Identity::from_pem(&pem).map_err(invalid_setting)?);
        }
        for (scheme, address) in sources.proxies() {
            let proxy = if scheme == "http" { reqwest::Proxy::http(address) } else { reqwest::Proxy::https(address) };
            builder = builder.proxy(proxy.map_err(invalid_setting)?.no_proxy(reqwest::NoProxy::from_env()));
        }
        Ok(builder)
    }

    fn finish(&self, builder: reqwest::ClientBuilder) -> Result<ClientWithMiddleware> {
        Ok(self.with_middleware(ClientBuilder::new(builder.build().map_err(invalid_setting)?)).build())
    }

    fn with_middleware(&self, mut builder: ClientBuilder) -> ClientBuilder {
        if self.is_offline {
            builder = builder.with(OfflineMiddleware);
        }
        builder = builder.with(Retry).with(LogRequests);
        if let Ok(authentication) = AuthenticationMiddleware::from_env_and_defaults() {
            builder = builder.with(authentication);
        }
        builder
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // Freeing an index record by record only delays the exit. Windows must unmap it, to delete a private one.
        if cfg!(unix) {
            std::mem::forget(std::mem::take(&mut self.gateway));
        }
    }
}

/// How long a transfer may stand still.
pub fn stall_limit(variables: &Variables) -> Result<Duration> {
    Ok(variables.seconds("CUENV_STALL_TIMEOUT", STALL_SECONDS)?)
}

fn parse_certificates(pem: &[u8]) -> Result<Vec<Certificate>> {
    Ok(Certificate::from_pem_bundle(pem).map_err(invalid_setting)?)
}

fn invalid_setting(error: reqwest::Error) -> InputError {
    InputError::invalid_setting(describe(&error), "check the proxy and certificate settings of conda and pip")
}
