//! Keeps credentials out of locks, logs and reports.

use std::sync::{Mutex, PoisonError};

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

/// Text in which each URL has lost its credentials, and still works without them.
pub fn urls_in(text: &str) -> String {
    let clean = |found: &regex::Captures| match Url::parse(&found[0]) {
        Ok(parsed) if url(&parsed) != parsed => url(&parsed).to_string(),
        _ => found[0].to_string(),
    };
    regex!(r"https?://[^\s']+").replace_all(text, clean).into_owned()
}

// Every message must lose them, whichever module wrote it.
static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Has `text` mask this value from now on.
pub fn remember(secret: &str) {
    let mut known = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    if !known.iter().any(|one| one == secret) {
        known.push(secret.into());
    }
}

/// Free text without any secret that is known, or that looks like one.
pub fn text(text: &str) -> String {
    let mut text = text.to_string();
    for secret in SECRETS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        text = text.replace(secret, "***");
    }
    without_printed_variables(&by_shape(&text))
}

/// A build may print its whole environment.
fn without_printed_variables(text: &str) -> String {
    if !text.contains('=') {
        return text.into();
    }
    let text = regex!(r"(?i-u)(_proxy=(?:[a-z0-9]+://)?)[!-~]+@").replace_all(text, "$1***@");
    regex!(r"(?-u)((?:TOKEN|SECRET|PASSWORD|PASSWD|_KEY)=)[!-<>-~][!-~]*").replace_all(&text, "$1***").into_owned()
}

/// Every string in a JSON value, keys too, goes through `text`.
pub fn json(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(string) => *string = text(string),
        serde_json::Value::Array(items) => items.iter_mut().for_each(json),
        serde_json::Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                json(&mut field);
                fields.insert(text(&key), field);
            }
        }
        _ => {}
    }
}

/// Masks the secret parts of URLs, and well-known token shapes. The result depends on `text` alone.
pub fn by_shape(text: &str) -> String {
    if !["://", "=", "hf_", "gh", "glpat-", "pypi-"].iter().any(|sign| text.contains(sign)) {
        return text.into();
    }
    let text = regex!(r"(https?://)[^/\s]+@").replace_all(text, "$1***@");
    let text = regex!(r"(://[^\s]*/t/)[^/\s]{8,}/").replace_all(&text, "$1***/");
    let parameter = regex!(concat!(
        r"(?i-u)((?:[?&][a-z_-]*|\b[a-z]+_)(?:token|secret|password|passwd|key|signature|credential)=",
        r"|[?&](?:sig|auth|jwt)=)",
        r"([!-%(-<>-~][!-%(-~]*)"
    ));
    let text = parameter.replace_all(&text, "$1***");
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
        assert_eq!(text("https://example.org/a.whl?sv=1&sig=a/b"), "https://example.org/a.whl?sv=1&sig=***");
    }

    #[test]
    fn a_printed_environment_loses_its_secrets() {
        assert_eq!(
            text("AWS_SECRET_ACCESS_KEY=a/b PASSWORD=c https_proxy=me:d@host ALL_PROXY=socks5://me:e@host CC=gcc"),
            "AWS_SECRET_ACCESS_KEY=*** PASSWORD=*** https_proxy=***@host ALL_PROXY=socks5://***@host CC=gcc"
        );
    }
}
