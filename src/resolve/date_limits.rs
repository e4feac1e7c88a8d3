//! `as-of` on PyPI. It gives way for one package at a time, and by a year at a time.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::model::{code::Code, errors::conflict::DateTrouble, lock::Note, pip_requirement::PipRequirement};

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

#[derive(Debug, Clone, Default)]
pub struct DateLimits {
    as_of: Option<Timestamp>,
    /// Pinned packages, and the certificates.
    exempt: BTreeSet<String>,
    undated: BTreeSet<String>,
    later: BTreeMap<String, Timestamp>,
}

impl DateLimits {
    pub fn new(as_of: Option<Timestamp>, requirements: &[PipRequirement]) -> Self {
        let pinned = requirements.iter().filter(|asked| asked.pin().is_some()).filter_map(PipRequirement::name);
        Self { as_of, exempt: pinned.chain(["certifi"]).map(String::from).collect(), ..Self::default() }
    }

    pub fn uv_arguments(&self) -> Vec<String> {
        let Some(as_of) = self.as_of else { return Vec::new() };
        let unlimited = self.exempt.union(&self.undated).map(|name| format!("{name}=false"));
        let later = self.later.iter().map(|(name, limit)| format!("{name}={limit}"));
        let exceptions = unlimited.chain(later).map(|exception| format!("--exclude-newer-package={exception}"));
        exceptions.chain([format!("--exclude-newer={as_of}")]).collect()
    }

    /// Says whether that frees any package.
    pub fn exempt_undated(&mut self, trouble: &DateTrouble) -> bool {
        let known = self.undated.len();
        self.undated.extend(trouble.undated.iter().cloned());
        self.later.retain(|name, _| !self.undated.contains(name));
        self.undated.len() > known
    }

    /// Says whether that frees any release.
    pub fn allow_later(&mut self, trouble: &DateTrouble) -> bool {
        let Some(as_of) = self.as_of else { return false };
        // One late pin is usually behind them all, so each starts from the day that the others have reached.
        let reached = self.later.values().copied().max().unwrap_or(as_of + YEAR);
        let mut has_moved = false;
        for name in trouble.too_new.iter().filter(|name| !self.undated.contains(*name)) {
            let limit = self.later.get(name).copied();
            if limit.is_none_or(|limit| limit < Timestamp::now()) {
                self.later.insert(name.clone(), limit.map_or(reached, |limit| limit + YEAR));
                has_moved = true;
            }
        }
        has_moved
    }

    pub fn forget_later(&mut self) {
        self.later.clear();
    }

    /// `uploaded` has the name and version of each package that was taken, with its date where it has one.
    pub fn notes(&self, uploaded: &BTreeMap<(String, String), Option<Timestamp>>) -> Vec<Note> {
        let mut late = Vec::new();
        let mut undated = Vec::new();
        for ((name, version), day) in uploaded {
            if self.later.contains_key(name) && *day > self.as_of {
                late.push(format!("{name} {version}"));
            } else if self.undated.contains(name) && day.is_none() {
                undated.push(format!("{name} {version}"));
            }
        }
        let lists = [
            ("newer than `as-of`, since no older release meets the other requirements", late),
            ("not held to `as-of`, since their index gives no dates", undated),
        ];
        let filled = lists.into_iter().filter(|(_, packages)| !packages.is_empty());
        filled
            .map(|(reason, packages)| Note::new(Code::AsOfRelaxed, format!("{reason}: {}", packages.join(", "))))
            .collect()
    }
}
