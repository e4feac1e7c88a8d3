//! Keeps credentials out of locks, logs and reports.

use url::Url;

use crate::regex;

/// The URL without a user, a password, a conda token or a signed query.
pub fn url(url: &Url) -> Url {
    let mut clean = url.clone();
    // `git@` in an ssh URL names the service, not a person.
    if !url.scheme().contains("ssh") {
        let _ = clean.set_username("");
    }
    let _ = clean.set_password(None);
    clean.set_query(None);
    clean.set_path(&regex!(r"/t/[^/]{8,}/").replace(url.path(), "/"));
    clean
}

/// Free text with the secret parts of its URLs, and well-known token shapes, masked.
pub fn text(text: &str) -> String {
    if !["://", "=", "hf_", "gh", "glpat-", "pypi-"].iter().any(|sign| text.contains(sign)) {
        return text.into();
    }
    let text = regex!(r"(https?://)[^/\s]+@").replace_all(text, "$1***@");
    let text = regex!(r"(://[^\s]*/t/)[^/\s]{8,}/").replace_all(&text, "$1***/");
    let text = regex!(r"(?i-u)((?:[?&][a-z_-]*|\b[a-z]+_)(?:token|secret|password|passwd|key|signature|credential)=)([!-%(-<>-~][!-%(-~]*)").replace_all(&text, "$1***");
    regex!(r"(?-u)\b(?:hf_|gh[pousr]_|github_pat_|glpat-|pypi-Ag)[A-Za-z0-9_-]{16,}")
        .replace_all(&text, "***")
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lose_every_kind_of_credential() {
        let secret = Url::parse("https://me:pw@example.org/t/ab-12345678/lab/x.conda?sig=1").unwrap();
        assert_eq!(url(&secret).as_str(), "https://example.org/lab/x.conda");
    }

    #[test]
    fn text_loses_credentials_and_keeps_requirements() {
        assert_eq!(
            text("GET https://me:p@w@example.org/t/ab-12345678/lab?token=s3cret&x=1 hf_abcdefghijklmnopqrstu"),
            "GET https://***@example.org/t/***/lab?token=***&x=1 ***"
        );
        assert_eq!(text("tokenizers==0.13 tiktoken==1"), "tokenizers==0.13 tiktoken==1");
    }
}
