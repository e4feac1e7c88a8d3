//! setuptools' `setup.cfg`.

use std::path::Path;

use crate::{
    discover::formats::declared::{self, Declared},
    model::{error::Result, source_line::SourceLine},
    regex,
    util::text,
};

/// A key with its value, line by line, since each requirement is cited by its own line.
struct Entry<'a> {
    section: &'a str,
    key: String,
    lines: Vec<(usize, &'a str)>,
}

pub fn read(file: &str, text: &str, folder: &Path) -> Result<Declared> {
    let entries = entries(text);
    let value = |section: &str, key: &str| {
        let entry = entries.iter().find(|entry| entry.section == section && entry.key == key)?;
        Some(text::join(entry.lines.iter().map(|(_, line)| line), ""))
    };
    let mut declared = Declared::in_folder(folder);
    declared.manifest.name = value("metadata", "name");
    declared.python_range = value("options", "python_requires");
    let is_extra = |entry: &&Entry| entry.section == "options.extras_require";
    let for_gpus = declared::part_for_gpus(entries.iter().filter(is_extra), |entry| &entry.key);
    for extra in entries.iter().filter(is_extra) {
        declared.note_optional_part("extra", &extra.key, for_gpus.is_some_and(|taken| taken.key == extra.key));
    }
    let required = entries.iter().filter(|entry| entry.section == "options" && entry.key == "install_requires");
    for entry in required.chain(for_gpus) {
        let lines = with_references_followed(entry, &entries);
        for (number, text) in &lines {
            let line = SourceLine::new(file, *number);
            for item in items(text, lines.len()) {
                declared.add_pip(&item, &line).map_err(|error| error.at(&line))?;
            }
        }
    }
    Ok(declared)
}

/// A line `%(base)s` stands for the value of that key in the same section, or in `[DEFAULT]`.
fn with_references_followed<'a>(entry: &'a Entry, entries: &'a [Entry]) -> Vec<(usize, &'a str)> {
    let mut left: Vec<_> = entries.iter().filter(|other| [entry.section, "DEFAULT"].contains(&other.section)).collect();
    let mut lines = entry.lines.clone();
    while let Some((index, meant)) = lines.iter().enumerate().find_map(|(index, (_, text))| {
        let key = text.strip_prefix("%(")?.strip_suffix(")s")?.to_lowercase().replace('-', "_");
        Some((index, left.iter().position(|other| other.key == key)?))
    }) {
        lines.splice(index..=index, left.remove(meant).lines.iter().copied());
    }
    lines
}

fn items(text: &str, lines_in_value: usize) -> Vec<String> {
    match text.strip_prefix("file:") {
        Some(files) => files.split(',').map(|file| format!("-r {}", text::shell_word(file.trim()))).collect(),
        // On one line a semicolon parts the items, so there is no marker.
        None if lines_in_value == 1 => text.split(';').map(String::from).collect(),
        None => vec![text.into()],
    }
}

fn entries(text: &str) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut section = "";
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !regex!(r"^\s*([#;]|$)").is_match(line)) {
        if let Some(entry) =
            entries.last_mut().filter(|entry| entry.section == section && line.starts_with([' ', '\t']))
        {
            entry.lines.push((index + 1, line.trim()));
        } else if let Some(header) = line.trim().strip_prefix('[') {
            section = header.split(']').next().unwrap_or(header);
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            entries.push(Entry {
                section,
                key: key.trim().to_lowercase().replace('-', "_"),
                lines: vec![(index + 1, value.trim())],
            });
        }
    }
    entries
}
