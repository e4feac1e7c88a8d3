//! What a base image's file system holds, as far as it matters to what goes on top: its libraries and links.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use rattler_digest::{HashingReader, Sha256};
use serde::{Deserialize, Serialize};

use crate::{
    model::{
        error::Result,
        errors::{source::SourceError, usage::UsageError},
        version::Version,
    },
    regex,
    sources::oci::{
        base::Base,
        blob::{self, Layer},
        blob_cache::BlobCache,
    },
    util::{
        binary::{elf, library_name},
        error::describe,
        interrupt, paths, text,
    },
};

/// Deletes the file of the name that follows, from the layers below.
const WHITEOUT: &str = ".wh.";
/// Empties its folder in the layers below.
const OPAQUE: &str = ".wh..wh..opq";
/// Several times any glibc with its debug information.
const LIBC_LIMIT: u64 = 64 << 20;
const LINK_LIMIT: usize = 40;

/// By their absolute paths in the image.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BaseFiles(BTreeMap<PathBuf, Kind>);

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Link(PathBuf),
    Library,
    Glibc(Version),
}

impl BaseFiles {
    /// Reads all its layers, once for each base.
    pub fn of(base: &Base, cache: &BlobCache) -> Result<Self> {
        let layers = base.layers.iter().map(|layer| format!("{} {}", layer.blob.sha256, layer.diff_id));
        let key = format!("files of {}", text::join(layers, " "));
        if let Some(known) = cache.note(&key)? {
            return Ok(known);
        }
        let mut files = Self::default();
        for layer in &base.layers {
            files.apply(base, layer)?;
        }
        cache.keep_note(&key, &files)?;
        Ok(files)
    }

    fn apply(&mut self, base: &Base, layer: &Layer) -> Result<()> {
        let mut contents = HashingReader::<_, Sha256>::new(layer.blob.extent.open_uncompressed()?);
        // umoci leaves out the padding after the last file, and runtimes do without it.
        let padding = io::repeat(0).take(1024);
        let read = self.apply_archive((&mut contents).chain(padding));
        interrupt::check()?;
        read.map_err(|error| UsageError::InvalidBase {
            base: base.name.clone(),
            reason: format!("its layer {} cannot be read: {}", layer.blob.digest(), describe(&error)),
        })?;
        let found = blob::digest_of(&hex::encode(contents.finalize().1));
        if found != layer.diff_id {
            return Err(SourceError::HashMismatch {
                what: format!("a layer of the base {}", base.name),
                found,
                expected: layer.diff_id.clone(),
                hint: "the base image is damaged; copy or save it again".into(),
            }
            .into());
        }
        Ok(())
    }

    fn apply_archive(&mut self, contents: impl Read) -> io::Result<()> {
        let mut archive = tar::Archive::new(contents);
        // Apart, since a layer's whiteouts leave its own files alone.
        let mut added = BTreeMap::new();
        for entry in archive.entries()? {
            interrupt::check().map_err(io::Error::other)?;
            let mut entry = entry?;
            let path = paths::normalize(&Path::new("/").join(entry.path()?.to_string_lossy().as_ref()));
            let name = paths::file_name(&path);
            self.0.remove(&path);
            if let Some(deleted) = name.strip_prefix(WHITEOUT) {
                self.remove_tree(&path.with_file_name(if name == OPAQUE { "" } else { deleted }));
            } else if entry.header().entry_type().is_symlink() {
                let target = entry.link_name()?.unwrap_or_default();
                added.insert(path, Kind::Link(target.to_string_lossy().as_ref().into()));
            } else if is_system_libc(&path) {
                added.insert(path, glibc_version(&mut entry)?.map_or(Kind::Library, Kind::Glibc));
            } else if library_name::is_shared_library(&name) {
                added.insert(path, Kind::Library);
            }
        }
        self.0.extend(added);
        // The digest covers the padding too.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
    }

    fn remove_tree(&mut self, tree: &Path) {
        let inside: Vec<_> = self.under(tree).cloned().collect();
        for path in inside {
            self.0.remove(&path);
        }
    }

    fn under(&self, tree: &Path) -> impl Iterator<Item = &PathBuf> {
        self.0.range(tree.to_path_buf()..).map(|(path, _)| path).take_while(move |path| path.starts_with(tree))
    }

    pub fn has_any_under(&self, tree: &Path) -> bool {
        self.under(tree).next().is_some()
    }

    pub fn glibc(&self) -> Option<&Version> {
        self.0.values().filter_map(|kind| if let Kind::Glibc(version) = kind { Some(version) } else { None }).min()
    }

    /// With the links to them.
    pub fn libraries(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys().filter(|path| library_name::is_shared_library(&paths::file_name(path)))
    }

    /// `folder` may be reached through links, as `/usr/local/cuda/lib64` is.
    pub fn libraries_in(&self, folder: &Path) -> Vec<&PathBuf> {
        let real = self.real(folder);
        self.libraries().filter(|path| path.parent() == Some(&real)).collect()
    }

    fn real(&self, path: &Path) -> PathBuf {
        let mut path = paths::normalize(path);
        for _ in 0..LINK_LIMIT {
            let as_link = |above: &Path| match self.0.get(above)? {
                Kind::Link(target) => Some(above.parent()?.join(target).join(path.strip_prefix(above).ok()?)),
                _ => None,
            };
            let Some(followed) = path.ancestors().find_map(as_link) else { break };
            path = paths::normalize(&followed);
        }
        path
    }
}

/// Not the one in a cross compiler's or another environment's folder.
fn is_system_libc(path: &Path) -> bool {
    regex!(r"^(/usr)?/lib(64)?(/[a-z0-9_]+-linux-gnu)?/libc(\.so\.6|-2\.[0-9]+\.so)$").is_match(&path.to_string_lossy())
}

/// From what it prints when it is run. A 32-bit one, installed beside the real one, has none.
fn glibc_version(library: impl Read) -> io::Result<Option<Version>> {
    let mut bytes = Vec::new();
    library.take(LIBC_LIMIT).read_to_end(&mut bytes)?;
    let banner = regex::bytes::Regex::new(r"release version ([0-9]+\.[0-9]+)").expect("a literal pattern is valid");
    let found = banner.captures(&bytes).filter(|_| elf::needs(&bytes[..]).is_some());
    Ok(found.map(|found| Version::of(String::from_utf8_lossy(&found[1]))))
}

#[cfg(test)]
mod tests {
    use tar::EntryType;

    use super::*;
    use crate::sources::oci::layer_writer::header;

    /// Each entry is a file, or `link>target`.
    fn layer(entries: &[&str]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for entry in entries {
            match entry.split_once('>') {
                Some((name, target)) => archive.append_link(&mut header(EntryType::Symlink, true, 0), name, target),
                None => archive.append_data(&mut header(EntryType::Regular, false, 0), entry, io::empty()),
            }
            .unwrap();
        }
        archive.into_inner().unwrap()
    }

    const TOOLKIT: [&str; 7] = [
        "usr/local/cuda>/etc/alternatives/cuda",
        "etc/alternatives/cuda>/usr/local/cuda-12",
        "usr/local/cuda-12/lib64>targets/lib",
        "usr/local/cuda-12/targets/lib/libcudart.so.12",
        "usr/local/cuda-12/targets/lib/libcufft.so.11",
        "opt/old/libold.so",
        "loop>loop",
    ];

    #[test]
    fn links_are_followed_and_later_layers_delete() {
        let mut files = BaseFiles::default();
        files.apply_archive(&layer(&TOOLKIT)[..]).unwrap();
        let later = ["usr/local/cuda-12/targets/lib/.wh.libcufft.so.11", "opt/libnew.so", "opt/.wh..wh..opq"];
        files.apply_archive(&layer(&later)[..]).unwrap();
        let names_in = |folder: &str| {
            text::join(files.libraries_in(folder.as_ref()).iter().map(|path| paths::file_name(path)), " ")
        };
        assert_eq!(
            ["/usr/local/cuda/lib64", "/opt", "/opt/old", "/loop/lib"].map(names_in),
            ["libcudart.so.12", "libnew.so", "", ""]
        );
    }

    #[test]
    fn no_damage_panics() {
        let clean = layer(&TOOLKIT);
        let mut random = fastrand::Rng::with_seed(9);
        let mut refused = 0;
        for _ in 0..500 {
            let mut bytes = clean[..random.usize(1..=clean.len())].to_vec();
            let place = random.usize(..bytes.len());
            bytes[place] = random.u8(..);
            refused += usize::from(BaseFiles::default().apply_archive(&bytes[..]).is_err());
        }
        assert!(refused > 400, "{refused}");
    }
}
