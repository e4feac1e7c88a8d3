//! What the readers of `pyproject.toml` and `pixi.toml` share.

use std::{collections::HashSet, path::Path};

use toml::Value;

use crate::{
    discover::formats::declared::Declared,
    model::{error::Result, source_line::SourceLine, version::Version},
    regex,
    util::{error::InputError, text},
};

pub fn parse(file: &str, text: &str) -> Result<Value, InputError> {
    text.parse().map(Value::Table).map_err(|error: toml::de::Error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1;
        InputError::invalid_file(format!("{file}:{line}: not valid TOML: {}", error.message()), "correct that line")
    })
}

/// The value at a path such as `tool.uv.index`.
pub fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, key| value.get(key))
}

pub fn text_at<'a>(value: &'a Value, path: &str) -> Option<&'a str> {
    at(value, path)?.as_str()
}

pub fn is_true(value: &Value, path: &str) -> bool {
    at(value, path).and_then(Value::as_bool) == Some(true)
}

pub fn pairs<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    at(value, path).and_then(Value::as_table).into_iter().flatten()
}

/// A single value counts as a list of one.
pub fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    at(value, path).map_or(&[], as_list)
}

pub fn texts<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    items(value, path).iter().filter_map(Value::as_str)
}

pub struct TomlReader<'a> {
    file: &'a str,
    text: &'a str,
    added_pip_lines: HashSet<String>,
    pub declared: Declared,
}

impl<'a> TomlReader<'a> {
    pub fn new(file: &'a str, text: &'a str, folder: &Path) -> Self {
        Self { file, text, added_pip_lines: HashSet::new(), declared: Declared::in_folder(folder) }
    }

    /// Parsed values have lost their positions, so this is the first line that holds `words`.
    pub fn line_of(&self, words: &str) -> SourceLine {
        SourceLine::new(self.file, self.text.lines().position(|line| line.contains(words)).unwrap_or(0) + 1)
    }

    /// `words` is how the file spells some of it.
    pub fn add_pip(&mut self, words: &str, text: String) -> Result<()> {
        if !self.added_pip_lines.insert(text.clone()) {
            return Ok(());
        }
        let line = self.line_of(words);
        self.declared.add_pip(&text, &line).map_err(|error| error.at(line))
    }

    pub fn add_conda(&mut self, words: &str, text: &str) -> Result<()> {
        let line = self.line_of(words);
        self.declared.add_conda(text, &line).map_err(|error| error.at(line))
    }

    pub fn add_index(&mut self, url: &str) -> Result<()> {
        self.add_pip(url, format!("--extra-index-url {url}"))
    }

    pub fn leave_out(&mut self, kind: &str, name: &str) {
        let reason = "it is optional; add what you need from it with `cuenv add`";
        self.declared.repairs.add(format!("left out the {kind} `{name}`"), reason);
    }

    /// Of the optional parts in this table, takes the last that is for GPUs and leaves out the others.
    pub fn take_gpu_part<'v>(&mut self, kind: &str, root: &'v Value, path: &str) -> Option<(&'v String, &'v Value)> {
        let taken = pairs(root, path).filter(|(name, _)| regex!(r"(?i)gpu|cuda|^cu[0-9]").is_match(name)).last();
        if let Some((name, _)) = taken {
            self.declared.repairs.add(format!("took the {kind} `{name}`"), "it is the one for GPUs");
        }
        for (name, _) in pairs(root, path).filter(|part| Some(*part) != taken) {
            self.leave_out(kind, name);
        }
        taken
    }
}

/// The pip line for a dependency that is given by a path, a repository or a URL.
pub fn direct_line(name: &str, source: &Value) -> Option<String> {
    if let Some(path) = text_at(source, "path") {
        let flag = if is_true(source, "editable") || is_true(source, "develop") { "-e " } else { "" };
        let start = if path.starts_with(['.', '/']) { "" } else { "./" };
        return Some(format!("{flag}{start}{path}"));
    }
    if let Some(repository) = text_at(source, "git") {
        let revision = ["rev", "tag", "branch"].iter().find_map(|key| text_at(source, key));
        let revision = revision.map(|revision| format!("@{revision}")).unwrap_or_default();
        let inside =
            text_at(source, "subdirectory").map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
        return Some(format!("{name} @ git+{}{revision}{inside}", repository.trim_start_matches("git+")));
    }
    Some(format!("{name} @ {}", text_at(source, "url")?))
}

/// The pip line for `name = "range"` or `name = { … }`, as Poetry and pixi write them.
pub fn pip_line(name: &str, value: &Value) -> String {
    let extras = text::join(texts(value, "extras"), ",");
    let name = if extras.is_empty() { name.into() } else { format!("{name}[{extras}]") };
    direct_line(&name, value).unwrap_or_else(|| {
        let range = standard_range(value.as_str().or(text_at(value, "version")).unwrap_or("*"));
        let marker = text_at(value, "markers").map(|marker| format!("; {marker}")).unwrap_or_default();
        format!("{name}{range}{marker}")
    })
}

/// Poetry's `^1.2`, `~1.2`, `1.2` and `*`, in the standard spelling.
pub fn standard_range(range: &str) -> String {
    let clause = |clause: &str| {
        let least = Version::of(clause.trim_start_matches(['^', '~', ' ']));
        match clause.as_bytes() {
            [b'^', ..] if least.major() > 0 => format!(">={least},<{}", u64::from(least.major()) + 1),
            [b'^', ..] | [b'~', b'0'..=b'9' | b' ', ..] => {
                format!(">={least},<{}.{}", least.major(), u64::from(least.minor()) + 1)
            }
            [b'0'..=b'9', ..] => format!("=={clause}"),
            _ => clause.replace(' ', ""),
        }
    };
    text::join(range.split(',').map(str::trim).filter(|clause| *clause != "*").map(clause), ",")
}
