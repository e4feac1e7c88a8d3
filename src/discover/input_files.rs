//! Reads the files that a manifest names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use encoding_rs::{UTF_8, WINDOWS_1252};

use crate::{
    discover::{
        build_inputs::{self, PROJECT_FILES},
        requirements_file,
    },
    model::{
        error::Result,
        inputs::Inputs,
        manifest::Manifest,
        pip_input::PipInput,
        pip_requirement::PipRequirement,
        requests::{FileDigests, Requests},
    },
    regex,
    util::{digest, error::InputError, files, paths, text_file},
};

const PATCH_LIMIT: u64 = 16 << 20;

/// Its variants and groups count toward the requests and the files, but their packages are not among its own.
pub fn read(manifest: Manifest) -> Result<Inputs> {
    let variants = manifest.variants.iter().map(|variant| ("variant", variant.name.clone(), variant.alone(&manifest)));
    let groups = manifest.groups.iter().map(|(name, group)| ("group", name.clone(), group.alone(&manifest)));
    let parts: Vec<_> = variants.chain(groups).collect();
    let mut inputs = read_own(manifest)?;
    for (kind, name, part) in parts {
        let part = read_own(part)?;
        inputs.requests.add_part(kind, &name, &part.requests);
        inputs.files.extend(part.files);
        if let Some(digests) = part.build_inputs {
            inputs.build_inputs.get_or_insert_default().extend(digests);
        }
    }
    Ok(inputs)
}

fn read_own(manifest: Manifest) -> Result<Inputs> {
    let pip = requirements_file::gather(&manifest.pip, &manifest.base)?;
    let mut digests = FileDigests::default();
    let mut watched = pip.files.clone();
    if let Some(path) = manifest.template_file() {
        digests.template = Some(digest_of(&text_file::read_bytes(&path, text_file::INPUT_LIMIT)?));
        watched.push(path);
    }
    for (tree, _) in pip.requirements.iter().filter_map(PipRequirement::local_path) {
        for written in PROJECT_FILES.map(|name| format!("{tree}/{name}")) {
            let path = manifest.base.join(&written);
            if files::exists(&path)? {
                digests.local_projects.push((written, project_file_digest(&path)?));
            }
        }
    }
    let build_inputs = read_build_inputs(&pip, &manifest.base, &mut watched)?;
    let mut patches = BTreeMap::new();
    for (package, file) in &manifest.patches {
        let path = manifest.base.join(file);
        patches.insert(package.clone(), read_patch(&path)?);
        watched.push(path);
    }
    Ok(Inputs {
        requests: Requests::of(&manifest, &pip, &digests),
        manifest,
        pip,
        build_inputs,
        patches,
        files: watched,
    })
}

/// Its lines end as those of the files that it is for, unless its own first line shows that it was converted.
fn read_patch(path: &Path) -> Result<String> {
    let bytes = text_file::read_bytes(path, PATCH_LIMIT)?;
    let text = text_file::encoding_of(&bytes).decode(&bytes).0;
    let is_converted = text.split('\n').next().is_some_and(|first| first.contains('\r'));
    let text = if is_converted { text_file::with_plain_line_ends(&text) } else { text.into_owned() };
    // An editor may drop the last line end. A diff says in words where a file has none.
    Ok(if text.ends_with('\n') { text } else { text + "\n" })
}

/// The folders of the local projects that are asked for, by path or by `file:` URL.
pub fn local_trees(pip: &PipInput, base: &Path) -> Vec<PathBuf> {
    let place = |asked: &PipRequirement| match asked.local_path() {
        Some((path, _)) => Some(PathBuf::from(path)),
        None => Some(requirements_file::path_in(
            regex!(r"(?:^|[@ ])(file:[^\s#;]+)").captures(asked.as_str())?.get(1)?.as_str(),
        )),
    };
    let places = pip.requirements.iter().filter_map(place).map(|path| paths::normalize(&base.join(path)));
    places.filter(|path| path.is_dir()).collect()
}

fn read_build_inputs(
    pip: &PipInput,
    base: &Path,
    watched: &mut Vec<PathBuf>,
) -> Result<Option<BTreeMap<String, String>>> {
    let trees = local_trees(pip, base);
    let mut digests = BTreeMap::new();
    for tree in &trees {
        // A tree outside the project may be named by its full path, and the project be anywhere.
        let name = if tree.starts_with(base) { paths::relative_text(tree, base) } else { paths::file_name(tree) };
        for path in PROJECT_FILES.map(|name| tree.join(name)).into_iter().chain(build_inputs::of(tree)) {
            if files::exists(&path)? {
                let inside = paths::with_slashes(&paths::relative_to(&path, tree));
                digests.insert(format!("{name}/{inside}"), project_file_digest(&path)?);
            }
            watched.push(path);
        }
        // A file that is added there may be read too.
        watched.push(tree.join("requirements"));
    }
    Ok((!trees.is_empty()).then_some(digests))
}

fn project_file_digest(path: &Path) -> Result<String> {
    match text_file::read_bytes(path, text_file::INPUT_LIMIT) {
        // It is the project's own file, which cuenv's limit must not refuse.
        Err(InputError::TooLarge { .. }) => Ok(digest_of(b"")),
        bytes => Ok(digest_of(&bytes?)),
    }
}

/// Locks store this, so it cannot rest on a guessed code page: format 1 takes what is not Unicode as Windows-1252.
fn digest_of(bytes: &[u8]) -> String {
    let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    digest::short(text_file::with_plain_line_ends(&encoding.decode(bytes).0), 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_depends_on_no_guess_and_no_line_ending() {
        let gbk = b"# \xd5\xe2\xca\xc7\xd6\xd0\xce\xc4\xd7\xa2\xca\xcd\r\n";
        assert_eq!(digest_of(gbk), digest::short("# ÕâÊÇÖÐÎÄ×¢ÊÍ\n", 16));
        assert_eq!(digest_of(b"\xff\xfea\0\r\0\n\0"), digest::short("a\n", 16));
    }
}
