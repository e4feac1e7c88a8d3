//! The credentials in the user's URLs: taken out for a lock, and put back for a request.

use url::{Position, Url};

use crate::{
    model::channel,
    regex,
    util::{digest, redact, variables::Variables},
};

/// In a lock, in place of parameters that an index gave and that may be secret. The index is asked for them again.
pub const SIGNED: &str = "signed";

#[derive(Debug, Clone, Default)]
pub struct Credentials {
    /// URLs as the user wrote them.
    private_urls: Vec<Url>,
    /// The secrets in the paths of those URLs: each as a lock spells it, with its value here.
    placeholders: Vec<(String, String)>,
}

/// The name and value of each variable in `text` that may hold a token.
pub fn secret_variables<'a>(text: &'a str, variables: &'a Variables) -> Vec<(&'a str, &'a str)> {
    let names = regex!(r"\$\{?([A-Za-z0-9_]+)").captures_iter(text).filter_map(|found| found.get(1));
    let values = names.filter_map(|name| Some((name.as_str(), variables.text(name.as_str())?)));
    // A short value would match by chance, and one with a slash is a path or a whole URL.
    values.filter(|(_, value)| value.len() >= 8 && !value.contains('/')).collect()
}

/// With the escapes that a URL gives it.
fn as_in_a_path(value: &str) -> String {
    let mut url = channel::default_host().clone();
    url.set_path(value);
    url.path()[1..].into()
}

impl Credentials {
    /// Remembers the credentials of any URL in `text`.
    pub fn learn(&mut self, text: &str, variables: &Variables) {
        if !text.contains("://") && !text.contains('$') {
            return;
        }
        for (name, value) in secret_variables(text, variables) {
            let in_path = as_in_a_path(value);
            redact::remember(value);
            redact::remember(&in_path);
            self.placeholders.push((format!("$%7B{name}%7D"), in_path));
        }
        let expanded = variables.expand(text);
        let urls = regex!(r"(?i-u:https?|ssh)://\S+").find_iter(&expanded);
        for mut url in urls.filter_map(|found| Url::parse(found.as_str()).ok()).filter(|url| redact::url(url) != *url) {
            url.set_fragment(None);
            if let Some(token) = redact::token_in(&url) {
                let placeholder = format!("/t/token-of-{}/", digest::short(redact::url(&url).as_str(), 8));
                self.placeholders.push((placeholder, token.into()));
            }
            self.private_urls.push(url);
        }
    }

    /// Whether there is a secret in a path or a query, where other programs do not know it for one.
    pub fn are_in_addresses(&self) -> bool {
        !self.placeholders.is_empty() || self.private_urls.iter().any(|url| url.query().is_some())
    }

    /// The URL as a lock may hold it: with no credentials, and such that `add_to` gives it back.
    pub fn remove_from(&self, url: &Url) -> Url {
        let masked = |mut url: Url| {
            for (placeholder, value) in &self.placeholders {
                url.set_path(&url.path().replace(value, placeholder));
            }
            url
        };
        let without_token = masked(redact::url(url));
        let is_restored = self.add_to(&without_token).path() == url.path();
        if is_restored { without_token } else { masked(redact::without_login(url)) }
    }

    /// The same for a file that an index lists.
    pub fn remove_from_file(&self, url: &Url) -> Url {
        let mut public = self.remove_from(url);
        if url.query().is_some() && self.add_to(&public).query() != url.query() {
            public.set_query(Some(SIGNED));
        }
        public
    }

    /// The URL with the credentials that the user gave for its channel or its host.
    pub fn add_to(&self, url: &Url) -> Url {
        let mut url = url.clone();
        for (placeholder, value) in &self.placeholders {
            url.set_path(&url.path().replace(placeholder, value));
        }
        let is_same_host = |private: &&Url| {
            private[Position::BeforeHost..Position::AfterPort] == url[Position::BeforeHost..Position::AfterPort]
                && private.scheme() == url.scheme()
        };
        let same_host: Vec<_> = self.private_urls.iter().filter(is_same_host).collect();
        let exact = same_host.iter().find(|private| redact::url(private).as_str() == &url[..Position::AfterQuery]);
        if let Some(private) = exact {
            return (*private).clone();
        }
        let moved = |private: &&Url| channel::rebase_with_query(&url, &redact::url(private), private);
        if let Some(moved) = same_host.iter().find_map(moved) {
            return moved;
        }
        if let Some(private) = same_host.iter().find(|private| !private.username().is_empty()) {
            // Neither can fail, since both URLs have the same host.
            let _ = url.set_username(private.username());
            let _ = url.set_password(private.password());
        }
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_lock_holds_has_no_secret_and_leads_back_to_the_address() {
        for (written, file) in [
            ("http://h.test/t/S3CRET-token/simple", "http://h.test/t/S3CRET-token/simple/a/a-1.zip"),
            ("http://h.test/t/S3CRET-token/simple", "http://h.test/t/S3CRET-token/files/a-1.zip"),
            ("http://me:S3CRET@h.test/simple", "http://me:S3CRET@h.test/users/t/thompson/a-1.zip"),
            ("a @ http://h.test/a-1.zip?code=S3CRET&v=2#egg=a", "http://h.test/a-1.zip?code=S3CRET&v=2"),
            ("http://h.test/${TOKEN}/simple", "http://h.test/S3CRET-value/files/a-1.zip"),
            ("http://h.test/simple", "http://h.test/t/thompson/a-1.zip"),
        ] {
            let mut credentials = Credentials::default();
            credentials.learn(written, &Variables::from_iter([("TOKEN", "S3CRET-value")]));
            let locked = credentials.remove_from_file(&file.parse().unwrap());
            assert!(!locked.as_str().contains("S3CRET"), "{locked}");
            assert_eq!(credentials.add_to(&locked).as_str(), file);
        }
    }
}
