//! Reads the lists, names and single values of a `cuenv.yaml`, and gives each mistake its line and column.

use std::{collections::HashSet, fmt, str::FromStr};

use indexmap::IndexMap;

use crate::{
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
    },
    util::{
        text,
        yaml::{self, Node, Value},
    },
};

/// Of variants, of groups and of tasks.
const ENTRY_LIMIT: usize = 500;

pub struct Values<'a> {
    /// How messages name the file.
    pub file: &'a str,
}

impl Values<'_> {
    /// Those that have a value, in lower case.
    pub fn keys<'n>(&self, map: &'n Node, known: &[&str]) -> Result<Vec<(String, &'n Node)>> {
        let mut seen = HashSet::new();
        let mut keys = Vec::new();
        for (key, value) in map.pairs() {
            let name = self.text(key)?.to_lowercase();
            if !known.contains(&name.as_str()) {
                return Err(self.unknown(key, "key", known));
            }
            if !seen.insert(name.clone()) {
                return Err(self.mistake(key, format!("`{name}` is given twice"), "merge the two"));
            }
            if !matches!(value.value, Value::Null) {
                keys.push((name, value));
            }
        }
        Ok(keys)
    }

    /// The entries of `variants:`, `groups:` or `tasks:`, each with the name that `read_name` makes of its key.
    pub fn entries<'n>(
        &self,
        map: &'n Node,
        example: &str,
        read_name: impl Fn(&Node) -> Result<String>,
    ) -> Result<IndexMap<String, &'n Node>> {
        let Value::Map(pairs) = &map.value else {
            return Err(self.mistake(map, "expected names and values", format!("write `{example}`")));
        };
        if pairs.len() > ENTRY_LIMIT {
            return Err(self.mistake(map, format!("there are more than {ENTRY_LIMIT} entries"), "take some out"));
        }
        let mut entries = IndexMap::new();
        for (key, value) in pairs {
            let name = read_name(key)?;
            if entries.insert(name.clone(), value).is_some() {
                return Err(self.mistake(key, format!("`{name}` is given twice"), "merge the two"));
            }
        }
        Ok(entries)
    }

    /// At least a major and a minor number.
    pub fn version<T>(&self, node: &Node, parse: fn(&str) -> Option<T>, example: &str) -> Result<T> {
        let text = self.text(node)?;
        match parse(text) {
            Some(version) if text.contains('.') => Ok(version),
            _ => Err(self.mistake(node, format!("`{text}` is not a version"), format!("write it like `{example}`"))),
        }
    }

    /// Turns the error of another parser into a mistake at this place.
    pub fn read_with<T>(&self, node: &Node, parse: impl Fn(&str) -> Result<T, UsageError>) -> Result<T> {
        parse(self.text(node)?)
            .map_err(Error::from)
            .map_err(|error| self.mistake(node, &error, error.hint().unwrap_or_default()))
    }

    pub fn parsed<T: FromStr>(&self, node: &Node, expected: &str) -> Result<T> {
        self.text(node)?
            .to_lowercase()
            .parse()
            .map_err(|_| self.mistake(node, format!("expected {expected}"), "correct the value"))
    }

    /// A list; a single value counts as a list of one, and empty items are skipped.
    pub fn items<'n>(&self, node: &'n Node) -> Result<Vec<&'n Node>> {
        let items = match &node.value {
            Value::List(items) => items.as_slice(),
            Value::Map(_) => return Err(self.mistake(node, "expected a list", "start each item with `- `")),
            _ => std::slice::from_ref(node),
        };
        Ok(items.iter().filter(|item| !matches!(item.value, Value::Null)).collect())
    }

    pub fn each<T>(&self, node: &Node, read: impl FnMut(&Node) -> Result<T>) -> Result<Vec<T>> {
        self.items(node)?.into_iter().map(read).collect()
    }

    pub fn text<'n>(&self, node: &'n Node) -> Result<&'n str> {
        node.text()
            .map(str::trim)
            .ok_or_else(|| self.mistake(node, "expected a single value", "check the indentation of this line"))
    }

    pub fn unknown(&self, node: &Node, kind: &str, known: &[&str]) -> Error {
        let word = node.text().unwrap_or_default();
        let hint = match text::did_you_mean(word, known.iter().copied()) {
            Some(question) => question,
            None if word == "pip" => "write `- pip:` as an item of `dependencies`".into(),
            None => format!("use one of: {}", known.join(", ")),
        };
        self.mistake(node, format!("`{word}` is not a known {kind}"), hint)
    }

    pub fn mistake(&self, node: &Node, problem: impl fmt::Display, hint: impl Into<String>) -> Error {
        yaml::mistake(self.file, node.start, problem, hint).into()
    }
}
