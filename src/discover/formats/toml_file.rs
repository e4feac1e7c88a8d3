//! What the readers of TOML files share.

use std::{collections::HashSet, path::Path};

use rattler_conda_types::Subdir;
use toml::Value;

use crate::{
    discover::formats::declared::{self, Declared},
    model::{error::Result, groups::Dependencies, markers, source_line::SourceLine},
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

/// For a JSON file with the same kinds of values.
pub fn parse_json(file: &str, text: &str) -> Result<Value, InputError> {
    serde_json::from_str(text).map_err(|error| {
        InputError::invalid_file(format!("{file}:{}: not valid JSON: {error}", error.line()), "correct that line")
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
    pub platform: Subdir,
    added_pip_lines: HashSet<String>,
    pub declared: Declared,
}

impl<'a> TomlReader<'a> {
    pub fn new(file: &'a str, text: &'a str, folder: &Path, platform: Subdir) -> Self {
        Self { file, text, platform, added_pip_lines: HashSet::new(), declared: Declared::in_folder(folder) }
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
        if is_pypi(url) { Ok(()) } else { self.add_pip(url, format!("--extra-index-url {url}")) }
    }

    /// The one among `indexes` that has this `name`.
    pub fn add_named_index(&mut self, indexes: &[Value], name: Option<&Value>) -> Result<()> {
        let index = indexes.iter().find(|index| name.is_some() && index.get("name") == name);
        index.and_then(|index| text_at(index, "url")).map_or(Ok(()), |url| self.add_index(url))
    }

    /// In place of PyPI.
    pub fn set_index(&mut self, url: &str) -> Result<()> {
        if is_pypi(url) { Ok(()) } else { self.add_pip(url, format!("--index-url {url}")) }
    }

    pub fn can_hold(&self, marker: Option<&str>) -> bool {
        marker.is_none_or(|marker| markers::can_hold_as_written(marker, self.platform))
    }

    pub fn leave_out(&mut self, kind: &str, name: &str) {
        self.declared.note_optional_part(kind, name, false);
    }

    /// Has `read` read a group apart from the rest. One that cannot be read is passed over, since nobody may want it.
    pub fn note_group(&mut self, name: &str, read: impl FnOnce(&mut TomlReader) -> Result<()>) {
        let base = &self.declared.manifest.base;
        let mut own = TomlReader::new(self.file, self.text, base, self.platform);
        if read(&mut own).is_ok() {
            let group = Dependencies { conda: own.declared.manifest.conda, pip: own.declared.pip.flattened_in(base) };
            self.declared.groups.insert(name.into(), group);
        }
    }

    /// Of the optional parts in this table, takes the one for GPUs and leaves out the others.
    pub fn take_gpu_part<'v>(&mut self, kind: &str, root: &'v Value, path: &str) -> Option<(&'v String, &'v Value)> {
        let taken = declared::part_for_gpus(pairs(root, path), |(name, _)| name);
        if let Some((name, _)) = taken {
            self.declared.note_optional_part(kind, name, true);
        }
        for (name, _) in pairs(root, path).filter(|part| Some(*part) != taken) {
            self.leave_out(kind, name);
        }
        taken
    }
}

/// Many files spell PyPI out, which is not meant to bypass the user's mirror.
pub fn is_pypi(url: &str) -> bool {
    regex!(r"^https?://pypi\.(python\.)?org/").is_match(url)
}

/// The pip line for a dependency that is given by a path, a repository or a URL. `name` may end in extras.
fn direct_line(name: &str, source: &Value) -> Option<String> {
    if let Some(path) = text_at(source, "path") {
        let flag = if is_true(source, "editable") || is_true(source, "develop") { "-e " } else { "" };
        let start = if path.starts_with(['.', '/']) { "" } else { "./" };
        return Some(format!("{flag}{start}{path}{}", &name[name.find('[').unwrap_or(name.len())..]));
    }
    if let Some(repository) = text_at(source, "git") {
        let repository = regex!(r"^([^@/:]+@[^:/]+):").replace(repository.trim_start_matches("git+"), "ssh://$1/");
        let revision = ["rev", "ref", "tag", "branch"].iter().find_map(|key| text_at(source, key));
        let revision = revision.map(|revision| format!("@{revision}")).unwrap_or_default();
        let inside =
            text_at(source, "subdirectory").map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
        return Some(format!("{name} @ git+{repository}{revision}{inside}"));
    }
    Some(format!("{name} @ {}", text_at(source, "url").or(text_at(source, "file"))?))
}

/// One dependency, in the parts that every format has in some spelling.
#[derive(Default)]
pub struct Dependency<'a> {
    pub name: &'a str,
    pub extras: Vec<&'a str>,
    /// In the standard spelling.
    pub range: String,
    /// A table that may give a path, a repository or a URL.
    pub source: Option<&'a Value>,
    /// All must hold.
    pub markers: Vec<String>,
}

impl<'a> Dependency<'a> {
    /// From `name = "range"` or `name = { … }`, with a range as pip writes it, a bare version or `*`.
    pub fn from_entry(name: &'a str, value: &'a Value) -> Self {
        let range = match written_range(value).trim() {
            "*" => String::new(),
            version if version.starts_with(|c: char| c.is_ascii_digit()) => format!("=={version}"),
            range => range.replace(' ', ""),
        };
        let markers =
            ["markers", "env-markers"].into_iter().filter_map(|key| text_at(value, key)).map(String::from).collect();
        Self { name, extras: texts(value, "extras").collect(), range, source: Some(value), markers }
    }

    pub fn marker(&self) -> Option<String> {
        match self.markers.as_slice() {
            [] => None,
            [marker] => Some(marker.clone()),
            several => Some(text::join(several.iter().map(|marker| format!("({marker})")), " and ")),
        }
    }

    pub fn pip_line(&self) -> String {
        let name =
            if self.extras.is_empty() { self.name.into() } else { format!("{}[{}]", self.name, self.extras.join(",")) };
        let marker = self.marker().map(|marker| format!("; {marker}")).unwrap_or_default();
        match self.source.and_then(|source| direct_line(&name, source)) {
            Some(line) => format!("{line} {marker}").trim_end().into(),
            None => format!("{name}{}{marker}", self.range),
        }
    }
}

pub fn written_range(entry: &Value) -> &str {
    entry.as_str().or(text_at(entry, "version")).unwrap_or("*")
}
