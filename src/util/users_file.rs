//! Edits a file of the user's, so that only its text changes: not its owner, its mode, its encoding or its other lines.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, ErrorKind, Write},
    path::Path,
};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::util::{
    error::{InputError, Result},
    files, os, paths, text_file,
};

/// `original` as it would be saved with this text. Lines that stay keep their bytes.
pub fn with_text(path: &Path, original: &[u8], text: &str) -> Result<Vec<u8>, InputError> {
    let (encoding, mark_length) = Encoding::for_bom(original).unwrap_or_else(|| (text_file::encoding_of(original), 0));
    let (mark, body) = original.split_at(mark_length);
    let newline = encode(encoding, "\n").unwrap_or_default();
    let decode = |bytes| encoding.decode_without_bom_handling(bytes).0;
    let old_text = decode(body);
    let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| old_text.contains(end)).unwrap_or("\n");

    let mut old_lines = HashMap::<String, VecDeque<&[u8]>>::new();
    let mut rest = body;
    while let Some(position) = rest.chunks(newline.len()).position(|unit| unit == newline) {
        let line;
        (line, rest) = rest.split_at((position + 1) * newline.len());
        old_lines.entry(text_file::with_plain_line_ends(&decode(line))).or_default().push_back(line);
    }
    let mut bytes = mark.to_vec();
    for line in text.split_inclusive('\n') {
        match old_lines.get_mut(line).and_then(VecDeque::pop_front) {
            Some(old) => bytes.extend(old),
            None => bytes.extend(encode(encoding, &line.replace('\n', line_end)).ok_or_else(|| {
                let problem =
                    format!("{} is saved as {}, which cannot hold `{}`", path.display(), encoding.name(), line.trim());
                InputError::invalid_file(problem, "save it as UTF-8")
            })?),
        }
    }
    Ok(bytes)
}

/// encoding_rs reads UTF-16, and does not write it.
fn encode(encoding: &'static Encoding, text: &str) -> Option<Vec<u8>> {
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let unit = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Some(text.encode_utf16().flat_map(unit).collect());
    }
    let (bytes, _, has_lost_some) = encoding.encode(text);
    (!has_lost_some).then(|| bytes.into_owned())
}

/// By rename where that loses nothing, else in place. A file that root adds belongs to its folder's owner.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = &paths::real(path);
    let Some(existing) = os::stored(path) else {
        files::write_atomic(path, bytes)?;
        give_to_owner_of_folder(path);
        return Ok(());
    };
    if existing.links == 1 {
        match replace(path, bytes) {
            // It is mounted on its own, as by `docker run -v`; or it, or its folder, is someone else's.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ResourceBusy
                        | ErrorKind::PermissionDenied
                        | ErrorKind::InvalidInput
                        | ErrorKind::ReadOnlyFilesystem
                ) => {}
            replaced => return Ok(replaced?),
        }
    }
    let old = fs_err::read(path)?;
    Ok(overwrite(path, bytes).inspect_err(|_| drop(overwrite(path, &old)))?)
}

/// For what root makes in a repository that is mounted into a container.
pub fn give_to_owner_of_folder(path: &Path) {
    if os::is_root() {
        let _ = os::copy_owner(path.parent().unwrap_or(path), path);
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = files::staging_path(path);
    let write = || {
        let mut file = os::create_private(&staged)?;
        file.write_all(bytes)?;
        os::copy_owner(path, &staged)?;
        file.set_permissions(fs_err::metadata(path)?.permissions())?;
        file.sync_data()?;
        drop(file);
        os::rename(&staged, path)
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&staged)))
}

/// One write that covers all the old text, so that a kill leaves at most some blank lines.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs_err::OpenOptions::new().write(true).open(path)?;
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().max(file.metadata()?.len() as usize), b'\n');
    file.write_all(&padded)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_line(original: &[u8], line: &str) -> Result<Vec<u8>, InputError> {
        with_text("f".as_ref(), original, &(text_file::decode(original) + line))
    }

    #[test]
    fn an_added_line_leaves_every_other_byte() {
        let utf16 = |text: &str| encode(UTF_16LE, text).unwrap();
        for (original, added) in [
            (b"# \xd5\xe2\xca\xc7\xd6\xd0\xce\xc4\r\na: 1\r\n".to_vec(), b"b: 2\r\n".to_vec()),
            (b"a: 1\nmixed: 1\r\n# \x81\n".to_vec(), b"b: 2\r\n".to_vec()),
            (b"a: 1\r".to_vec(), b"b: 2\r".to_vec()),
            ("\u{feff}# é\n".into(), b"b: 2\n".to_vec()),
            (utf16("\u{feff}# \u{a0a}\r\n"), utf16("b: 2\r\n")),
        ] {
            assert_eq!(with_line(&original, "b: 2\n").unwrap(), [original, added].concat());
        }
    }

    #[test]
    fn text_that_the_encoding_lacks_is_refused() {
        assert!(with_line(b"# M\xfcller\n", "- ./数据\n").unwrap_err().to_string().contains("windows-1252"));
    }
}
