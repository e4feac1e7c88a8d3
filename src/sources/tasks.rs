//! Small helpers for work that is shared between threads.

use std::sync::OnceLock;

use crate::{model::error::Result, util::error::SystemError};

/// Runs blocking work off the threads that serve downloads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| SystemError::Internal(error.to_string()))?
}

/// `OnceLock::get_or_init`, for a value whose making can fail.
pub fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
