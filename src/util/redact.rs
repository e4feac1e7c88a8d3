//! Keeps credentials out of locks, logs and reports.

use std::sync::{Mutex, PoisonError};

use url::Url;

use crate::regex;

/// The parameters that say which file is meant. Any other may be a secret, whatever its name.
const SAFE_PARAMETERS: [&str; 16] = [
    "dl",
    "download",
    "egg",
    "file",
    "filename",
    "format",
    "inline",
    "job",
    "md5",
    "raw",
    "ref",
    "rev",
    "sha256",
    "subdirectory",
    "v",
    "version",
];

fn is_safe(parameter: &str) -> bool {
    SAFE_PARAMETERS.contains(&parameter.split('=').next().unwrap_or_default())
}

/// The URL without a user and a password, and with only the parameters that are known to be safe.
pub fn without_login(url: &Url) -> Url {
    let mut clean = url.clone();
    // `git@` in an ssh URL names the service, not a person.
    if !url.scheme().contains("ssh") {
        let _ = clean.set_username("");
    }
    let _ = clean.set_password(None);
    let kept: Vec<_> = url.query().unwrap_or_default().split('&').filter(|parameter| is_safe(parameter)).collect();
    clean.set_query(Some(kept.join("&").as_str()).filter(|query| !query.is_empty()));
    clean
}

/// The part of a web address's path that is a conda token: `/t/TOKEN/`.
pub fn token_in(url: &Url) -> Option<&str> {
    let found = regex!(r"/t/([^/]{8,})/").captures(url.path())?;
    // Indexes sort projects into folders by their first letter.
    let is_project = url.path().rsplit('/').next()?.starts_with(&found[1]);
    (url.scheme().contains("http") && !is_project).then_some(found.get(0)?.as_str())
}

/// Also without what looks like a token. This is for showing, since a folder can look like one.
pub fn url(url: &Url) -> Url {
    let mut clean = without_login(url);
    if let Some(token) = token_in(url) {
        clean.set_path(&url.path().replacen(token, "/", 1));
    }
    clean
}

/// Whether `text` spells out a credential.
pub fn has_secret(text: &str) -> bool {
    by_shape(text) != text
}

/// Text in which each URL has lost its credentials, and still works without them.
pub fn urls_in(text: &str) -> String {
    let clean = |found: &regex::Captures| match Url::parse(&found[0]) {
        Ok(parsed) if url(&parsed) != parsed => url(&parsed).to_string(),
        _ => found[0].to_string(),
    };
    regex!(r"(?i-u:https?|ssh|ftp)://[^\s']+").replace_all(text, clean).into_owned()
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
    without_printed_variables(&by_shape(&without_known(text)))
}

/// Masks what `remember` was told.
pub fn without_known(text: &str) -> String {
    let mut text = text.to_string();
    for secret in SECRETS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        text = text.replace(secret, "***");
    }
    text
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
    let text = regex!(r"(?i-u:[a-z+]+)://\S+").replace_all(text, |found: &regex::Captures| masked_url(&found[0]));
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

/// It goes by the text, since a URL that cannot be parsed is the very one that a message repeats.
fn masked_url(url: &str) -> String {
    if url.starts_with("file:") {
        return url.into();
    }
    // A password may hold a slash, where a port is all digits.
    let url = regex!(r"://[^/@\[]*:[0-9]*[A-Za-z!$%&*+=^_~.#?-][^@]*@").replace_all(url, "://***@");
    let url = regex!(r"((?i-u:https?)://)[^/]+@|(://)[^/@:]*:[^/]*@").replace_all(&url, "$1$2***@");
    let url = regex!(r"(/t/)[^/]{8,}/").replace_all(&url, "$1***/");
    let mask = |found: &regex::Captures| match found[2].split_once('=') {
        _ if is_safe(&found[2]) => found[0].to_string(),
        Some((name, _)) => format!("{}{name}=***", &found[1]),
        None => format!("{}***", &found[1]),
    };
    regex!(r#"([?&])([^&#`"']*[^&#`"'),.:;])"#).replace_all(&url, mask).into_owned()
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
            text("GET https://me:p@w@example.org/t/ab-12345678/lab?token=s3cret&v=1 hf_abcdefghijklmnopqrstu"),
            "GET https://***@example.org/t/***/lab?token=***&v=1 ***"
        );
        assert_eq!(text("tokenizers==0.13 tiktoken==1"), "tokenizers==0.13 tiktoken==1");
        assert_eq!(text("https://example.org/a.whl?sv=1&sig=a/b"), "https://example.org/a.whl?sv=***&sig=***");
    }

    #[test]
    fn a_secret_is_masked_wherever_a_url_has_it() {
        for url in [
            "HTTPS://me:S3CRET@h.test/a",
            "git+ssh://me:S3CRET@h.test/a.git",
            "https://S3CRET@h.test/a",
            "https://me:a/S3CRET#b@h.test/a",
            "https://h.test/a.whl?code=S3CRET#egg=a",
            "(https://h.test/a.whl?v=1&S3CRET)",
        ] {
            assert!(!by_shape(url).contains("S3CRET"), "{}", by_shape(url));
            assert_eq!(by_shape(&by_shape(url)), by_shape(url));
        }
    }

    #[test]
    fn what_is_no_secret_stays() {
        for plain in ["git+ssh://git@h.test:22/a.git@v1#egg=a&subdirectory=b", "file:///users/t/thompson/a?b"] {
            assert!(!has_secret(plain), "{}", by_shape(plain));
        }
        let sorted = Url::parse("https://h.test/py3/t/tinytool/tinytool-1.0.tar.gz?v=2").unwrap();
        assert_eq!(url(&sorted), sorted);
    }

    #[test]
    fn a_printed_environment_loses_its_secrets() {
        assert_eq!(
            text("AWS_SECRET_ACCESS_KEY=a/b PASSWORD=c https_proxy=me:d@host ALL_PROXY=socks5://me:e@host CC=gcc"),
            "AWS_SECRET_ACCESS_KEY=*** PASSWORD=*** https_proxy=***@host ALL_PROXY=socks5://***@host CC=gcc"
        );
    }
}
