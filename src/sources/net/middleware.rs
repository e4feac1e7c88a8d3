//! What happens around every request: it is logged, and tried again if the server is overloaded.

use std::time::Duration;

use reqwest::{Request, Response, StatusCode};
use reqwest_middleware::{Middleware, Next};

use crate::util::redact;

const RETRIES: u32 = 3;

pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(5))
}

fn is_overloaded(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
}

/// Retries a 429 or 5xx. Refused connections are not retried, so that routes fail fast.
pub struct RetryOverloaded;

#[async_trait::async_trait]
impl Middleware for RetryOverloaded {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        for attempt in 0..RETRIES {
            let Some(copy) = request.try_clone() else { break };
            let response = next.clone().run(copy, extensions).await?;
            if !is_overloaded(response.status()) {
                return Ok(response);
            }
            let asked =
                response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
            tokio::time::sleep(asked.map_or(pause_after(attempt), |seconds| Duration::from_secs(seconds.min(30))))
                .await;
        }
        next.run(request, extensions).await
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
