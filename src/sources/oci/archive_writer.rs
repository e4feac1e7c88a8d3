//! Writes an image as one tar file: an OCI layout, with the `manifest.json` that Docker before version 25 looks for.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use oci_client::Reference;
use oci_spec::image::{ANNOTATION_REF_NAME, ImageIndex, MediaType};
use serde_json::json;
use tar::EntryType;

use crate::{
    model::error::Result,
    sources::oci::{
        image::{self, Image},
        layer_writer,
    },
    util::{
        error::{SystemError, describe},
        files, interrupt, os,
    },
};

const BLOCK: u64 = 512;
/// Where Docker and Podman look for the whole name. Other tools take the standard annotation, which is just the tag.
const FULL_NAME: &str = "io.containerd.image.name";

/// It is written beside its path, and deleted when dropped unless it is finished.
pub struct ArchiveWriter {
    path: PathBuf,
    staged: PathBuf,
    file: File,
    /// What the image is called once it is loaded.
    name: Reference,
}

impl ArchiveWriter {
    pub fn create(path: &Path, name: Reference) -> Result<Self> {
        files::sweep_staged(path);
        let staged = files::staging_path(path);
        files::make_room(&staged)?;
        Ok(Self { path: path.into(), file: fs_err::File::create(&staged)?.into_file(), staged, name })
    }

    /// In place of any image that was written before.
    pub fn write(&mut self, image: &Image) -> Result<()> {
        self.file = fs_err::File::create(&self.staged)?.into_file();
        for (file_name, contents) in documents(image, &self.name)? {
            self.append(file_name, EntryType::Regular, contents.len() as u64, &contents[..])?;
        }
        // Apptainer does not make the folders that an archive leaves out.
        for folder in ["blobs/", "blobs/sha256/"] {
            self.append(folder, EntryType::Directory, 0, io::empty())?;
        }
        for blob in image.blobs().into_iter().chain([&image.manifest]) {
            interrupt::check()?;
            self.append(&blob.name_in_archive(), EntryType::Regular, blob.size(), blob.extent.open()?)?;
        }
        Ok(self.file.write_all(&[0; 2 * BLOCK as usize]).map_err(|error| self.failure(&error))?)
    }

    /// Gives it its name.
    pub fn finish(self) -> Result<()> {
        interrupt::check()?;
        Ok(os::rename(&self.staged, &self.path)?)
    }

    /// Not through `tar::Builder`, which would keep the kernel from copying file to file.
    fn append(&mut self, name: &str, kind: EntryType, size: u64, mut contents: impl Read) -> Result<()> {
        let mut header = layer_writer::header(kind, kind.is_dir(), size);
        header.set_path(name)?;
        header.set_cksum();
        let mut write = |file: &mut File| {
            file.write_all(header.as_bytes())?;
            if io::copy(&mut contents, file)? != size {
                return Err(io::Error::other(format!("{name} changed while it was being copied")));
            }
            file.write_all(&vec![0; (size.next_multiple_of(BLOCK) - size) as usize])
        };
        Ok(write(&mut self.file).map_err(|error| self.failure(&error))?)
    }

    fn failure(&self, error: &io::Error) -> SystemError {
        io::Error::new(error.kind(), format!("cannot write {}: {}", self.path.display(), describe(error))).into()
    }
}

impl Drop for ArchiveWriter {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.staged);
    }
}

fn documents(image: &Image, name: &Reference) -> Result<[(&'static str, Vec<u8>); 3]> {
    let mut manifest = image.manifest.descriptor(MediaType::ImageManifest);
    let tag = name.tag().unwrap_or_default();
    manifest.set_annotations(Some([(ANNOTATION_REF_NAME.into(), tag.into()), (FULL_NAME.into(), name.whole())].into()));
    let mut index = ImageIndex::default();
    index.set_media_type(Some(MediaType::ImageIndex)).set_manifests(vec![manifest]);
    let for_docker = json!([{
        "Config": image.configuration.name_in_archive(),
        "RepoTags": [name.whole()],
        "Layers": Vec::from_iter(image.layers.iter().map(|layer| layer.blob.name_in_archive())),
    }]);
    Ok([
        ("oci-layout", image::canonical_json(&json!({"imageLayoutVersion": "1.0.0"}))?),
        ("index.json", image::canonical_json(&index)?),
        ("manifest.json", image::canonical_json(&for_docker)?),
    ])
}
