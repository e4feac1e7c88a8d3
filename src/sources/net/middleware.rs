//! What happens around every request: it is logged, and tried again if the trouble may pass.

use std::time::Duration;

use reqwest::{Request, Response, StatusCode};
use reqwest_middleware::{Middleware, Next};

use crate::{sources::net::http_error, util::redact};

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
