//! Text as people save it.

use std::{
    io::{self, Read},
    path::Path,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use crate::util::error::{InputError, Result};

/// The largest hand-written input: a project file, a template, a settings file.
pub const INPUT_LIMIT: u64 = 1 << 20;

/// Reads a hand-written file.
pub fn read(path: &Path) -> Result<String, InputError> {
    read_up_to(path, INPUT_LIMIT)
}

pub fn read_up_to(path: &Path, limit: u64) -> Result<String, InputError> {
    Ok(decode(&read_bytes(path, limit)?))
}

pub fn read_standard_input() -> Result<String, InputError> {
    Ok(decode(&take_all(io::stdin(), Path::new("the input"), INPUT_LIMIT)?))
}

pub fn open(path: &Path) -> Result<std::fs::File, InputError> {
    std::fs::File::open(path).map_err(|reason| InputError::Unreadable { path: path.into(), reason })
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, InputError> {
    take_all(open(path)?, path, limit)
}

fn take_all(reader: impl Read, path: &Path, limit: u64) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    reader
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|reason| InputError::Unreadable { path: path.into(), reason })?;
    if bytes.len() as u64 > limit {
        return Err(InputError::TooLarge { file: path.display().to_string(), limit });
    }
    Ok(bytes)
}

/// UTF-8, UTF-16 with its byte order mark, or a code page that is guessed, with any line ending, as plain `\n` text.
pub fn decode(bytes: &[u8]) -> String {
    with_plain_line_ends(&encoding_of(bytes).decode(bytes).0)
}

/// For bytes with no byte order mark.
pub fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // The detector takes its default from a country, and Windows-1252 is the one for France.
    detector.guess(Some(b"fr"), Utf8Detection::Allow)
}

pub fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let clean = "name: müller €\nx: 1\n";
        let windows = clean.replace('\n', "\r\n");
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        for saved in [
            format!("\u{feff}{windows}").into_bytes(),
            utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
            utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
            b"name: m\xfcller \x80\rx: 1\r".to_vec(),
        ] {
            assert_eq!(decode(&saved), clean);
        }
    }

    #[test]
    fn western_letters_are_not_taken_for_another_code_page() {
        for text in
            ["# José Muñoz", "A: Größe", "# ø", "# São João", "numpy\u{a0}# ½ °C", "# Þórður", "# à è ì ò ù", "# ©"]
        {
            let latin: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
            assert_eq!(decode(&latin), text);
        }
    }
}
