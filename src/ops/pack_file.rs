//! One file that holds an environment for one platform: a tar of `pack.json`, then each archive under its hash.
//!
//! Nothing is ever written to a path that the pack names: members are found by hash, and read in place.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    io::{BufReader, BufWriter, Read, Write},
    path::Path,
};

use futures::{StreamExt, TryStreamExt};
use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    model::{
        error::{Error, Result},
        errors::{source::SourceError, usage::UsageError},
        lock::Locked,
        lock_format,
    },
    sources::{
        cache::artifact::{self, Artifact},
        context::{Context, PackedArchives},
        net::spool::SpoolReader,
        settings::addresses::Sources,
    },
    util::{digest, files, interrupt, os, stored, text_file},
};

const FORMAT: u32 = 1;
const CONTENTS: &str = "pack.json";
const CONTENTS_LIMIT: u64 = 64 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PackContents {
    pub name: String,
    pub platform: Subdir,
    #[serde(rename = "spec")]
    pub manifest: String,
    pub lock: String,
    /// A lock of cuenv's private uv, where there are PyPI packages.
    pub tools: Option<String>,
    /// The text of each patch, by its SHA-256, which the manifest has in place of a path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    format: u32,
    #[serde(flatten)]
    contents: PackContents,
    sha256: String,
}

impl PackContents {
    fn digest(&self) -> String {
        digest::sha256_hex(
            [&self.name, self.platform.as_str(), &self.manifest, &self.lock, self.tools.as_deref().unwrap_or_default()]
                .join("\0"),
        )
    }

    fn packages_in(&self, lock: &str) -> Result<Locked> {
        Ok(lock_format::parse_single(CONTENTS, lock)?.platform(self.platform)?.clone())
    }

    pub fn tools(&self) -> Result<Option<Locked>> {
        self.tools.as_deref().map(|lock| self.packages_in(lock)).transpose()
    }

    /// Each file once. `wheels` holds those that the lock names by path.
    fn artifacts(&self, wheels: &Path) -> Result<Vec<Artifact>> {
        let mut all = artifact::all_of(&self.packages_in(&self.lock)?, wheels)?;
        all.extend(artifact::all_of(&self.tools()?.unwrap_or_default(), wheels)?);
        let mut seen = HashSet::new();
        all.retain(|artifact| seen.insert(artifact.checksum.hex().to_string()));
        Ok(all)
    }
}

pub struct PackFile {
    pub contents: PackContents,
    pub archives: PackedArchives,
}

impl PackFile {
    pub fn open(path: &Path) -> Result<Self> {
        let invalid = |reason: &dyn fmt::Display| {
            Error::from(UsageError::InvalidPack { path: path.into(), reason: reason.to_string() })
        };
        let file = text_file::open(path)?;
        let length = file.metadata()?.len();
        let mut archive = tar::Archive::new(file);
        let mut members = archive.entries_with_seek().map_err(|error| invalid(&error))?;
        let first = match members.next() {
            Some(Ok(member)) if *member.path_bytes() == *CONTENTS.as_bytes() => member,
            _ => return Err(invalid(&"it does not start with pack.json")),
        };
        let value: serde_json::Value =
            serde_json::from_reader(BufReader::new(first.take(CONTENTS_LIMIT))).map_err(|error| invalid(&error))?;
        stored::require_known_format(path.display(), value["format"].as_u64(), FORMAT)?;
        let Sealed { contents, sha256, .. } = serde_json::from_value(value).map_err(|error| invalid(&error))?;
        if contents.digest() != sha256 {
            return Err(invalid(&"pack.json does not match its hash"));
        }

        let mut parts = BTreeMap::new();
        for member in members {
            let member = member.map_err(|_| invalid(&"it is truncated or damaged"))?;
            let part = member.raw_file_position()..member.raw_file_position().saturating_add(member.size());
            if part.end > length {
                return Err(invalid(&"it is truncated"));
            }
            let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            parts.insert(name.split('/').next().unwrap_or_default().to_string(), part);
        }
        let needed = contents.artifacts(&std::path::absolute("/")?)?;
        if let Some(absent) = needed.iter().find(|artifact| !parts.contains_key(artifact.checksum.hex())) {
            return Err(invalid(&format_args!("it lacks {}", absent.file_name)));
        }
        Ok(Self { contents, archives: PackedArchives { path: path.into(), parts } })
    }

    /// An archive's bytes, once they are seen to have its hash.
    pub fn verified(&self, artifact: &Artifact) -> Result<SpoolReader> {
        let reader =
            SpoolReader::of_file(&self.archives.path, self.archives.parts.get(artifact.checksum.hex()).cloned())?;
        artifact.verify_in_pack(reader.clone())?;
        Ok(reader)
    }
}

/// Downloads every archive, writes the pack, and reads it back against the lock's hashes. Returns how many it holds.
pub fn write(
    context: &Context,
    sources: &Sources,
    contents: &PackContents,
    wheels: &Path,
    output: &Path,
) -> Result<usize> {
    files::sweep_staged(output);
    let artifacts = contents.artifacts(wheels)?;
    let staged = files::staging_path(output);
    let write_and_verify = || {
        // First, so that a place that cannot be written to costs no download.
        let file = fs_err::File::create(&staged)?;
        let downloads = context.folders.scratch()?;
        download(context, sources, &artifacts, downloads.path())?;
        write_tar(file, contents, &artifacts, downloads.path())?;
        let pack = PackFile::open(&staged)?;
        for artifact in &artifacts {
            pack.verified(artifact)?;
        }
        os::rename(&staged, output)?;
        Ok(artifacts.len())
    };
    let written = write_and_verify();
    if written.is_err() {
        let _ = files::remove(&staged);
    }
    written
}

/// The cache keeps packages unpacked, and only an archive can be checked against the lock's hash.
fn download(context: &Context, sources: &Sources, artifacts: &[Artifact], folder: &Path) -> Result<()> {
    if context.is_offline && !artifacts.iter().all(Artifact::is_local) {
        return Err(SourceError::OfflinePack.into());
    }
    let fetch = async |artifact: &Artifact| {
        let url = artifact.locate(context, sources).await?;
        let progress = context.reporter.transfer(&artifact.file_name, artifact.size());
        artifact.download(&url, &folder.join(artifact.checksum.hex()), &*progress).run(context.network()?).await
    };
    context.block_on(futures::stream::iter(artifacts).map(Ok).try_for_each_concurrent(16, fetch))
}

/// Each download is deleted once it is in, so that the disk need not hold them twice.
fn write_tar(file: fs_err::File, contents: &PackContents, artifacts: &[Artifact], downloads: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 20, file));
    let mut append = |name: &str, size: u64, bytes: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, bytes)
    };
    let sealed = json!(Sealed { format: FORMAT, contents: contents.clone(), sha256: contents.digest() }).to_string();
    append(CONTENTS, sealed.len() as u64, &mut sealed.as_bytes())?;
    for artifact in artifacts {
        interrupt::check()?;
        let source = downloads.join(artifact.checksum.hex());
        let name = format!("{}/{}", artifact.checksum.hex(), artifact.file_name);
        append(&name, fs_err::metadata(&source)?.len(), &mut fs_err::File::open(&source)?)?;
        files::remove(&source)?;
    }
    let mut file = archive.into_inner()?;
    file.flush()?;
    Ok(file.get_ref().sync_data()?)
}
