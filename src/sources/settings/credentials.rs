//! The credentials in the user's URLs: taken out for a lock, and put back for a request.

use url::Url;

use crate::{
    model::channel,
    regex,
    util::{redact, variables::Variables},
};

#[derive(Debug, Clone, Default)]
pub struct Credentials {
    /// URLs as the user wrote them.
    private_urls: Vec<Url>,
    /// Variables in those URLs: each as a lock spells it, with its value here.
    variables: Vec<(String, String)>,
}

/// The name and value of each variable in `text` that may hold a token.
pub fn secret_variables<'a>(text: &'a str, variables: &'a Variables) -> Vec<(&'a str, &'a str)> {
    let names = regex!(r"\$\{?([A-Za-z0-9_]+)").captures_iter(text).filter_map(|found| found.get(1));
    let values = names.filter_map(|name| Some((name.as_str(), variables.text(name.as_str())?)));
    // A short value would match by chance, and one with a slash is a path or a whole URL.
    values.filter(|(_, value)| value.len() >= 8 && !value.contains('/')).collect()
}

impl Credentials {
    /// Remembers the credentials of any URL in `text`.
    pub fn learn(&mut self, text: &str, variables: &Variables) {
        if !text.contains("://") && !text.contains('$') {
            return;
        }
        for (name, value) in secret_variables(text, variables) {
            redact::remember(value);
            self.variables.push((format!("$%7B{name}%7D"), value.into()));
        }
        let expanded = variables.expand(text);
        let urls = regex!(r"https?://\S+").find_iter(&expanded).filter_map(|found| Url::parse(found.as_str()).ok());
        self.private_urls.extend(urls.filter(|url| redact::url(url) != *url));
    }

    /// The URL as a lock may hold it: no credentials, and a variable's name in place of its value.
    pub fn remove_from(&self, url: &Url) -> Url {
        let mut url = redact::url(url);
        for (placeholder, value) in &self.variables {
            url.set_path(&url.path().replace(value, placeholder));
        }
        url
    }

    /// The URL with the credentials that the user gave for its channel or its host.
    pub fn add_to(&self, url: &Url) -> Url {
        let mut url = url.clone();
        for (placeholder, value) in &self.variables {
            url.set_path(&url.path().replace(placeholder, value));
        }
        let same_host: Vec<_> = self.private_urls.iter().filter(|private| private.origin() == url.origin()).collect();
        for private in &same_host {
            let public = redact::url(private);
            if public == url {
                return (*private).clone();
            }
            if let Some(moved) = channel::rebase(
                &url,
                channel::as_folder(public).as_str(),
                channel::as_folder((*private).clone()).as_str(),
            ) {
                return moved;
            }
        }
        if let Some(private) = same_host.iter().find(|private| !private.username().is_empty()) {
            // Neither can fail, since both URLs have the same host.
            let _ = url.set_username(private.username());
            let _ = url.set_password(private.password());
        }
        url
    }
}
