//! A finished image: a base, the layers on top of it, and the two documents that describe them.

use jiff::Timestamp;
use oci_spec::image::{Config, History, ImageConfiguration, ImageManifestBuilder, MediaType, RootFs, SCHEMA_VERSION};
use serde::Serialize;

use crate::{
    model::error::Result,
    sources::oci::{
        base::Base,
        blob::{Blob, Layer},
        blob_cache::BlobCache,
        layer_writer,
    },
    util::error::SystemError,
};

pub struct Image {
    /// Its digest is the image's.
    pub manifest: Blob,
    pub configuration: Blob,
    /// The lowest first.
    pub layers: Vec<Layer>,
}

/// A layer, and what `docker history` is to say of it.
pub struct Addition {
    pub layer: Layer,
    pub description: String,
}

impl Image {
    pub fn assemble(cache: &BlobCache, base: &Base, additions: &[Addition], settings: Config) -> Result<Self> {
        let layers: Vec<_> = base.layers.iter().chain(additions.iter().map(|added| &added.layer)).cloned().collect();
        let mut rootfs = RootFs::default();
        rootfs.set_diff_ids(layers.iter().map(|layer| layer.diff_id.clone()).collect());
        let mut configuration = ImageConfiguration::default();
        configuration
            .set_created(Some(creation_time()))
            .set_os(base.configuration.os().clone())
            .set_architecture(base.configuration.architecture().clone())
            .set_variant(base.configuration.variant().clone())
            .set_config(Some(settings))
            .set_rootfs(rootfs)
            .set_history(Some(history(base, additions)));
        let configuration = cache.keep_bytes(&canonical_json(&configuration)?)?;

        let describe = |layer: &Layer| Ok(layer.blob.descriptor(layer.blob.extent.layer_type()?));
        let manifest = ImageManifestBuilder::default()
            .schema_version(SCHEMA_VERSION)
            .media_type(MediaType::ImageManifest)
            .config(configuration.descriptor(MediaType::ImageConfig))
            .layers(layers.iter().map(describe).collect::<Result<Vec<_>>>()?)
            .build()
            .expect("every required field is given");
        Ok(Self { manifest: cache.keep_bytes(&canonical_json(&manifest)?)?, configuration, layers })
    }

    /// All that the manifest names, each once.
    pub fn blobs(&self) -> Vec<&Blob> {
        let all = self.layers.iter().map(|layer| &layer.blob).chain([&self.configuration]);
        all.map(|blob| (&blob.sha256, blob)).collect::<indexmap::IndexMap<_, _>>().into_values().collect()
    }
}

/// Not the present, which would give each build another digest.
fn creation_time() -> String {
    Timestamp::constant(layer_writer::FILE_TIME as i64, 0).to_string()
}

fn history(base: &Base, additions: &[Addition]) -> Vec<History> {
    let step = |description: &str| {
        let mut step = History::default();
        step.set_created(Some(creation_time())).set_created_by(Some(description.into()));
        step
    };
    let mut steps = base.configuration.history().clone().unwrap_or_default();
    // A history is optional, but one that is there needs a step for each layer.
    if steps.iter().filter(|step| step.empty_layer() != Some(true)).count() != base.layers.len() {
        steps = vec![step("the base image"); base.layers.len()];
    }
    steps.extend(additions.iter().map(|added| step(&added.description)));
    steps
}

/// With sorted keys, since the library keeps labels and ports in hash maps.
pub fn canonical_json(document: &impl Serialize) -> Result<Vec<u8>> {
    let mut value = serde_json::to_value(document).map_err(|error| SystemError::from_library(&error))?;
    value.sort_all_objects();
    Ok(value.to_string().into())
}
