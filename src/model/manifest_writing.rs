//! Writes a manifest as the text of a `cuenv.yaml`.

use std::fmt;

use crate::{
    model::{
        groups::Dependencies,
        manifest::{Manifest, Origins},
        source_line::SourceLine,
        tasks::Task,
        variant::Variant,
    },
    util::{text, yaml},
};

impl Manifest {
    /// The text of a `cuenv.yaml`.
    pub fn render(&self) -> String {
        self.lines().into_iter().map(|line| line.text + "\n").collect()
    }

    /// The same, with a comment on each line whose origin is known.
    pub fn render_with(&self, origins: &Origins) -> String {
        let commented = |line: Line| match origins.get(&line.subject).or(line.source.as_ref()) {
            Some(origin) => format!("{}  # {}\n", line.text, origin.replace(char::is_control, " ")),
            None => line.text + "\n",
        };
        self.lines().into_iter().map(commented).collect()
    }

    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        lines.extend(value_line("name", self.name.as_ref()));
        lines.extend(value_line("template", self.template_ref()));
        lines.extend(value_line("cuda", self.cuda_version()));
        lines.extend(value_line("route", self.route));
        lines.extend(value_line("glibc", self.glibc.as_ref()));
        lines.extend(self.toolchain.then(|| Line::of_key("toolchain", "true")));
        lines.extend(self.as_of.map(|day| Line::of_key("as-of", day)));
        lines.extend(list_line("platforms", &self.platforms));
        lines.extend(list_line("gpus", self.gpus.iter().map(|gpu| &gpu.written)));
        lines.extend(list_line("entry", &self.entry));
        lines.extend((!self.paths.is_empty()).then(|| Line::of_key("paths", self.paths_as_yaml())));
        lines.extend(list_line("channels", &self.channels));
        lines.push(Line::new("", "dependencies:"));
        for asked in &self.conda {
            lines.push(Line::new(asked.name(), format!("  - {}", scalar(asked))).from(asked.line.as_ref()));
        }
        lines.extend((!self.pip.is_empty()).then(|| Line::new("", "  - pip:")));
        for line in &self.pip {
            let source = line.requirement().and_then(|asked| asked.line.as_ref());
            lines.push(Line::new(&line.identity(), format!("      - {}", scalar(line))).from(source));
        }
        for (key, pairs) in [("variables", &self.variables), ("patches", &self.patches)] {
            lines.extend(map_lines(key, pairs.iter().map(|(name, value)| (name, scalar(value)))));
        }
        lines.extend(map_lines(
            "variants",
            self.variants.iter().map(|variant| (&variant.name, variant_as_yaml(variant))),
        ));
        lines.extend(map_lines("groups", self.groups.iter().map(|(name, group)| (name, dependencies_as_yaml(group)))));
        lines.extend(map_lines("tasks", self.tasks.iter().map(|(name, task)| (name, task_as_yaml(task)))));
        lines
    }

    pub fn paths_as_yaml(&self) -> String {
        let pairs = self.paths.iter().map(|(name, folders)| format!("{}: {}", scalar(name), list_as_yaml(folders)));
        format!("{{{}}}", text::join(pairs, ", "))
    }
}

struct Line {
    text: String,
    /// Its key, or its package's name.
    subject: String,
    source: Option<String>,
}

impl Line {
    fn new(subject: &str, text: impl Into<String>) -> Self {
        Self { text: text.into(), subject: subject.into(), source: None }
    }

    fn of_key(key: &str, value: impl fmt::Display) -> Self {
        Self::new(key, format!("{key}: {value}"))
    }

    fn from(self, source: Option<&SourceLine>) -> Self {
        Self { source: source.map(ToString::to_string), ..self }
    }
}

fn scalar(value: impl ToString) -> String {
    yaml::scalar(&value.to_string())
}

fn value_line(key: &str, value: Option<impl ToString>) -> Option<Line> {
    Some(Line::of_key(key, scalar(value?)))
}

fn list_line(key: &str, items: impl IntoIterator<Item = impl ToString>) -> Option<Line> {
    Some(list_as_yaml(items)).filter(|list| list != "[]").map(|list| Line::of_key(key, list))
}

pub fn list_as_yaml(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", text::join(items.into_iter().map(scalar), ", "))
}

/// A key, with a line for each entry. The values are YAML already.
fn map_lines<'a>(key: &str, entries: impl Iterator<Item = (&'a String, String)>) -> Vec<Line> {
    let mut lines: Vec<_> =
        entries.map(|(name, value)| Line::new("", format!("  {}: {value}", scalar(name)))).collect();
    if !lines.is_empty() {
        lines.insert(0, Line::new(key, format!("{key}:")));
    }
    lines
}

/// Leaves out the keys whose values are empty.
fn map_as_yaml(pairs: impl IntoIterator<Item = (impl ToString, String)>) -> String {
    let filled = pairs.into_iter().filter(|(_, value)| !["", "[]", "{}"].contains(&value.as_str()));
    format!("{{{}}}", text::join(filled.map(|(key, value)| format!("{}: {value}", scalar(key))), ", "))
}

fn dependencies_as_yaml(Dependencies { conda, pip }: &Dependencies) -> String {
    let pip = (!pip.is_empty()).then(|| map_as_yaml([("pip", list_as_yaml(pip))]));
    format!("[{}]", text::join(conda.iter().map(scalar).chain(pip), ", "))
}

fn variant_as_yaml(variant: &Variant) -> String {
    map_as_yaml([
        ("template", variant.template.as_ref().map(|template| scalar(&template.value)).unwrap_or_default()),
        ("gpus", list_as_yaml(variant.gpus.iter().map(|gpu| &gpu.written))),
        ("platforms", list_as_yaml(&variant.platforms)),
        ("dependencies", dependencies_as_yaml(&variant.dependencies)),
        ("variables", map_as_yaml(variant.variables.iter().map(|(name, value)| (name, scalar(value))))),
    ])
}

fn task_as_yaml(Task { run, after }: &Task) -> String {
    if after.is_empty() { scalar(run) } else { map_as_yaml([("run", scalar(run)), ("after", list_as_yaml(after))]) }
}
