//! What a command asks to have changed, and what it is told afterwards.

use std::path::PathBuf;

use crate::{
    discover::manifest_text::ManifestText,
    env::store::{environment::Environment, generation::Generation},
    model::locks::Locks,
    ops::{project_lock::Resolved, report::Report},
    resolve::resolution::{PassedOver, Update},
};

#[derive(Debug, Clone, Copy, Default)]
pub struct ChangeOptions {
    pub skip_checks: bool,
    pub require_gpu: bool,
    /// Even if nothing changes.
    pub always_check: bool,
    /// Install a build that does not fit this machine's GPU or driver.
    pub allow_misfit: bool,
    /// Switch even if a check that passed now fails.
    pub keep_failed: bool,
    pub by_hand: ByHand,
}

/// What becomes of packages that were installed by hand, and of files that were added or changed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ByHand {
    #[default]
    Carry,
    /// The packages are written into the manifest.
    Adopt,
    Discard,
}

pub struct Request {
    /// The manifest as it is to be.
    pub manifest: ManifestText,
    pub lock: LockSource,
    pub motive: Motive,
    pub options: ChangeOptions,
    /// Packages that the user has just asked for, which replace any that were installed by hand.
    pub named: Vec<String>,
    /// Even if the current generation has the same packages.
    pub must_build: bool,
    /// The file that a new environment's manifest was made from, which may be private.
    pub original: Option<PathBuf>,
}

pub enum LockSource {
    /// This lock if it still answers the manifest and nothing is to be updated; else a new one, as like it as can be.
    Resolve { previous: Option<Locks>, update: Update },
    /// This lock, or an error if it is stale.
    Frozen(Option<Locks>),
    /// Resolved already, for this very manifest.
    Resolved(Resolved),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Motive {
    Change,
    /// Builds a generation even if the packages are the same, from a cache that is verified first.
    Repair,
    /// Builds an earlier generation again. A later rollback goes on to that one's `parent`.
    Rollback {
        number: u32,
        parent: Option<u32>,
    },
}

impl Request {
    pub fn new(manifest: &str, lock: LockSource, options: ChangeOptions) -> Self {
        Self {
            manifest: ManifestText::new(manifest),
            lock,
            motive: Motive::Change,
            options,
            named: Vec::new(),
            must_build: false,
            original: None,
        }
    }
}

impl LockSource {
    pub fn keeping(previous: Option<Locks>) -> Self {
        Self::Resolve { previous, update: Update::Nothing }
    }
}

pub struct Outcome {
    pub environment: Environment,
    /// About the candidate, even one that was refused.
    pub report: Report,
    pub conclusion: Conclusion,
    /// The generation that is current now.
    pub generation: u32,
    pub passed_over: Vec<PassedOver>,
    /// How the candidate's packages differ from those before, a line for each.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conclusion {
    UpToDate,
    /// A new generation is current, or a kept one that is just what was asked for.
    Built,
    /// An earlier generation that was still on disk is current again.
    Returned,
    /// The candidate fails a check that the current generation passes, and was deleted.
    Refused,
}

impl Outcome {
    pub fn up_to_date(generation: &Generation) -> Self {
        Self {
            environment: generation.environment.clone(),
            report: Report::unchecked(generation, NOTHING_CHANGED),
            conclusion: Conclusion::UpToDate,
            generation: generation.number,
            passed_over: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub fn has_switched(&self) -> bool {
        matches!(self.conclusion, Conclusion::Built | Conclusion::Returned)
    }
}

pub const NOTHING_CHANGED: &str = "nothing changed";
