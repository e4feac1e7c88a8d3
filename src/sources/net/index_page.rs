//! A project's page on a Python package index (PEP 503 and 691).

use jiff::Timestamp;
use reqwest::{Method, header};
use url::Url;

use crate::{
    model::{
        channel,
        error::{Error, Result},
        errors::source::SourceError,
        package_names,
        wheel_name::{self, WheelName},
    },
    regex,
    sources::{context::Context, net::http_error, settings::folders::CachePart},
    util::{digest, error::InputError, files, redact},
};

#[derive(Debug, Clone, PartialEq)]
pub struct IndexFile {
    pub name: String,
    pub url: Url,
    pub sha256: Option<String>,
    /// Whether the index serves the wheel's metadata on its own (PEP 658).
    pub has_metadata: bool,
    pub requires_python: Option<String>,
    pub uploaded: Option<Timestamp>,
    pub is_yanked: bool,
}

impl IndexFile {
    /// With nothing known of it but where it is.
    pub fn at(url: Url) -> Self {
        Self {
            name: wheel_name::file_name_in(&url),
            url,
            sha256: None,
            has_metadata: false,
            requires_python: None,
            uploaded: None,
            is_yanked: false,
        }
    }

    /// The project, normalised, and the version in the name of a wheel or a source archive.
    pub fn release(&self) -> Option<(String, pep440_rs::Version)> {
        let (project, version) = match WheelName::parse(&self.name) {
            Some(wheel) => (wheel.project, wheel.version),
            None => {
                [".tar.gz", ".zip", ".tar.bz2"].iter().find_map(|end| self.name.strip_suffix(end))?.rsplit_once('-')?
            }
        };
        Some((package_names::normalize(project), version.parse().ok()?))
    }
}

/// An index as a user's file names it. What is no URL is left for uv to report.
pub fn named(context: &Context, address: &str) -> Option<Url> {
    Url::parse(&context.variables.expand(address)).ok().map(channel::as_folder)
}

/// The page of one project, below an index whose URL ends in a slash.
pub fn of_project(index: &Url, project: &str) -> Result<Url> {
    let invalid =
        |error| InputError::invalid_setting(format!("`{project}` makes no URL on {index}: {error}"), "check the name");
    let mut page = index.join(&format!("{project}/")).map_err(invalid)?;
    page.set_query(index.query());
    Ok(page)
}

/// The files on one page. Those with no secret are kept, so that `--offline` can answer too. `what` names the index in errors.
pub async fn list_files(context: &Context, page: &Url, what: &str) -> Result<Vec<IndexFile>> {
    if page.scheme() == "file" {
        let path = page.to_file_path().unwrap_or_default().join("index.html");
        let missing = || SourceError::Missing {
            problem: format!("{what} has no {}", path.display()),
            hint: "check the path of the index",
        };
        return Ok(parse(page, &files::read_if_present(&path)?.ok_or_else(missing)?));
    }
    let kept = context.folders.claim(CachePart::IndexPages).join(digest::short(redact::url(page).as_str(), 32));
    if context.is_offline {
        return Ok(parse(page, &files::read_if_present(&kept)?.ok_or_else(|| SourceError::Offline(what.into()))?));
    }
    let request = context.network()?.request(Method::GET, page)?;
    let request = request.header(header::ACCEPT, "application/vnd.pypi.simple.v1+json, text/html;q=0.5");
    let response = request.send().await.map_err(|error| http_error::classify(what, &error))?;
    if response.status() == reqwest::StatusCode::NOT_FOUND {
        // That there is no such project is an answer to keep too.
        let _ = files::replace(&kept, "", false);
    }
    if !response.status().is_success() {
        return Err(SourceError::from_status(what, response.status()).into());
    }
    // Links are relative to where redirects ended; the page's own URL still has the credentials.
    let base = if redact::url(response.url()) == redact::url(page) { page.clone() } else { response.url().clone() };
    let body = response.text().await.map_err(|error| http_error::classify(what, &error))?;
    let listed = parse(&base, &body);
    if !spells_out_a_secret(&body, page, &listed) {
        let _ = files::replace(&kept, &body, false);
    }
    Ok(listed)
}

fn spells_out_a_secret(body: &str, page: &Url, listed: &[IndexFile]) -> bool {
    let is_signed = |file: &IndexFile| file.url.query() != redact::without_login(&file.url).query();
    listed.iter().any(is_signed)
        || regex!(r#"://[^/\s"']+@"#).is_match(body)
        || redact::token_in(page).is_some_and(|token| body.contains(token))
        || redact::without_known(body) != body
}

/// A project's files in an index. Some mirrors have no page for each project, only one listing of all their files.
pub async fn list_in_index(context: &Context, index: &Url, project: &str, what: &str) -> Result<Vec<IndexFile>> {
    let no_page = match list_files(context, &of_project(index, project)?, what).await {
        Ok(files) if !files.is_empty() => return Ok(files),
        Err(error) if !error.is_source_missing() => return Err(error),
        no_page => no_page,
    };
    let mut files = list_files(context, index, what).await.unwrap_or_default();
    files.retain(|file| file.release().is_some_and(|(name, _)| name == project));
    if files.is_empty() { no_page } else { Ok(files) }
}

pub async fn list_on_pypi(context: &Context, project: &str) -> Result<Vec<IndexFile>> {
    list_files(context, &of_project(context.sources()?.pypi(), project)?, "PyPI").await
}

pub async fn exists(context: &Context, url: &Url, what: &str) -> Result<bool> {
    let request = context.network()?.request(Method::HEAD, url)?;
    let status = request.send().await.map_err(|error| http_error::classify(what, &error))?.status();
    if status.is_success() {
        return Ok(true);
    }
    let error = Error::from(SourceError::from_status(what, status));
    if error.is_source_missing() { Ok(false) } else { Err(error) }
}

fn parse(base: &Url, body: &str) -> Vec<IndexFile> {
    match serde_json::from_str::<serde_json::Value>(body) {
        Ok(page) => page["files"].as_array().into_iter().flatten().filter_map(|entry| from_json(base, entry)).collect(),
        Err(_) => {
            let anchors = regex!(r#"(?i)<a\s[^>]*?href\s*=\s*["']([^"']*)["'][^>]*"#).captures_iter(body);
            anchors.filter_map(|anchor| from_html(base, &anchor[0], &anchor[1])).collect()
        }
    }
}

/// A hash may follow the link, after `#`.
fn from_link(base: &Url, link: &str) -> Option<IndexFile> {
    let mut url = base.join(link).ok()?;
    let sha256 = url.fragment().and_then(|fragment| fragment.strip_prefix("sha256=")).map(str::to_lowercase);
    url.set_fragment(None);
    Some(IndexFile { sha256, ..IndexFile::at(url) })
}

fn from_json(base: &Url, entry: &serde_json::Value) -> Option<IndexFile> {
    let mut file = from_link(base, entry["url"].as_str()?)?;
    file.sha256 = entry["hashes"]["sha256"].as_str().map(str::to_lowercase).or(file.sha256);
    file.has_metadata = entry["core-metadata"].is_object() || entry["core-metadata"] == true;
    file.requires_python = entry["requires-python"].as_str().map(String::from);
    file.uploaded = entry["upload-time"].as_str().and_then(|time| time.parse().ok());
    file.is_yanked = entry["yanked"].is_string() || entry["yanked"] == true;
    Some(file)
}

fn from_html(base: &Url, anchor: &str, link: &str) -> Option<IndexFile> {
    let mut file = from_link(base, &link.replace("&amp;", "&").replace("&#43;", "+"))?;
    file.has_metadata = anchor.contains("-metadata");
    let attribute = |name: &str| anchor.split_once(&format!("data-{name}=\""))?.1.split('"').next();
    file.requires_python = attribute("requires-python").map(|range| range.replace("&gt;", ">").replace("&lt;", "<"));
    file.uploaded = attribute("upload-time").and_then(|time| time.parse().ok());
    file.is_yanked = anchor.contains("data-yanked");
    Some(file)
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
