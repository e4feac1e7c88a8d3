//! For each CUDA library: the file that the framework gets, who installed it, why it won, and which lost.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{
    catalog::libraries,
    diagnose::facts::all::Facts,
    model::{fix::Owner, gpu::Arch},
    util::{
        binary::{library_name, loader::Reason},
        paths, text,
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Conda,
    Pip,
    Static,
    System,
    Driver,
}

#[derive(Debug, Clone, Serialize)]
pub struct UsedLibrary {
    pub name: String,
    pub version: Option<String>,
    pub path: PathBuf,
    pub origin: Origin,
    /// The package that installed it.
    pub package: Option<String>,
    pub reason: Option<Reason>,
    /// Seen in the framework's live process; otherwise worked out from the files.
    pub live: bool,
    /// Other copies that the search would have found later, or that the environment holds in vain.
    pub losers: Vec<PathBuf>,
    /// What it has native code for; only `which` reads that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub architectures: Vec<Arch>,
    /// The path that the search went by, before links were followed.
    #[serde(skip)]
    pub found_at: PathBuf,
}

impl UsedLibrary {
    fn new(name: &str, path: &Path, origin: Origin, live: bool) -> Self {
        Self {
            name: name.into(),
            version: None,
            path: path.into(),
            origin,
            package: None,
            reason: None,
            live,
            losers: Vec::new(),
            architectures: Vec::new(),
            found_at: path.into(),
        }
    }
}

fn is_same_family(a: &Path, b: &Path) -> bool {
    library_name::family(&paths::file_name(a)) == library_name::family(&paths::file_name(b))
}

/// The driver first.
pub fn libraries(facts: &Facts) -> Vec<UsedLibrary> {
    let live = facts.imported().into_iter().flat_map(|import| &import.loaded).map(|loaded| (loaded.path.clone(), true));
    let predicted = facts.lookups.values().filter_map(|lookup| Some((facts.real(&lookup.copies.first()?.0), false)));
    let bundled = facts.inventory.cuda_libraries.iter().map(|library| (library.path.clone(), false));
    let mut found: Vec<UsedLibrary> = Vec::new();
    for (path, is_live) in live.chain(predicted).chain(bundled) {
        let is_new = !found.iter().any(|known| is_same_family(&known.path, &path));
        if is_new && let Some(name) = libraries::cuda_name(&paths::file_name(&path)) {
            found.push(describe(facts, name, &path, is_live));
        }
    }
    found.extend(linked_statically(facts, &found));
    found.sort_by_key(|library| (libraries::rank(&library.name), library.name.clone()));
    driver(facts).into_iter().chain(found).collect()
}

fn describe(facts: &Facts, name: &str, path: &Path, live: bool) -> UsedLibrary {
    let lookup = facts.lookups.iter().find(|(soname, _)| is_same_family(soname.as_ref(), path));
    let copies = lookup.map_or(&[][..], |(_, lookup)| &lookup.copies);
    let winner = copies.first().filter(|(copy, _)| facts.real(copy) == path);
    let own = facts
        .inventory
        .cuda_libraries
        .iter()
        .map(|library| library.path.clone())
        .filter(|other| is_same_family(other, path));
    let others = copies.iter().map(|(copy, _)| facts.real(copy)).chain(own).filter(|other| other != path);

    let owner = facts.inventory.owner(path);
    let is_bundled = facts.inventory.cuda_libraries.iter().any(|library| library.path == path);
    let origin = match owner {
        Some(owner) if owner.is_conda() => Origin::Conda,
        None if !is_bundled => Origin::System,
        _ => Origin::Pip,
    };
    UsedLibrary {
        version: version_of(facts, name, path, is_bundled),
        package: owner.map(Owner::to_string),
        reason: winner.map(|(_, reason)| *reason).or(live.then_some(Reason::Opened)),
        losers: text::unique(others),
        architectures: facts.library_code.get(path).cloned().unwrap_or_default(),
        found_at: winner.map_or(path, |(copy, _)| copy).into(),
        ..UsedLibrary::new(name, path, origin, live)
    }
}

/// By its own word, else its package's, else the framework's, else its file's name.
fn version_of(facts: &Facts, name: &str, path: &Path, is_bundled: bool) -> Option<String> {
    let by_import = facts.import.iter().flat_map(|run| &run.facts.loaded);
    let loaded = by_import.chain(facts.libraries.iter().flat_map(|run| &run.facts.loaded));
    if let Some(told) = loaded.filter(|loaded| loaded.path == path).find_map(|loaded| loaded.version.clone()) {
        return Some(told);
    }
    let is_runtime = name == "cudart";
    if let Some(owner) = facts.inventory.owner(path) {
        let is_own_package = owner.name.starts_with("nvidia-") || owner.name.starts_with("cudnn");
        if is_runtime && (is_own_package || (owner.is_conda() && owner.name.starts_with("cuda"))) {
            return Some(owner.version.series().into());
        }
        if is_own_package {
            return Some(owner.version.to_string());
        }
    }
    // Every CUDA 11 runtime is called libcudart.so.11.0.
    if is_runtime
        && is_bundled
        && let Some(cuda) = facts.inventory.framework.as_ref().and_then(|framework| framework.cuda)
    {
        return Some(cuda.into());
    }
    Some(paths::file_name(path).split_once(".so.")?.1.into())
}

/// A CUDA build of torch always uses these, so one that it neither ships nor asks for is inside it.
fn linked_statically(facts: &Facts, found: &[UsedLibrary]) -> Vec<UsedLibrary> {
    let Some(cuda) = facts.inventory.torch().and_then(|torch| torch.cuda) else { return Vec::new() };
    let holders = facts.inventory.framework_libraries.iter().filter(|library| library.fatbin().is_some());
    let Some(holder) = holders.max_by_key(|library| library.gpu_code_bytes()) else { return Vec::new() };
    let mut used = vec![("cudart", Some(cuda.to_string())), ("cublas", None)];
    if let Some(import) = facts.imported() {
        used.extend(
            [("cudnn", import.cudnn.clone()), ("nccl", import.nccl.clone())]
                .into_iter()
                .filter(|(_, version)| version.is_some()),
        );
    }
    let is_elsewhere = |name: &str| {
        found.iter().any(|library| library.name == name)
            || facts.lookups.keys().any(|needed| libraries::cuda_name(needed) == Some(name))
    };
    let inside = |(name, version)| UsedLibrary {
        version,
        package: facts.inventory.owner(&holder.path).map(Owner::to_string),
        ..UsedLibrary::new(name, &holder.path, Origin::Static, facts.imported().is_some())
    };
    used.into_iter().filter(|(name, _)| !is_elsewhere(name)).map(inside).collect()
}

pub fn driver(facts: &Facts) -> Option<UsedLibrary> {
    let path = facts.driver.facts.library.as_ref()?;
    let winner = facts.driver_copies.iter().find(|(copy, _)| facts.real(copy) == *path);
    Some(UsedLibrary {
        version: facts.driver.facts.driver().map(|driver| driver.release.map_or(driver.cuda.into(), String::from)),
        reason: winner.map(|(_, reason)| *reason),
        losers: facts.driver_copies.iter().map(|(copy, _)| facts.real(copy)).filter(|other| other != path).collect(),
        found_at: winner.map_or(path, |(copy, _)| copy).clone(),
        ..UsedLibrary::new("driver", path, Origin::Driver, true)
    })
}
