//! What git leaves in a file after a merge that it could not finish.

use crate::util::error::InputError;

pub const KEEP_ONE_SIDE: &str = "keep one side of the conflict and delete the marker lines";

pub fn refuse(file: &str, text: &str, hint: &'static str) -> Result<(), InputError> {
    match text.lines().position(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")) {
        Some(index) => Err(InputError::MergeConflict { file: file.into(), line: index + 1, hint }),
        None => Ok(()),
    }
}
