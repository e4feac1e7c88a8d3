//! Turns a stage into layers. One whose files are the same as in an earlier image comes from the cache.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{
    discover::installed,
    env::store::{inventory, package_records},
    model::{
        dependency_graph::{Graph, Place},
        error::Result,
        package_list::PackageSummary,
    },
    ops::{
        image::{
            bytecode::Compiler,
            grouping::{self, Tier},
            place,
            stage::Stage,
        },
        session::Session,
    },
    sources::oci::{blob::Layer, blob_cache::BlobCache, compression::Compression, layer_writer},
    util::{digest, error::SystemError, files, os, paths, process, text},
};

/// Each also compresses on several cores, and holds some megabytes meanwhile.
const MOST_AT_ONCE: usize = 8;

/// When a layer is taken from the cache.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    /// Whenever it is there. The caller has to ask `are_intact`.
    Unverified,
    IfIntact,
}

pub struct Built {
    pub tier: Tier,
    pub packages: Vec<String>,
    pub layer: Layer,
    pub is_reused: bool,
}

/// A layer's contents, before any bytecode.
struct Contents {
    tier: Tier,
    packages: Vec<PackageSummary>,
    /// Relative to the stage's root.
    names: Vec<PathBuf>,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct CachedLayer {
    sha256: String,
    diff_id: String,
}

pub fn build(
    session: &Session,
    cache: &BlobCache,
    stage: &Stage,
    compression: Compression,
    reuse: Reuse,
) -> Result<Vec<Built>> {
    let all = divide(stage)?;
    let compiler = Compiler::of(session, stage);
    let hashes = known_hashes(stage)?;
    let key = |contents| format!("{compression:?} {}", key_of(contents, stage, &hashes, compiler.as_ref()));
    let keys: Vec<_> = all.par_iter().map(key).collect();
    let cached = keys.par_iter().map(|key| cached_layer(cache, key, reuse)).collect::<Result<Vec<_>>>()?;

    let mut missing: Vec<_> = (0..all.len()).filter(|place| cached[*place].is_none()).collect();
    // The largest first, since it ends last.
    missing.sort_by_key(|place| Reverse(all[*place].bytes));
    if !missing.is_empty() {
        let bytes = text::bytes(missing.iter().map(|place| all[*place].bytes).sum());
        session.reporter().step(&format!("Compressing {bytes} into {} of {} layers", missing.len(), all.len()));
    }
    let write = |place: usize| {
        let names = &all[place].names;
        let mut files: BTreeMap<_, _> = names.iter().map(|name| (name.clone(), stage.root.join(name))).collect();
        if let Some(compiler) = &compiler {
            files.extend(compiler.compile_among(names)?);
        }
        let layer = layer_writer::write(cache, &files, compression)?;
        let note = CachedLayer { sha256: layer.blob.sha256.clone(), diff_id: layer.diff_id.clone() };
        cache.keep_note(&keys[place], &note)?;
        Ok(layer)
    };
    if !missing.is_empty()
        && let Some(compiler) = &compiler
    {
        compiler.prepare()?;
    }
    let mut written = several_at_once(&missing, write)?;

    let built = |(place, (contents, cached)): (usize, (Contents, Option<Layer>))| Built {
        tier: contents.tier,
        packages: contents.packages.into_iter().map(|package| package.name).collect(),
        is_reused: cached.is_some(),
        layer: cached.or_else(|| written.remove(&place)).expect("each layer was cached or written"),
    };
    Ok(all.into_iter().zip(cached).enumerate().map(built).collect())
}

pub fn are_intact(cache: &BlobCache, all: &[Built]) -> bool {
    all.par_iter().filter(|built| built.is_reused).all(|built| cache.blob(&built.layer.blob.sha256).is_some())
}

/// On threads of their own: rayon's would start yet another layer whenever they waited, and memory would grow.
fn several_at_once(places: &[usize], write: impl Fn(usize) -> Result<Layer> + Sync) -> Result<HashMap<usize, Layer>> {
    let queue = Mutex::new(places.iter());
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let work = || {
        let results = std::iter::from_fn(|| queue().next()).map(|place| Ok((*place, write(*place)?)));
        // After a failure, the others start nothing new.
        results.collect::<Result<Vec<_>>>().inspect_err(|_| *queue() = [].iter())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..process::cores().clamp(2, MOST_AT_ONCE)).map(|_| scope.spawn(work)).collect();
        let mut written = HashMap::new();
        for worker in workers {
            written.extend(worker.join().map_err(|_| SystemError::Internal("writing a layer failed".into()))??);
        }
        Ok(written)
    })
}

fn divide(stage: &Stage) -> Result<Vec<Contents>> {
    let graph = Graph::of(&stage.locked);
    let owners = owners(stage, &graph)?;
    let mut by_owner = BTreeMap::<Option<Place>, Vec<PathBuf>>::new();
    for path in files_and_empty_folders(&stage.root)? {
        by_owner.entry(owners.get(&path).copied()).or_default().push(paths::relative_to(&path, &stage.root));
    }
    let size_of = |names: &[PathBuf]| -> u64 {
        let about = names.par_iter().filter_map(|name| stage.root.join(name).symlink_metadata().ok());
        about.filter(|about| about.is_file()).map(|about| about.len()).sum()
    };
    let sizes: Vec<_> =
        (0..graph.packages.len()).map(|place| by_owner.get(&Some(place)).map_or(0, |names| size_of(names))).collect();

    let mut all = Vec::new();
    for group in grouping::groups(&stage.locked, &sizes, &stage.own_packages) {
        let mut packages: Vec<_> = group.packages.iter().map(|place| graph.packages[*place].clone()).collect();
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        let mut names: Vec<_> =
            group.packages.iter().filter_map(|place| by_owner.remove(&Some(*place))).flatten().collect();
        names.sort();
        all.push(Contents {
            tier: group.tier,
            packages,
            names,
            bytes: group.packages.iter().map(|place| sizes[*place]).sum(),
        });
    }
    let is_program = |name: &PathBuf| Path::new("/").join(name) == Path::new(place::PROGRAM);
    let (program, records): (Vec<_>, Vec<_>) = by_owner.into_values().flatten().partition(is_program);
    for (tier, names) in [(Tier::Cuenv, program), (Tier::Records, records)] {
        all.push(Contents { tier, packages: Vec::new(), bytes: size_of(&names), names });
    }
    all.retain(|contents| !contents.names.is_empty());
    all.sort_by_key(|contents| contents.tier);
    Ok(all)
}

fn files_and_empty_folders(root: &Path) -> Result<Vec<PathBuf>> {
    let entries = files::walked(WalkDir::new(root).min_depth(1).sort_by_file_name())?;
    let mut paths: Vec<_> = entries.into_iter().map(walkdir::DirEntry::into_path).collect();
    // A folder comes just before what it holds.
    paths.dedup_by(|next, previous| {
        let is_inside = next.parent() == Some(previous);
        if is_inside {
            std::mem::swap(next, previous);
        }
        is_inside
    });
    Ok(paths)
}

/// Each file's package. Of several, it is the one that was installed last.
fn owners(stage: &Stage, graph: &Graph) -> Result<HashMap<PathBuf, Place>> {
    let prefix = stage.generation.prefix();
    let place_of = |name: &str, is_from_pypi: bool| {
        (0..graph.packages.len())
            .find(|place| graph.packages[*place].name == name && graph.is_from_pypi(*place) == is_from_pypi)
    };
    let mut owners = HashMap::new();
    for package in installed::conda_packages(&prefix)? {
        let Some(place) = place_of(&package.name.to_lowercase(), false) else { continue };
        let record = format!("conda-meta/{}-{}-{}.json", package.name, package.version, package.build);
        owners.extend(package.files.iter().chain([&record]).map(|file| (prefix.join(file), place)));
    }
    for wheel in stage.generation.distributions()? {
        if let Some(place) = place_of(&wheel.name, true) {
            owners.extend(wheel.recorded_files()?.into_iter().map(|file| (file.path, place)));
        }
    }
    Ok(owners)
}

/// What the packages' records tell, so that a large file need not be read to find its layer in the cache.
fn known_hashes(stage: &Stage) -> Result<HashMap<PathBuf, String>> {
    let prefix = paths::relative_to(&stage.generation.prefix(), &stage.root);
    let mut hashes = package_records::hashes(&stage.generation)?;
    hashes.retain(|file, hash| !hash.is_empty() && !stage.edited.contains(file));
    Ok(hashes.into_iter().map(|(file, hash)| (prefix.join(file), hash)).collect())
}

/// The packages' own hashes count too, since nothing has held their records to their files.
fn key_of(
    contents: &Contents,
    stage: &Stage,
    hashes: &HashMap<PathBuf, String>,
    compiler: Option<&Compiler>,
) -> String {
    let describe = |name: &PathBuf| {
        let path = stage.root.join(name);
        let hash = hashes.get(name).cloned().or_else(|| inventory::hash_of(&path));
        format!("{name:?} {hash:?} {} {}\n", path.is_symlink(), os::is_executable(&path))
    };
    let files: String = contents.names.par_iter().map(describe).collect();
    let packages: Vec<_> = contents.packages.iter().map(|package| (&package.name, &package.sha256)).collect();
    format!("layer {packages:?} {:?} {}", compiler.map(Compiler::identity), digest::sha256_hex(files))
}

fn cached_layer(cache: &BlobCache, key: &str, reuse: Reuse) -> Result<Option<Layer>> {
    let Some(CachedLayer { sha256, diff_id }) = cache.note(key)? else { return Ok(None) };
    let blob = if reuse == Reuse::IfIntact { cache.blob(&sha256) } else { cache.unverified(&sha256) };
    Ok(blob.map(|blob| Layer { blob, diff_id }))
}
