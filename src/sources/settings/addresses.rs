//! Which sources may be contacted, and the mirror that stands in for each.
//!
//! A *canonical* URL is what a lock records: the same for everyone, with no credentials.
//! An *effective* URL is where this machine really goes.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use url::Url;

use crate::{
    model::{
        channel,
        error::{Error, Result},
        errors::source::SourceError,
    },
    sources::settings::{
        condarc::CondaSettings, credentials::Credentials, default_addresses, hosts, pip_settings::PipSettings,
    },
    util::{error::InputError, redact, variables::Variables},
};

#[derive(Debug, Clone, Default, PartialEq)]
enum WheelIndex {
    #[default]
    Official,
    Mirror(Url),
    Off,
}

#[derive(Debug, Clone, Default)]
pub struct Sources {
    pub conda: CondaSettings,
    pub pip: PipSettings,
    torch_index: WheelIndex,
    prebuilt_index: WheelIndex,
    pypi_mirror: Option<Url>,
    /// `SSL_CERT_FILE`: the only authorities to trust.
    pub certificates: Option<PathBuf>,
    /// From the variables of the HTTP library that conda and pip both use.
    pub requests_bundle: Option<PathBuf>,
    /// `CUENV_EXTRA_HOSTS`, if it is set.
    extra_hosts: Option<Vec<String>>,
    pub credentials: Credentials,
    /// The indexes and the places of `--find-links` that the project and pip's settings name.
    pub pages: Vec<String>,
}

impl WheelIndex {
    fn from_variable(variables: &Variables, name: &str) -> Result<Option<Self>> {
        let Some(value) = variables.text(name) else { return Ok(None) };
        Ok(Some(match value.to_lowercase().as_str() {
            "off" => Self::Off,
            "on" => Self::Official,
            _ => Self::Mirror(location(name, value)?),
        }))
    }

    /// The mirror, if one is set; an error with this problem and hint if the index is turned off.
    fn mirror(&self, problem: &str, hint: &'static str) -> Result<Option<&Url>> {
        match self {
            Self::Official => Ok(None),
            Self::Mirror(url) => Ok(Some(url)),
            Self::Off => Err(SourceError::Disallowed { problem: problem.into(), hint }.into()),
        }
    }
}

impl Sources {
    pub fn load(variables: &Variables) -> Result<Self> {
        let torch_index = WheelIndex::from_variable(variables, "CUENV_TORCH_INDEX")?.unwrap_or_default();
        // Whoever may not or cannot use PyTorch's own site is unlikely to want its neighbours' contacted.
        let neighbours = if torch_index == WheelIndex::Official { WheelIndex::Official } else { WheelIndex::Off };
        let prebuilt_index = WheelIndex::from_variable(variables, "CUENV_PREBUILT_INDEX")?.unwrap_or(neighbours);
        let pip = PipSettings::load(variables)?;
        let index_url = pip.index_url.as_deref().map(|url| location("pip's index-url", url)).transpose()?;
        let mut credentials = Credentials::default();
        let mirrors = ["CUENV_TORCH_INDEX", "CUENV_PREBUILT_INDEX"].into_iter().filter_map(|name| variables.text(name));
        for url in pip.index_url.iter().chain(&pip.extra_index_urls).map(String::as_str).chain(mirrors) {
            credentials.learn(url, variables);
        }
        Ok(Self {
            conda: CondaSettings::load(variables)?,
            pages: pip.extra_index_urls.clone(),
            pip,
            torch_index,
            prebuilt_index,
            pypi_mirror: index_url.filter(|url| url != default_addresses::pypi()),
            certificates: variables.path("SSL_CERT_FILE"),
            requests_bundle: variables.path("REQUESTS_CA_BUNDLE").or(variables.path("CURL_CA_BUNDLE")),
            extra_hosts: variables.get("CUENV_EXTRA_HOSTS").map(|list| hosts::listed_in(&list.to_string_lossy())),
            credentials,
        })
    }

    pub fn torch_mirror(&self) -> Result<Option<&Url>> {
        self.torch_index.mirror(
            "the PyTorch wheel index is turned off by CUENV_TORCH_INDEX=off",
            "unset CUENV_TORCH_INDEX, or point it at a mirror",
        )
    }

    /// The mirror of the sites of extensions' makers.
    pub fn prebuilt_mirror(&self) -> Result<Option<&Url>> {
        self.prebuilt_index.mirror(
            "the sites of prebuilt extensions are turned off",
            "set CUENV_PREBUILT_INDEX to `on`, or to a mirror",
        )
    }

    pub fn has_pypi_mirror(&self) -> bool {
        self.pypi_mirror.is_some()
    }

    pub fn pypi(&self) -> &Url {
        self.pypi_mirror.as_ref().unwrap_or_else(|| default_addresses::pypi())
    }

    /// Whether a project's files may send cuenv to the host of this address. A local path has none.
    pub fn allows_host(&self, address: &str) -> bool {
        let (Some(extra), Some(host)) = (&self.extra_hosts, hosts::of(address)) else { return true };
        let is_configured = self.configured_addresses().iter().any(|known| hosts::of(known).as_ref() == Some(&host));
        host != hosts::UNREADABLE && (extra.contains(&host) || is_configured)
    }

    /// `what` is the requirement, channel or index that has this address.
    pub fn require_host(&self, address: &str, what: impl fmt::Display) -> Result<()> {
        if self.allows_host(address) {
            return Ok(());
        }
        let host = hosts::of(address).unwrap_or_default();
        Err(SourceError::Disallowed {
            problem: format!("{what} is on {host}, which CUENV_EXTRA_HOSTS does not list"),
            hint: "add the host to CUENV_EXTRA_HOSTS, or take it from a channel or an index that is configured",
        }
        .into())
    }

    fn configured_addresses(&self) -> Vec<&str> {
        let conda = &self.conda;
        let channels = conda.custom_channels.values().chain(&conda.default_channels).chain(&conda.allowlist);
        let mut addresses: Vec<_> =
            channels.chain(&conda.channel_alias).chain(&self.pip.extra_index_urls).map(String::as_str).collect();
        addresses.extend([channel::default_host().as_str(), self.pypi().as_str()]);
        let mirrors = [self.torch_mirror(), self.prebuilt_mirror()];
        addresses.extend(mirrors.into_iter().flatten().flatten().map(Url::as_str));
        addresses
    }

    /// The proxy for `http` and for `https`, where conda or pip names one.
    pub fn proxies(&self) -> impl Iterator<Item = (&'static str, &String)> {
        ["http", "https"]
            .into_iter()
            .filter_map(|scheme| Some((scheme, self.conda.proxies.get(scheme).or(self.pip.proxy.as_ref())?)))
    }

    /// The canonical URL of a channel given by name or by URL.
    pub fn canonical_channel(&self, channel: &str) -> Result<Url> {
        if !is_location(channel) {
            // `defaults` is conda's name for Anaconda's `main` channel.
            return on_default_host("the channel", if channel == "defaults" { "main" } else { channel });
        }
        let url = redact::url(&location("the channel", channel)?);
        let unmirrored =
            |mirror: &Mirror| channel::rebase(&url, redact::url(&mirror.effective).as_str(), mirror.canonical.as_str());
        Ok(self.credentials.remove_from(&self.mirrors()?.iter().find_map(unmirrored).unwrap_or(url.clone())))
    }

    /// Whether the settings let this channel be contacted.
    pub fn allows_channel(&self, channel: &str) -> bool {
        self.canonical_channel(channel).and_then(|url| self.effective_conda_url(&url)).is_ok()
    }

    /// Where to fetch a canonical channel or package URL from, if that is allowed.
    pub fn effective_conda_url(&self, canonical: &Url) -> Result<Url> {
        let refuse = |why: &str| {
            let problem = format!("the {} channel {why}", channel::label(canonical));
            Err(SourceError::Disallowed { problem, hint: "allow it in .condarc or CONDA_ALLOWLIST_CHANNELS" }.into())
        };
        if self.is_among(canonical, &self.conda.denylist)? {
            return refuse("is in conda's denylist_channels");
        }
        if !self.conda.allowlist.is_empty() && !self.is_among(canonical, &self.conda.allowlist)? {
            return refuse("is not in conda's allowlist_channels");
        }
        self.require_host(canonical.as_str(), format!("the {} channel", channel::label(canonical)))?;
        let mirrored =
            |mirror: &Mirror| channel::rebase(canonical, mirror.canonical.as_str(), mirror.effective.as_str());
        Ok(self.credentials.add_to(&self.mirrors()?.iter().find_map(mirrored).unwrap_or_else(|| canonical.clone())))
    }

    fn is_among(&self, canonical: &Url, channels: &[String]) -> Result<bool> {
        let urls = channels.iter().map(|channel| self.canonical_channel(channel)).collect::<Result<Vec<_>>>()?;
        Ok(urls.iter().any(|url| canonical.as_str().starts_with(url.as_str())))
    }

    /// The most specific first.
    fn mirrors(&self) -> Result<Vec<Mirror>> {
        let mut mirrors = Vec::new();
        for (name, base) in self.conda.custom_channels.iter().rev() {
            let effective = location("custom_channels", &format!("{}/{name}", base.trim_end_matches('/')))?;
            mirrors.push(Mirror { canonical: on_default_host("custom_channels", name)?, effective });
        }
        if let Some(main) = self.conda.default_channels.iter().find(|channel| is_location(channel)) {
            mirrors.push(Mirror {
                canonical: self.canonical_channel("defaults")?,
                effective: location("default_channels", main)?,
            });
        }
        if let Some(alias) = &self.conda.channel_alias {
            mirrors.push(Mirror {
                canonical: channel::default_host().clone(),
                effective: location("channel_alias", alias)?,
            });
        }
        Ok(mirrors)
    }
}

struct Mirror {
    canonical: Url,
    effective: Url,
}

fn on_default_host(setting: &str, name: &str) -> Result<Url> {
    channel::default_host().join(name).map(channel::as_folder).map_err(|error| invalid(setting, name, error))
}

fn is_location(text: &str) -> bool {
    text.contains("://") || Path::new(text).has_root()
}

fn location(setting: &str, text: &str) -> Result<Url> {
    let url = if Path::new(text).has_root() {
        Url::from_file_path(text).map_err(|()| url::ParseError::EmptyHost)
    } else {
        Url::parse(text)
    };
    match url.map_err(|error| invalid(setting, text, error))? {
        url if matches!(url.scheme(), "http" | "https" | "file") => Ok(channel::as_folder(url)),
        _ => Err(invalid(setting, text, "unknown scheme")),
    }
}

fn invalid(setting: &str, text: &str, reason: impl fmt::Display) -> Error {
    InputError::invalid_setting(
        format!("{setting} `{text}` is not a URL: {reason}"),
        "write an http, https or file URL, or an absolute path",
    )
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(conda: CondaSettings) -> Sources {
        Sources { conda, ..Sources::default() }
    }

    #[test]
    fn mirrors_change_the_download_and_not_the_canonical_url() {
        let mirrored = sources(CondaSettings {
            channel_alias: Some("http://me:pw@mirror.test/conda".into()),
            custom_channels: [("pytorch".into(), "http://lab.test/".into())].into(),
            ..Default::default()
        });
        let effective =
            |name| mirrored.effective_conda_url(&mirrored.canonical_channel(name).unwrap()).unwrap().to_string();
        assert_eq!(effective("conda-forge"), "http://me:pw@mirror.test/conda/conda-forge/");
        assert_eq!(effective("pytorch"), "http://lab.test/pytorch/");
        let plain = Sources::default().canonical_channel("pytorch").unwrap();
        assert_eq!(mirrored.canonical_channel("http://lab.test/pytorch").unwrap(), plain);
    }

    #[test]
    fn the_allowlist_matches_whole_names() {
        let sources = sources(CondaSettings { allowlist: vec!["pytorch".into()], ..Default::default() });
        assert_eq!(
            ["pytorch", "pytorch-nightly", "nvidia"].map(|name| sources.allows_channel(name)),
            [true, false, false]
        );
    }
}
