//! Takes this machine's paths out of what was made on it.

use std::{borrow::Cow, cmp::Reverse, path::Path};

use regex::bytes::{Captures, Regex};
use url::Url;

/// What stands in a text for a folder that the image does not have.
const ELSEWHERE: &str = "/build";

#[derive(Clone, Default)]
pub struct Mask {
    /// Each spelling of a folder, and what it becomes in a text.
    replacements: Vec<(String, String)>,
}

impl Mask {
    pub fn hiding(self, folder: &Path) -> Self {
        self.moving(folder, ELSEWHERE.as_ref())
    }

    pub fn moving(mut self, folder: &Path, to: &Path) -> Self {
        let in_url = Url::from_file_path(folder).ok().map(|url| url.path().to_string());
        for spelling in in_url.into_iter().chain([folder.display().to_string()]) {
            let spelling = spelling.trim_end_matches('/');
            // A single name, such as `/app`, is as likely to mean something else.
            if spelling.matches('/').count() > 1 {
                self.replacements.push((spelling.into(), to.display().to_string()));
            }
        }
        self.replacements.sort_by_key(|(spelling, _)| Reverse(spelling.len()));
        self
    }

    pub fn text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        // The folder `/a/lab` is no part of `/a/lab2`.
        self.replace(text, r"(?-u:\b{end-half})", |_, replacement| replacement.into())
    }

    pub fn string(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.text(text.as_bytes())).into_owned()
    }

    /// Every byte keeps its place, so a shorter path is padded with slashes, and a longer one is blanked.
    pub fn binary<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(bytes, "", |found, replacement| {
            let width = found.len();
            if replacement.len() <= width { format!("{replacement:/>width$}") } else { format!("{:_<width$}", "/") }
        })
    }

    fn replace<'a>(&self, bytes: &'a [u8], boundary: &str, new: impl Fn(&str, &str) -> String) -> Cow<'a, [u8]> {
        if self.replacements.is_empty() {
            return bytes.into();
        }
        let groups: Vec<_> =
            self.replacements.iter().map(|(old, _)| format!("({}){boundary}", regex::escape(old))).collect();
        let pattern = Regex::new(&groups.join("|")).expect("the paths are escaped");
        pattern.replace_all(bytes, |found: &Captures| {
            let place = found.iter().skip(1).position(|group| group.is_some()).unwrap_or_default();
            let (old, replacement) = &self.replacements[place];
            new(old, replacement)
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_longest_folder_wins_and_a_binary_keeps_its_length() {
        let mask = Mask::default()
            .hiding("/home/a b".as_ref())
            .moving("/home/a b/env/7".as_ref(), "/opt/env".as_ref())
            .hiding("/a/b".as_ref())
            .hiding("/app".as_ref());
        assert_eq!(
            mask.string("/home/a b/env/7/lib file:///home/a%20b/x /apple /a/b2"),
            "/opt/env/lib file:///build/x /apple /a/b2"
        );
        assert_eq!(&*mask.binary(b"\0/home/a b/env/7/lib\0/a/b/c.h\0"), b"\0////////opt/env/lib\0/___/c.h\0");
    }
}
