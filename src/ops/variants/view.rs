//! The part of a manifest and its lock that one environment installs.

use crate::{
    discover::input_files,
    env::install::patches,
    model::{
        error::Result,
        groups::{Installed, Selection},
        inputs::Inputs,
        lock::Lock,
        locks::Locks,
        manifest::Manifest,
        template::Template,
    },
};

/// With no variants and no groups: just what is installed.
#[derive(Clone)]
pub struct View {
    pub inputs: Inputs,
    pub lock: Lock,
    pub groups: Installed,
}

impl View {
    /// `locks` must not be stale.
    pub fn of(project: &Inputs, locks: &Locks, variant: &str, selection: &Selection) -> Result<Self> {
        Self::installing(project, locks, variant, selection.among(project.manifest.groups.keys())?)
    }

    pub fn installing(project: &Inputs, locks: &Locks, variant: &str, groups: Installed) -> Result<Self> {
        let lock = locks.variant(variant)?.clone().less_unwanted_groups(&groups);
        if locks.plain().is_some() {
            return Ok(Self { inputs: project.clone(), lock, groups });
        }
        let mut manifest =
            manifest_of(&project.manifest, variant, &lock).merging_groups(|name| groups.get(name) != Some(&false));
        // A patch of a package that is locked nowhere stays, to be reported.
        manifest.patches.retain(|package, _| {
            let has_it = |locked| patches::is_locked(locked, package);
            lock.platforms.values().any(has_it) || !locks.all_locked().any(has_it)
        });
        Ok(Self { inputs: input_files::read(manifest)?, lock, groups })
    }
}

/// What a variant was locked for, with its groups still apart.
pub fn manifest_of(project: &Manifest, variant: &str, lock: &Lock) -> Manifest {
    let mut manifest = project.variant(variant).map_or_else(|| project.clone(), |named| named.applied_to(project));
    manifest.gpus.retain(|listed| lock.requests.lists_gpu(&listed.written));
    manifest.toolchain &= !lock.template.as_ref().is_some_and(Template::is_for_cpu);
    if let Some(template) = lock.template.as_ref().filter(|_| manifest.leaves_build_open()) {
        manifest.set_template(&template.name);
    }
    manifest
}
