//! One package's closed file must not end the diagnosis of all the rest.

use std::sync::{Mutex, PoisonError};

use crate::model::error::Result;

/// Collects the errors, for a rule to report.
#[derive(Default)]
pub struct Unreadable(Mutex<Vec<String>>);

impl Unreadable {
    pub fn or_default<T: Default>(&self, read: Result<T>) -> T {
        read.unwrap_or_else(|error| {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(error.to_string());
            T::default()
        })
    }

    pub fn into_errors(self) -> Vec<String> {
        let mut errors = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        errors.sort();
        errors.dedup();
        errors
    }
}
