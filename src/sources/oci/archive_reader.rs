//! The members of an image on disk: a tar archive, compressed or not, or a folder. They are read where they lie.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use oci_spec::image::MediaType;
use tempfile::NamedTempFile;

use crate::{
    model::error::Result,
    sources::oci::{blob::Extent, blob_cache::BlobCache},
    util::{files, paths},
};

/// What an OCI layout starts from.
pub const INDEX: &str = "index.json";
/// What `docker save` wrote in its place before version 25.
pub const DOCKER_MANIFEST: &str = "manifest.json";

pub struct Members {
    by_name: HashMap<PathBuf, Extent>,
    _uncompressed: Option<NamedTempFile>,
}

impl Members {
    pub fn of(path: &Path, cache: &BlobCache) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self { by_name: in_folder(path)?, _uncompressed: None });
        }
        let stored = Extent::of_file(path)?;
        if stored.layer_type()? == MediaType::ImageLayer {
            return Ok(Self { by_name: in_tar(path)?, _uncompressed: None });
        }
        let mut uncompressed = cache.new_file()?;
        io::copy(&mut stored.open_uncompressed()?, &mut uncompressed)?;
        Ok(Self { by_name: in_tar(uncompressed.path())?, _uncompressed: Some(uncompressed) })
    }

    pub fn get(&self, name: &str) -> Option<&Extent> {
        self.by_name.get(&paths::normalize(name.as_ref()))
    }
}

/// Whether this is an uncompressed archive of an OCI layout, as cuenv writes them.
pub fn is_image(path: &Path) -> bool {
    in_tar(path).is_ok_and(|members| members.contains_key(Path::new("oci-layout")))
}

fn in_folder(folder: &Path) -> Result<HashMap<PathBuf, Extent>> {
    let mut members = HashMap::new();
    for path in files::files_under(&folder.join("blobs"))?.into_iter().chain([folder.join(INDEX)]) {
        if path.is_file() {
            members.insert(paths::relative_to(&path, folder), Extent::of_file(&path)?);
        }
    }
    Ok(members)
}

/// What follows any damage is left out, and so is reported as missing once it is asked for.
fn in_tar(path: &Path) -> Result<HashMap<PathBuf, Extent>> {
    let mut archive = tar::Archive::new(fs_err::File::open(path)?);
    let mut members = HashMap::new();
    let mut links = Vec::new();
    for entry in archive.entries_with_seek()?.map_while(io::Result::ok) {
        let name = paths::normalize(&entry.path()?);
        if entry.header().entry_type().is_file() {
            members.insert(name, Extent { path: path.into(), offset: entry.raw_file_position(), size: entry.size() });
        } else if let Some(target) = entry.link_name()? {
            links.push((paths::normalize(&name.with_file_name("").join(target)), name));
        }
    }
    // Docker and Podman link a layer that they have written already.
    for (target, name) in links {
        if let Some(extent) = members.get(&target).cloned() {
            members.insert(name, extent);
        }
    }
    Ok(members)
}
