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
pub fn trees(inputs: &Inputs, locked: &Locked) -> Vec<(String, PathBuf)> {
    let copied =
        locked.pypi.iter().filter(|package| package.is_local() && package.sha256.is_none() && !package.is_editable);
    copied
        .map(|package| (package.name.clone(), paths::normalize(&inputs.base().join(package.location.as_str()))))
        .collect()
}

impl Tree {
    fn read(package: String, path: PathBuf) -> Self {
        Self { files: source_tree::digests(&path, source_tree::sources(&path)), package, path }
    }
}

impl LocalSources {
    pub fn read(inputs: &Inputs, locked: &Locked) -> Self {
        let patches =
            inputs.patches.iter().map(|(package, text)| (format!("patch of {package}"), digest::short(text, 24)));
        let trees = trees(inputs, locked).into_iter().map(|(package, path)| Tree::read(package, path));
        Self { patches: patches.collect(), trees: trees.collect() }
    }

    /// As a generation's record holds them.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let trees =
            self.trees.iter().map(|tree| (format!("tree of {}", tree.package), source_tree::digest_of(&tree.files)));
        self.patches.clone().into_iter().chain(trees).collect()
    }

    /// Takes in what the builds wrote into their trees, such as a `version.py`. What someone edited meanwhile was not
    /// built, so that tree stays as it was read, and is found stale.
    pub fn allow_for_builds(&mut self, generation: &Generation) -> Result<()> {
        for tree in &mut self.trees {
            let now = Tree::read(tree.package.clone(), tree.path.clone());
            if now.files == tree.files {
                continue;
            }
            let prefix = generation.prefix();
            let installed =
                package_records::files_of(generation, &tree.package)?.iter().map(|file| prefix.join(file)).collect();
            let installed: HashSet<_> = source_tree::digests(&prefix, installed).into_values().collect();
            let is_built = |(file, digest): (&PathBuf, &String)| match tree.files.get(file) {
                Some(before) => before == digest || installed.contains(digest),
                None => !paths::has_extension(file, "py") || installed.contains(digest),
            };
            if now.files.iter().all(is_built) && tree.files.keys().all(|file| now.files.contains_key(file)) {
                *tree = now;
            }
        }
        Ok(())
    }
}
