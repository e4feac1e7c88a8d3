//! A project's page on a Python package index (PEP 503 and 691).

use reqwest::{Method, header};
use url::Url;

use super::{offline, request_error, status_error};
use crate::{
    context::Context,
    error::{Error, Result},
    regex,
    support::{files, redact},
};

#[derive(Debug, Clone, PartialEq)]
pub struct IndexFile {
    pub name: String,
    pub url: Url,
    pub sha256: Option<String>,
    /// Whether the index serves the wheel's metadata on its own (PEP 658).
    pub has_metadata: bool,
    pub requires_python: Option<String>,
}

pub fn file_name_in(url: &Url) -> String {
    let last = url.path().rsplit('/').next().unwrap_or_default();
    percent_encoding::percent_decode_str(last).decode_utf8_lossy().into_owned()
}

/// The files on one page. Pages are kept, so that `--offline` can answer too.
pub async fn list_files(context: &Context, page: &Url, source: &str) -> Result<Vec<IndexFile>> {
    if page.scheme() == "file" {
        let path = page.to_file_path().unwrap_or_default().join("index.html");
        let body = std::fs::read_to_string(&path)
            .map_err(|error| Error::failed("source-missing", format!("{source} has no {}: {error}", path.display())))?;
        return Ok(parse(page, &body));
    }
    let kept = context.folders.cache.join("pages").join(&files::sha256_hex(redact::url(page).as_str())[..32]);
    if context.offline {
        return Ok(parse(page, &std::fs::read_to_string(kept).map_err(|_| offline(source))?));
    }
    let request = context
        .network()?
        .request(Method::GET, page)?
        .header(header::ACCEPT, "application/vnd.pypi.simple.v1+json, text/html;q=0.5");
    let response = request.send().await.map_err(|error| request_error(source, &error))?;
    if response.status() == reqwest::StatusCode::NOT_FOUND {
        // That there is no such project is an answer to keep too.
        let _ = files::replace(&kept, "", false);
    }
    if !response.status().is_success() {
        return Err(status_error(source, response.status()));
    }
    // Links are relative to where redirects ended; the page's own URL still has the credentials.
    let base = if redact::url(response.url()) == redact::url(page) { page.clone() } else { response.url().clone() };
    let body = response.text().await.map_err(|error| request_error(source, &error))?;
    let _ = files::replace(&kept, &body, false);
    Ok(parse(&base, &body))
}

pub async fn exists(context: &Context, url: &Url, source: &str) -> Result<bool> {
    let response =
        context.network()?.request(Method::HEAD, url)?.send().await.map_err(|error| request_error(source, &error))?;
    match (!response.status().is_success()).then(|| status_error(source, response.status())) {
        Some(error) if error.code != "source-missing" => Err(error),
        missing => Ok(missing.is_none()),
    }
}

fn parse(base: &Url, body: &str) -> Vec<IndexFile> {
    let file = |link: &str, sha256: Option<&str>, has_metadata, requires_python: Option<&str>| {
        let mut url = base.join(link).ok()?;
        let sha256 =
            sha256.or(url.fragment().and_then(|fragment| fragment.strip_prefix("sha256="))).map(str::to_lowercase);
        url.set_fragment(None);
        Some(IndexFile {
            name: file_name_in(&url),
            url,
            sha256,
            has_metadata,
            requires_python: requires_python.map(|range| range.replace("&gt;", ">").replace("&lt;", "<")),
        })
    };
    if let Ok(page) = serde_json::from_str::<serde_json::Value>(body) {
        let listed = page["files"].as_array().into_iter().flatten();
        let offered = |value: &serde_json::Value| value.is_object() || value == true;
        return listed
            .filter_map(|entry| {
                file(
                    entry["url"].as_str()?,
                    entry["hashes"]["sha256"].as_str(),
                    offered(&entry["core-metadata"]),
                    entry["requires-python"].as_str(),
                )
            })
            .collect();
    }
    let links = regex!(r#"(?i)<a\s[^>]*?href\s*=\s*["']([^"']*)["'][^>]*"#).captures_iter(body);
    links
        .filter_map(|link| {
            file(
                &link[1].replace("&amp;", "&").replace("&#43;", "+"),
                None,
                link[0].contains("-metadata"),
                link[0].split_once("requires-python=\"").and_then(|(_, rest)| rest.split('"').next()),
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_and_json_pages_list_the_same_file() {
        let base = Url::parse("http://index.test/whl/cu113/torch/").unwrap();
        let html = parse(&base, r#"<A class=x HREF='../torch-1%2Bcu113-py3-none-any.whl#sha256=AB'>t</A>"#);
        let json = parse(
            &base,
            r#"{"files": [{"url": "/whl/cu113/torch-1%2Bcu113-py3-none-any.whl", "hashes": {"sha256": "ab"}}]}"#,
        );
        assert_eq!(html, json);
        assert_eq!((html[0].name.as_str(), html[0].sha256.as_deref()), ("torch-1+cu113-py3-none-any.whl", Some("ab")));
    }
}
