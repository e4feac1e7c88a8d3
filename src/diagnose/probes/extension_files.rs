//! Finds the installed extensions that link to torch, and binds their torch symbols without loading them.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::{
    catalog::libraries,
    diagnose::{
        facts::from_disk::{Extension, Inventory, OwnedFile},
        probes::unreadable::Unreadable,
    },
    discover::installed::Distribution,
    env::install::source_tree,
    model::{
        fix::{Installer, Owner},
        version::Version,
    },
    util::binary::{image::Symbols, inspect},
};

/// The companions are imported instead, which also covers their optional parts.
const TORCHS_OWN: [&str; 5] = ["torch", "pytorch", "libtorch", "torchvision", "torchaudio"];

pub fn find(inventory: &Inventory, distributions: &[Distribution], unreadable: &Unreadable) -> Vec<Extension> {
    let is_intact =
        inventory.framework_libraries.iter().all(|library| library.binary.is_ok()) && inventory.missing.is_empty();
    if !is_intact {
        return Vec::new();
    }
    let Some(site) = inventory.torch().and_then(|torch| torch.folder.parent()) else { return Vec::new() };
    let mut candidates: Vec<_> =
        inventory.recorded.iter().filter(|file| file.path.starts_with(site)).cloned().collect();
    for found in distributions {
        let Some(tree) = unreadable.or_default(found.editable_tree()) else { continue };
        let owner = Owner::new(Installer::Pip, &found.name, &Version::of(&found.version));
        candidates
            .extend(source_tree::compiled(&tree).into_iter().map(|path| OwnedFile { path, owner: owner.clone() }));
    }
    candidates.retain(|file| !TORCHS_OWN.contains(&file.owner.name.as_str()));
    let (symbols, mut extensions): (Vec<_>, Vec<_>) = candidates.into_par_iter().filter_map(read_extension).unzip();
    if extensions.is_empty() {
        return extensions;
    }

    let torch: Vec<_> = inventory
        .framework_libraries
        .par_iter()
        .map(|library| inspect::symbols(&library.path, is_torch_symbol))
        .collect();
    let defined: HashSet<_> = torch.iter().chain(&symbols).flat_map(|symbols| &symbols.defined).collect();
    for (extension, symbols) in extensions.iter_mut().zip(&symbols) {
        extension.unbound = symbols.required.iter().find(|name| !defined.contains(name)).cloned();
    }
    extensions
}

/// `None` for a library that does not link to torch.
fn read_extension(OwnedFile { path, owner }: OwnedFile) -> Option<(Symbols, Extension)> {
    if !inspect::read(&path).ok()?.needed.iter().any(|name| libraries::is_torch_library(name)) {
        return None;
    }
    Some((
        inspect::symbols(&path, is_torch_symbol),
        Extension { code: inspect::gpu_code(&path), path, owner, unbound: None },
    ))
}

fn is_torch_symbol(name: &[u8]) -> bool {
    if name.starts_with(b"?") {
        // MSVC writes the namespaces last, before the first `@@`.
        let name = String::from_utf8_lossy(name);
        let outermost = name.split("@@").next().and_then(|path| path.rsplit('@').next());
        return outermost.is_some_and(|space| ["c10", "at", "torch", "caffe2"].contains(&space));
    }
    let Some(rest) = name.strip_prefix(b"_ZNK").or(name.strip_prefix(b"_ZN")) else { return false };
    ["3c10", "2at", "5torch", "6caffe2"].iter().any(|space| rest.starts_with(space.as_bytes()))
}
