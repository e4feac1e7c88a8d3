//! A channel, an index or a download did not give what was asked for.

use http::StatusCode;
use miette::Diagnostic;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SourceError {
    /// The user's settings forbid it, so it was not contacted.
    #[error("{problem}")]
    #[diagnostic(code("source-disallowed"), help("{hint}"))]
    Disallowed { problem: String, hint: &'static str },

    #[error("{problem}")]
    #[diagnostic(code("source-missing"), help("{hint}"))]
    Missing { problem: String, hint: &'static str },

    /// Object stores also say this of a file that they lack.
    #[error("{what} answered {}", StatusCode::FORBIDDEN)]
    #[diagnostic(code("source-missing"), help("check the name, your mirror settings and your access"))]
    Forbidden { what: String },

    #[error("cannot connect to {what}: {reason}")]
    #[diagnostic(code("source-unreachable"), help("check the network, proxy and mirror settings"))]
    Unreachable { what: String, reason: String },

    #[error("{what} answered {}", StatusCode::UNAUTHORIZED)]
    #[diagnostic(code("unauthorized"), help("check the credentials in its address, or put them in ~/.netrc"))]
    Unauthorized { what: String },

    #[error("the registry refuses {what} {}", if *has_login { "with the stored login" } else { "without a login" })]
    #[diagnostic(
        code("unauthorized"),
        help("check the name, and run `docker login {registry}` or `podman login {registry}`")
    )]
    RegistryLogin { what: String, registry: String, has_login: bool },

    #[error("the registry refuses {what} with {status}: {reason}")]
    #[diagnostic(code("registry-refused"), help("check the name, and the registry's quota and rules"))]
    RegistryRefused { what: String, status: StatusCode, reason: String },

    #[error("the upload keeps failing: {0}")]
    #[diagnostic(code("upload-failed"), help("run the command again: the layers that arrived are not sent twice"))]
    UploadFailed(String),

    #[error("{what} answered {status}")]
    #[diagnostic(code("server-error"), help("the server is having trouble; try again later"))]
    Server { what: String, status: StatusCode },

    #[error("{what} has a certificate that cannot be trusted: {reason}")]
    #[diagnostic(
        code("bad-certificate"),
        help("if your network has its own authority, name its bundle in SSL_CERT_FILE or conda's ssl_verify")
    )]
    BadCertificate { what: String, reason: String },

    #[error("{what}: {reason}")]
    #[diagnostic(code("download-failed"), help("try again; -vv shows each request"))]
    Failed { what: String, reason: String },

    #[error("{0} is not in the cache")]
    #[diagnostic(code("offline"), help("run the command again without --offline"))]
    Offline(String),

    #[error("a pack is made of the original archives, which the cache does not keep")]
    #[diagnostic(code("offline"), help("run the command again without --offline"))]
    OfflinePack,

    #[error("the download of {url} keeps being interrupted: {reason}")]
    #[diagnostic(code("truncated-download"), help("run the command again: it continues where it stopped"))]
    Truncated { url: String, reason: String },

    #[error("the server of {url} ignores range requests")]
    #[diagnostic(code("ranges-ignored"), help("try again, or use another mirror"))]
    RangesIgnored { url: String },

    /// The server answered in a way that pieces cannot be put together from.
    #[error("{url} cannot be downloaded: {how}")]
    #[diagnostic(code("bad-answer"), help("try again, or use another mirror"))]
    Inconsistent { url: String, how: &'static str },

    #[error("{what} has the hash {found}, and {expected} was expected")]
    #[diagnostic(code("hash-mismatch"), help("{hint}"))]
    HashMismatch { what: String, found: String, expected: String, hint: String },

    #[error("{0} has none of the hashes that its requirement lists")]
    #[diagnostic(code("hash-mismatch"), help("add this file's hash to the requirement, if you trust it"))]
    HashNotListed(String),

    #[error("{0} has no hash, so it cannot be checked")]
    #[diagnostic(code("hash-missing"), help("use a source that publishes hashes"))]
    HashMissing(String),
}

impl SourceError {
    pub fn from_status(what: &str, status: StatusCode) -> Self {
        match status {
            StatusCode::FORBIDDEN => Self::Forbidden { what: what.into() },
            StatusCode::NOT_FOUND | StatusCode::GONE => Self::Missing {
                problem: format!("{what} answered {status}"),
                hint: "check the name, your mirror settings and your access",
            },
            StatusCode::UNAUTHORIZED => Self::Unauthorized { what: what.into() },
            _ => Self::Server { what: what.into(), status },
        }
    }
}
