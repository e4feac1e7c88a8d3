//! A whole `cuenv.lock`: one `Lock` for each variant.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rattler_conda_types::Subdir;

use crate::{
    model::{
        errors::usage::UsageError,
        inputs::Inputs,
        lock::{Lock, Locked},
        manifest::Manifest,
        requests::Requests,
        variant,
    },
    util::text,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Locks {
    /// Of the manifest as it is written, with its variants and groups.
    pub requests: Requests,
    pub build_inputs: Option<BTreeMap<String, String>>,
    pub variants: IndexMap<String, Lock>,
}

impl From<Lock> for Locks {
    fn from(lock: Lock) -> Self {
        Self {
            requests: lock.requests.clone(),
            build_inputs: lock.build_inputs.clone(),
            variants: [(variant::DEFAULT.into(), lock)].into(),
        }
    }
}

impl Locks {
    pub fn variant(&self, name: &str) -> Result<&Lock, UsageError> {
        self.variants.get(name).ok_or_else(|| variant::unknown(name, self.variants.keys().map(String::as_str)))
    }

    /// The lock of a manifest that is solved just as it is written.
    pub fn plain(&self) -> Option<&Lock> {
        let is_plain = |lock: &&Lock| {
            self.variants.len() == 1 && lock.requests == self.requests && lock.build_inputs == self.build_inputs
        };
        self.variants.get(variant::DEFAULT).filter(is_plain)
    }

    /// Of every variant and platform.
    pub fn all_locked(&self) -> impl Iterator<Item = &Locked> {
        self.variants.values().flat_map(|lock| lock.platforms.values())
    }

    /// Those that take the project's platforms, and list none of their own.
    fn inheriting(&self, manifest: &Manifest) -> impl Iterator<Item = &Lock> {
        let inherits = |name: &str| manifest.variant(name).is_none_or(|named| named.platforms.is_empty());
        self.variants.iter().filter(move |(name, _)| inherits(name)).map(|(_, lock)| lock)
    }

    /// With none listed, a teammate's platforms are kept beside this machine's.
    pub fn platforms_to_lock(&self, manifest: &Manifest, default_platform: Subdir) -> Vec<Subdir> {
        if !manifest.platforms.is_empty() {
            return manifest.platforms.clone();
        }
        if self.requests.names_platforms() {
            return vec![default_platform];
        }
        let kept = self.inheriting(manifest).flat_map(|lock| lock.platforms.keys().copied());
        text::unique(kept.chain([default_platform]))
    }

    /// Why they no longer answer these inputs; nothing if they do.
    pub fn staleness(&self, inputs: &Inputs, default_platform: Subdir) -> Vec<String> {
        let changes = self.requests.changes_to(&inputs.requests);
        if !changes.is_empty() {
            return changes;
        }
        if let (Some(then), Some(now)) = (&self.build_inputs, &inputs.build_inputs)
            && then != now
        {
            let changed = then.keys().chain(now.keys()).filter(|file| then.get(*file) != now.get(*file));
            return text::unique(changed.map(|file| format!("~ {file}")));
        }
        let manifest = &inputs.manifest;
        // Named variants need not serve a platform that none of their templates has a build for.
        let is_lacking = |platform: &Subdir| {
            let could_have_it =
                |lock: &Lock| lock.template.as_ref().is_none_or(|template| template.has_build_for(*platform));
            self.inheriting(manifest).all(|lock| !lock.platforms.contains_key(platform))
                && (manifest.variants.is_empty() || self.inheriting(manifest).any(could_have_it))
        };
        let wanted = self.platforms_to_lock(manifest, default_platform);
        wanted.into_iter().filter(is_lacking).map(|platform| format!("+ platform: {platform}")).collect()
    }
}
