//! The image that another is built on, from a registry or from disk. Every part is held to its digest.

use std::path::Path;

use oci_spec::image::{Arch, Descriptor, DigestAlgorithm, ImageConfiguration, ImageIndex, ImageManifest, Os};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
    },
    regex,
    sources::{
        context::Context,
        oci::{
            archive_reader::{self, Members},
            blob::{Blob, Extent, Layer},
            blob_cache::BlobCache,
            registry::{Address, Registry},
        },
    },
    util::{paths, text, text_file},
};

/// An archive's index may name a registry's, which names the manifest.
const INDEX_DEPTH: usize = 3;
const COPY_AGAIN: &str = "the base image is damaged; copy or save it again";

pub struct Base {
    /// As the user gave it.
    pub name: String,
    pub configuration: ImageConfiguration,
    pub layers: Vec<Layer>,
    /// The layers may lie in a temporary file of it.
    _source: Source,
}

enum Source {
    Disk(Members),
    Registry(Box<Registry>),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SavedByDocker {
    config: String,
    layers: Vec<String>,
}

struct Reader<'a> {
    context: &'a Context,
    cache: &'a BlobCache,
    name: &'a str,
    architecture: &'a Arch,
    source: Source,
}

impl Base {
    /// `name` is a path if that exists or it looks like one, and else a registry's reference.
    pub fn open(context: &Context, cache: &BlobCache, name: &str, architecture: &Arch) -> Result<Self> {
        let as_path = regex!("^(oci-archive|docker-archive):").replace(name, "");
        let path = paths::normalize(&context.directory.join(&*as_path));
        let looks_like_path = as_path != name || regex!(r"^[./~]|\.(tar|tgz|gz|zst|sif)$").is_match(name);
        let source = if looks_like_path || holds_image(&path) {
            // For the error that names a wrong path.
            text_file::open(&path)?;
            Source::Disk(Members::of(&path, cache).map_err(|error| error.at(format!("the base {name}")))?)
        } else {
            Source::Registry(Registry::new(context, Address::parse(name)?)?.into())
        };
        Reader { context, cache, name, architecture, source }.read()
    }
}

/// A project's folder named `debian` does not hide that image.
fn holds_image(path: &Path) -> bool {
    path.is_file() || path.join(archive_reader::INDEX).is_file()
}

impl Reader<'_> {
    fn read(self) -> Result<Base> {
        let (configuration, blobs) = match &self.source {
            Source::Registry(registry) => self.read_from(registry.tagged_manifest(self.context, self.cache)?.extent)?,
            Source::Disk(members) => match members.get(archive_reader::INDEX) {
                Some(index) => self.read_from(index.clone())?,
                None => self.read_as_saved_by_docker(members)?,
            },
        };
        let diff_ids = configuration.rootfs().diff_ids();
        if diff_ids.len() != blobs.len() {
            return Err(self.invalid("its configuration does not list its layers"));
        }
        let layers = blobs.into_iter().zip(diff_ids.clone()).map(|(blob, diff_id)| Layer { blob, diff_id }).collect();
        Ok(Base { name: self.name.into(), configuration, layers, _source: self.source })
    }

    /// `document` is an index or a manifest.
    fn read_from(&self, mut document: Extent) -> Result<(ImageConfiguration, Vec<Blob>)> {
        for _ in 0..INDEX_DEPTH {
            let Ok(index) = self.parse::<ImageIndex>(&document) else { break };
            let entry = self.choose_in(&index)?;
            document = match &self.source {
                Source::Registry(registry) => registry.manifest(self.context, self.cache, self.sha256_of(entry)?)?,
                Source::Disk(_) => self.blob(entry)?,
            }
            .extent;
        }
        let manifest: ImageManifest = self.parse(&document)?;
        let configuration = self.configuration(&self.blob(manifest.config())?.extent)?;
        Ok((configuration, manifest.layers().iter().map(|layer| self.blob(layer)).collect::<Result<_>>()?))
    }

    /// This format has no digests of the stored layers. Those of their contents are verified as they are listed.
    fn read_as_saved_by_docker(&self, members: &Members) -> Result<(ImageConfiguration, Vec<Blob>)> {
        let not_an_image = || self.invalid("it is neither an OCI archive nor one that `docker save` wrote");
        let saved: Vec<SavedByDocker> =
            self.parse(members.get(archive_reader::DOCKER_MANIFEST).ok_or_else(not_an_image)?)?;
        let [saved] = &saved[..] else { return Err(self.not_one_image(saved.len())) };
        let configuration = self.member(members, &saved.config)?;
        if let Some(in_name) = regex!("[0-9a-f]{64}").find(&saved.config) {
            self.verified(configuration, in_name.as_str())?;
        }
        let blobs = saved.layers.iter().map(|name| Blob::hashing(self.member(members, name)?.clone()));
        Ok((self.configuration(configuration)?, blobs.collect::<Result<_>>()?))
    }

    fn choose_in<'a>(&self, index: &'a ImageIndex) -> Result<&'a Descriptor> {
        let (labelled, mut unlabelled): (Vec<_>, Vec<_>) =
            index.manifests().iter().partition(|entry| entry.platform().is_some());
        let platform_of = |entry: &Descriptor| {
            entry.platform().as_ref().map(|platform| platform_name(platform.os(), platform.architecture()))
        };
        let wanted = Some(platform_name(&Os::Linux, self.architecture));
        if let Some(entry) = labelled.iter().find(|entry| platform_of(entry) == wanted) {
            return Ok(entry);
        }
        // One image may be listed under several tags.
        unlabelled.dedup_by_key(|entry| entry.digest());
        match unlabelled[..] {
            [only] => Ok(only),
            [] if !labelled.is_empty() => {
                Err(self.for_other_machines(&text::some_of(text::unique(labelled.into_iter().filter_map(platform_of)))))
            }
            _ => Err(self.not_one_image(unlabelled.len())),
        }
    }

    /// Read before any layer, so that a base for another machine costs no download.
    fn configuration(&self, document: &Extent) -> Result<ImageConfiguration> {
        let configuration: ImageConfiguration = self.parse(document)?;
        if *configuration.os() != Os::Linux || configuration.architecture() != self.architecture {
            return Err(self.for_other_machines(&platform_name(configuration.os(), configuration.architecture())));
        }
        Ok(configuration)
    }

    fn blob(&self, descriptor: &Descriptor) -> Result<Blob> {
        let sha256 = self.sha256_of(descriptor)?;
        match &self.source {
            Source::Registry(registry) => registry.blob(self.context, self.cache, sha256, descriptor.size()),
            Source::Disk(members) => self.verified(self.member(members, &format!("blobs/sha256/{sha256}"))?, sha256),
        }
    }

    fn sha256_of<'a>(&self, descriptor: &'a Descriptor) -> Result<&'a str> {
        match descriptor.digest().algorithm() {
            DigestAlgorithm::Sha256 => Ok(descriptor.digest().digest()),
            other => Err(self.invalid(format!("it has a {other} digest, and only sha256 is supported"))),
        }
    }

    fn member<'a>(&self, members: &'a Members, name: &str) -> Result<&'a Extent> {
        members.get(name).ok_or_else(|| self.invalid(format!("it is cut short, or lacks {name}")))
    }

    fn verified(&self, extent: &Extent, sha256: &str) -> Result<Blob> {
        let blob = Blob { sha256: sha256.into(), extent: extent.clone() };
        blob.verify(&format!("a part of the base {}", self.name), COPY_AGAIN)?;
        Ok(blob)
    }

    fn parse<T: DeserializeOwned>(&self, document: &Extent) -> Result<T> {
        serde_json::from_slice(&document.read_document()?)
            .map_err(|error| self.invalid(format!("one of its documents cannot be read: {error}")))
    }

    fn invalid(&self, reason: impl Into<String>) -> Error {
        UsageError::InvalidBase { base: self.name.into(), reason: reason.into() }.into()
    }

    fn not_one_image(&self, count: usize) -> Error {
        self.invalid(format!("it holds {}", text::count(count, "image")))
    }

    fn for_other_machines(&self, found: &str) -> Error {
        let wanted = platform_name(&Os::Linux, self.architecture);
        UsageError::UnsuitableBase {
            problem: format!("the base {} is for {found}, and the environment for {wanted}", self.name),
            hint: format!("name a base for {wanted} with --base, or another locked platform with --platform"),
        }
        .into()
    }
}

fn platform_name(system: &Os, architecture: &Arch) -> String {
    format!("{system}/{architecture}")
}
