//! What happens around every request: it is logged, and tried again if the trouble may pass.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{
    Request, Response, ResponseBuilderExt, StatusCode,
    header::{self, HeaderValue},
};
use reqwest_middleware::{Middleware, Next};
use url::Url;

use crate::{
    model::channel,
    sources::{net::http_error, settings::credentials::Credentials},
    util::redact,
};

const RETRIES: u32 = 3;

pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(5))
}

fn is_overloaded(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
}

/// Retries a 429, a 5xx, and a connection that was refused or dropped.
pub struct Retry;

#[async_trait::async_trait]
impl Middleware for Retry {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        for attempt in 0..RETRIES {
            let Some(copy) = request.try_clone() else { break };
            let pause = match next.clone().run(copy, extensions).await {
                Ok(response) if is_overloaded(response.status()) => pause_asked_by(&response),
                // Each timeout costs seconds, so there is one more try only.
                Err(error) if is_unreachable(&error) && (attempt == 0 || !error.is_timeout()) => None,
                outcome => return outcome,
            };
            tokio::time::sleep(pause.unwrap_or(pause_after(attempt))).await;
        }
        next.run(request, extensions).await
    }
}

fn is_unreachable(error: &reqwest_middleware::Error) -> bool {
    http_error::classify("", error).is_source_unreachable()
}

fn pause_asked_by(response: &Response) -> Option<Duration> {
    let seconds: u64 = response.headers().get("retry-after")?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.min(30)))
}

/// Object stores answer 403 for a file that they lack. Like conda, this requires only `noarch/repodata.json` of a channel.
pub struct ForbiddenMeansAbsent;

#[async_trait::async_trait]
impl Middleware for ForbiddenMeansAbsent {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let is_optional = !request.url().path().ends_with("/noarch/repodata.json");
        let response = next.run(request, extensions).await?;
        if !is_optional || response.status() != StatusCode::FORBIDDEN {
            return Ok(response);
        }
        let mut absent = http::Response::new("");
        *absent.status_mut() = StatusCode::NOT_FOUND;
        Ok(absent.into())
    }
}

/// For `-vv`. It goes before the authentication, so that it never sees a stored token.
pub struct LogRequests;

#[async_trait::async_trait]
impl Middleware for LogRequests {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        if !tracing::enabled!(tracing::Level::DEBUG) {
            return next.run(request, extensions).await;
        }
        let range =
            request.headers().get("range").and_then(|range| range.to_str().ok()).map(|range| format!(" ({range})"));
        let asked = format!("{} {}{}", request.method(), redact::url(request.url()), range.unwrap_or_default());
        let response = next.run(request, extensions).await;
        match &response {
            Ok(response) => tracing::debug!("{asked}: {}", response.status()),
            Err(_) => tracing::debug!("{asked}: no answer"),
        }
        response
    }
}

/// Puts channels' credentials into requests. rattler is given URLs without them, since its cache holds its URLs.
#[derive(Clone, Default)]
pub struct ChannelLogins(Arc<Mutex<BTreeMap<Url, Url>>>);

impl ChannelLogins {
    /// Returns the URL to give rattler for this one.
    pub fn hide(&self, private: &Url, credentials: &Credentials) -> Url {
        let public = redact::url(&credentials.remove_from(private));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(public.clone(), private.clone());
        public
    }

    fn private_url(&self, url: &Url) -> Option<Url> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // In reverse, so that a channel inside another comes first.
        known.iter().rev().find_map(|(public, private)| channel::rebase_with_query(url, public, private))
    }
}

#[async_trait::async_trait]
impl Middleware for ChannelLogins {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let public = request.url().clone();
        let Some(private) = self.private_url(&public).filter(|private| *private != public) else {
            return next.run(request, extensions).await;
        };
        if !private.username().is_empty() || private.password().is_some() {
            let login = format!("{}:{}", private.username(), private.password().unwrap_or_default());
            let encoded = STANDARD.encode(percent_encoding::percent_decode_str(&login).collect::<Vec<_>>());
            let value = HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header");
            request.headers_mut().insert(header::AUTHORIZATION, value);
        }
        *request.url_mut() = redact::without_login(&private);
        request.url_mut().set_query(private.query());
        // rattler stores the URL that answered, too.
        let (parts, body) = http::Response::from(next.run(request, extensions).await?).into_parts();
        let mut response =
            http::Response::builder().status(parts.status).url(public).body(body).expect("the status is valid");
        *response.headers_mut() = parts.headers;
        Ok(response.into())
    }
}
