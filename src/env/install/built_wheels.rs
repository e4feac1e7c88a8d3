//! The wheels that were compiled here, each kept for the torch that it was compiled against.
//!
//! The keys name folders in users' caches and records, so what goes into them never changes.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    discover::installed,
    env::{
        install::{installation::Installation, source_tree},
        store::{generation::Generation, package_records, record::Record},
    },
    model::{
        error::Result,
        errors::install::InstallError,
        lock::Locked,
        pypi_package::{Location, PypiPackage},
        version::Version,
    },
    prefix::compilers::nvcc::Nvcc,
    sources::{
        cache::cache_entry,
        settings::folders::{CachePart, Folders},
    },
    util::{digest, os, paths, variables::Variables},
};

/// A digest of all that a compiled extension depends on: torch's exact file, and so its CUDA and ABI,
/// then Python, nvcc, the architectures and the manifest's build switches.
pub fn build_key(locked: &Locked, record: &Record) -> String {
    build_key_on(locked, record, &os::machine_kind())
}

pub fn build_key_on(locked: &Locked, record: &Record, machine_kind: &str) -> String {
    let torch = locked.packages().into_iter().filter(|package| matches!(package.name.as_str(), "torch" | "pytorch"));
    let torch: Vec<_> = torch.map(|package| (package.version, package.build, package.sha256)).collect();
    let python = record.python.as_ref().map(Version::series);
    let toolchain =
        record.toolchain.as_ref().map(|toolchain| (toolchain.version, &toolchain.architectures, toolchain.with_ptx));
    let switches: Vec<_> = record.variables.iter().filter(|(name, _)| steers_builds(name)).collect();
    digest::short(json!([torch, python, toolchain, switches]).to_string() + &os::processor_suffix_of(machine_kind), 16)
}

fn steers_builds(variable: &str) -> bool {
    ["ARCH", "BUILD", "CUDA", "FLAGS", "FORCE", "WITH"].iter().any(|word| variable.contains(word))
        && !variable.contains("VISIBLE")
}

/// Without a toolchain, a build takes its nvcc and its architectures from the machine, so they join the key.
pub fn wheel_key(installation: &Installation, record: &Record, variables: &Variables) -> Result<String> {
    if record.toolchain.is_some() {
        return Ok(record.build_key.clone());
    }
    let gpus: Vec<_> = installation.gpus_under(variables)?.iter().map(|gpu| gpu.arch).collect();
    let nvcc = Nvcc::find(variables).map(|nvcc| nvcc.version);
    let asked = ["TORCH_CUDA_ARCH_LIST", "FORCE_CUDA"].map(|name| variables.text(name));
    Ok(digest::short(json!([record.build_key, gpus, nvcc, asked]).to_string(), 16))
}

/// Where the wheel of this source is kept, once it is built for `wheel_key`.
pub fn folder_of(folders: &Folders, package: &PypiPackage, source: &Path, wheel_key: &str) -> PathBuf {
    let identity = match (&package.sha256, &package.location) {
        (Some(hash), _) => hash.clone(),
        (None, Location::Git(url)) => url.to_string(),
        (None, _) => source_tree::digest_of(&source_tree::digests(source, source_tree::all_files(source))),
    };
    folders.in_cache(CachePart::BuiltWheels).join(format!(
        "{}-{}-{wheel_key}",
        package.name,
        digest::short(identity, 24)
    ))
}

/// Where a wheel that was compiled for a pack or an image is kept. It serves while the generation and the tree last.
pub fn folder_of_tree(
    folders: &Folders,
    package: &PypiPackage,
    tree: &Path,
    generation: &Generation,
) -> Result<PathBuf> {
    let record = &generation.record;
    // The last image or pack may have been written into the tree. A file that the package ships is never that.
    let shipped: HashSet<_> =
        package_records::files_of(generation, &package.name)?.iter().map(|file| paths::file_name(file)).collect();
    let is_output = |path: &PathBuf| {
        ["tar", "pack", "sif"].iter().any(|ending| paths::has_extension(path, ending))
            && !shipped.contains(&paths::file_name(path))
    };
    let files = source_tree::all_files(tree).into_iter().filter(|path| !is_output(path)).collect();
    let sources = source_tree::digest_of(&source_tree::digests(tree, files));
    let key = digest::short(format!("{} {}", generation.prefix().display(), record.created), 16);
    Ok(folders.in_cache(CachePart::BuiltWheels).join(format!("{}-{sources}-{key}", package.name)))
}

/// Makes a wheel in `folder` of one that was unpacked.
pub fn zip_wheel(entry: &Path, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(wheel_file_name(entry)?);
    let mut wheel = ZipWriter::new(fs_err::File::create(&path)?);
    for (file, size) in cache_entry::files_of(entry)? {
        let mode = if os::is_executable(&entry.join(&file)) { 0o755 } else { 0o644 };
        let options = SimpleFileOptions::default()
            .last_modified_time(zip::DateTime::default())
            .unix_permissions(mode)
            .large_file(size >= u32::MAX.into());
        wheel.start_file(paths::with_slashes(&file), options).map_err(io::Error::from)?;
        io::copy(&mut fs_err::File::open(entry.join(file))?, &mut wheel)?;
    }
    wheel.finish().map_err(io::Error::from)?;
    Ok(path)
}

fn wheel_file_name(entry: &Path) -> Result<String> {
    for found in installed::distributions_in(entry)? {
        let description = found.read("WHEEL")?.unwrap_or_default();
        let Some(tag) = description.lines().rev().find_map(|line| line.strip_prefix("Tag:")) else { continue };
        let name = format!("{}-{}-{}.whl", found.name.replace('-', "_"), found.version, tag.trim());
        if !paths::is_path(&name) {
            return Ok(name);
        }
    }
    Err(InstallError::BadArchive("a wheel that was built has no tag".into()).into())
}
