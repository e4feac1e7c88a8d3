//! Reads the files that a manifest names.

use std::path::Path;

use encoding_rs::{UTF_8, WINDOWS_1252};

use crate::{
    discover::requirements_file,
    model::{
        error::Result,
        inputs::Inputs,
        manifest::Manifest,
        pip_requirement::PipRequirement,
        requests::{FileDigests, Requests},
    },
    util::{digest, error::InputError, files, text_file},
};

/// The files in which a Python project declares its dependencies.
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

pub fn read(manifest: Manifest) -> Result<Inputs> {
    let pip = requirements_file::gather(&manifest.pip, &manifest.base)?;
    let mut digests = FileDigests::default();
    let mut watched = Vec::new();
    if let Some(path) = manifest.template_file() {
        digests.template = Some(digest_of(&text_file::read_bytes(&path, text_file::INPUT_LIMIT)?));
        watched.push(path);
    }
    for (tree, _) in pip.requirements.iter().filter_map(PipRequirement::local_path) {
        for written in PROJECT_FILES.map(|name| format!("{tree}/{name}")) {
            let path = manifest.base.join(&written);
            if files::exists(&path)? {
                digests.local_projects.push((written, project_file_digest(&path)?));
                watched.push(path);
            }
        }
    }
    watched.extend(pip.files.iter().cloned());
    Ok(Inputs { requests: Requests::of(&manifest, &pip, &digests), manifest, pip, files: watched })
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
