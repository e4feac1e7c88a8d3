//! Keeps a bare template's solution for as long as the indexes' own answers count as fresh.
//!
//! A manifest with packages or channels of its own is always solved: its author may have just published one.

use std::{path::PathBuf, time::Duration};

use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    model::{inputs::Inputs, lock, lock_format, template::Template},
    resolve::resolution::{PassedOver, Resolution},
    sources::{
        context::Context,
        settings::{addresses::Sources, folders::CachePart},
    },
    util::{digest, stored},
};

/// PyPI lets its pages be kept this long.
const LIFETIME: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct Stored {
    lock: String,
    passed_over: Vec<PassedOver>,
}

/// The file that holds the answer to one question. A failure to read or write it only costs a solve.
pub struct RecentSolve(PathBuf);

impl RecentSolve {
    pub fn of(
        context: &Context,
        sources: &Sources,
        inputs: &Inputs,
        template: &Template,
        platforms: &[Subdir],
    ) -> Option<Self> {
        let manifest = &inputs.manifest;
        if !manifest.conda.is_empty() || !manifest.pip.is_empty() || !manifest.channels.is_empty() {
            return None;
        }
        let question = json!([
            env!("CARGO_PKG_VERSION"),
            lock_format::FORMAT,
            inputs.requests,
            platforms,
            template,
            format!("{sources:?}")
        ]);
        Some(Self(context.folders.claim(CachePart::Solves).join(digest::sha256_hex(question.to_string()))))
    }

    pub fn read(&self) -> Option<Resolution> {
        if self.0.metadata().ok()?.modified().ok()?.elapsed().ok()? >= LIFETIME {
            return None;
        }
        let Stored { lock, passed_over } = serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()?;
        Some(Resolution { lock: lock_format::parse_single(lock::FILE_NAME, &lock).ok()?, passed_over })
    }

    /// Not where a source was down or lacked a file: it may be back at the next try.
    pub fn write(&self, resolution: &Resolution) {
        let is_lasting = resolution.passed_over.iter().all(|passed| !passed.may_be_temporary);
        if is_lasting && let Ok(lock) = lock_format::render_single(&resolution.lock) {
            let _ = stored::write(&self.0, &Stored { lock, passed_over: resolution.passed_over.clone() });
        }
    }
}
