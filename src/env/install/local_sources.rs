//! What goes into a generation that its lock cannot pin: patches, and local trees that are installed as copies.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use crate::{
    env::{
        install::source_tree,
        store::{generation::Generation, package_records},
    },
    model::{error::Result, inputs::Inputs, lock::Locked},
    util::{digest, paths},
};

/// As they were at one moment.
pub struct LocalSources {
    patches: BTreeMap<String, String>,
    trees: Vec<Tree>,
}

struct Tree {
    package: String,
    path: PathBuf,
    files: BTreeMap<PathBuf, String>,
}

/// Each with its package's name. An editable one is used where it lies, and so is never out of date.
fn trees(inputs: &Inputs, locked: &Locked) -> Vec<(String, PathBuf)> {
    let copied = locked.pypi.iter().filter(|package| package.is_local_tree() && !package.is_editable);
    copied
        .map(|package| (package.name.clone(), paths::normalize(&inputs.base().join(package.location.as_str()))))
        .collect()
}

impl Tree {
    fn read(package: String, path: PathBuf, packed: &[PathBuf]) -> Self {
        Self { files: source_tree::digests(&path, source_tree::sources(&path, packed)), package, path }
    }

    /// Takes in what the build wrote here, such as a `version.py`, and returns the files that changed while it ran.
    ///
    /// What someone edited meanwhile was not built, so then the tree stays as it was read, and is found stale. A file
    /// that changes during two builds in a row is the build's.
    fn allow_for_build(&mut self, installed: &[PathBuf], written_before: &[PathBuf]) -> Vec<PathBuf> {
        let now = Self::read(self.package.clone(), self.path.clone(), &[]);
        let changed: Vec<_> = now.files.iter().filter(|(file, digest)| self.files.get(*file) != Some(digest)).collect();
        if changed.is_empty() {
            return Vec::new();
        }
        let installed: HashSet<_> = source_tree::digests(&self.path, installed.to_vec()).into_values().collect();
        let is_built = |(file, digest): &(&PathBuf, &String)| {
            let is_by_product = !self.files.contains_key(*file) && !paths::has_extension(file, "py");
            is_by_product || installed.contains(*digest) || written_before.contains(&self.path.join(file))
        };
        let written =
            changed.iter().map(|(file, _)| self.path.join(file)).filter(|path| path.to_str().is_some()).collect();
        if changed.iter().all(is_built) && self.files.keys().all(|file| now.files.contains_key(file)) {
            self.files = now.files;
        }
        written
    }

    /// Takes in the files that were installed though they do not look like source, and returns one of each kind.
    fn add_packed(&mut self, installed: &[PathBuf]) -> Vec<PathBuf> {
        let names: HashSet<_> = installed.iter().filter_map(|path| path.file_name()).collect();
        let is_new = |path: &PathBuf| !self.files.contains_key(&paths::relative_to(path, &self.path));
        let mut packed = source_tree::all_files(&self.path);
        packed.retain(|path| {
            path.to_str().is_some() && path.file_name().is_some_and(|name| names.contains(name)) && is_new(path)
        });
        packed.dedup_by(|a, b| source_tree::kind_of(&self.path, a) == source_tree::kind_of(&self.path, b));
        if !packed.is_empty() {
            let by_now: HashSet<_> = source_tree::sources(&self.path, &[]).into_iter().collect();
            let further = source_tree::sources(&self.path, &packed).into_iter().filter(|path| !by_now.contains(path));
            self.files.extend(source_tree::digests(&self.path, further.collect()));
        }
        packed
    }
}

impl LocalSources {
    /// `packed` is as in a generation's record.
    pub fn read(inputs: &Inputs, locked: &Locked, packed: &[PathBuf]) -> Self {
        let patches =
            inputs.patches.iter().map(|(package, text)| (format!("patch of {package}"), digest::short(text, 24)));
        let trees = trees(inputs, locked).into_iter().map(|(package, path)| Tree::read(package, path, packed));
        Self { patches: patches.collect(), trees: trees.collect() }
    }

    /// As a generation's record holds them.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let trees =
            self.trees.iter().map(|tree| (format!("tree of {}", tree.package), source_tree::digest_of(&tree.files)));
        self.patches.clone().into_iter().chain(trees).collect()
    }

    /// Writes them into the record of a generation that was built from them since they were read.
    pub fn record_in(mut self, generation: &mut Generation) -> Result<()> {
        let parent = generation.record.parent.and_then(|number| Generation::open(&generation.environment, number).ok());
        let written_before = parent.map(|parent| parent.record.written_by_builds).unwrap_or_default();
        for tree in &mut self.trees {
            let prefix = generation.prefix();
            let installed: Vec<_> =
                package_records::files_of(generation, &tree.package)?.iter().map(|file| prefix.join(file)).collect();
            generation.record.written_by_builds.extend(tree.allow_for_build(&installed, &written_before));
            generation.record.packed_files.extend(tree.add_packed(&installed));
        }
        generation.record.local_sources = self.digests();
        Ok(())
    }
}
