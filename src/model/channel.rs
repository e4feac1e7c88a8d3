//! The addresses of conda channels.

use std::sync::LazyLock;

use rattler_conda_types::ChannelConfig;
use url::{Position, Url};

pub const CONDA_FORGE: &str = "conda-forge";

/// Where a channel that is given by its name alone lives.
pub fn default_host() -> &'static Url {
    static HOST: LazyLock<Url> =
        LazyLock::new(|| as_folder(ChannelConfig::default_with_root_dir("/".into()).channel_alias));
    &HOST
}

/// A channel's short name where it has one, from its canonical URL or that of a package in it.
pub fn label(url: &Url) -> String {
    let text = url.as_str();
    let channel =
        if text.ends_with('/') { text.trim_end_matches('/') } else { text.rsplitn(3, '/').last().unwrap_or(text) };
    channel.strip_prefix(default_host().as_str()).unwrap_or(channel).into()
}

/// The URL with a final slash, so that `join` adds to it.
pub fn as_folder(mut url: Url) -> Url {
    if !url.path().ends_with('/') {
        url.set_path(&format!("{}/", url.path()));
    }
    url
}

/// The URL with `to` in place of its start, if that is `from`.
pub fn rebase(url: &Url, from: &str, to: &str) -> Option<Url> {
    format!("{to}{}", url.as_str().strip_prefix(from)?).parse().ok()
}

/// The same between two folders. A URL with no query takes that of `to`, which may be a credential.
pub fn rebase_with_query(url: &Url, from: &Url, to: &Url) -> Option<Url> {
    let folder = |url: &Url| as_folder(url.clone())[..Position::AfterPath].to_string();
    let mut moved = rebase(url, &folder(from), &folder(to))?;
    moved.set_query(url.query().or(to.query()));
    Some(moved)
}
