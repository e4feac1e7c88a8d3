//! What the user asks for: the contents of a `cuenv.yaml`.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, civil::Date};
use rattler_conda_types::Subdir;

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        gpu::Gpu,
        pip_line::PipLine,
        route::Route,
        source_line::{Located, SourceLine},
        template_name::{TemplateName, TemplateRef},
        version::Version,
    },
    util::{paths, text, yaml},
};

pub const FILE_NAME: &str = "cuenv.yaml";

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// The folder that relative paths start from.
    pub base: PathBuf,
    pub name: Option<String>,
    pub template: Option<Located<TemplateRef>>,
    pub cuda: Option<Located<CudaVersion>>,
    pub channels: Vec<String>,
    pub conda: Vec<CondaRequirement>,
    pub pip: Vec<PipLine>,
    pub variables: BTreeMap<String, String>,
    pub platforms: Vec<Subdir>,
    pub route: Option<Route>,
    pub glibc: Option<Version>,
    pub gpus: Vec<ListedGpu>,
    pub toolchain: bool,
    pub as_of: Option<Date>,
    /// Each package's name, normalised, and the path of its patch.
    pub patches: BTreeMap<String, String>,
    /// The scripts that the `project` check starts from.
    pub entry: Vec<String>,
    /// For each variable, the folders to put in front of what it holds.
    pub paths: BTreeMap<String, Vec<String>>,
}

/// Where the lines of a manifest came from, by their key or their package's name.
pub type Origins = BTreeMap<String, String>;

/// An entry of `gpus:`.
#[derive(Debug, Clone)]
pub struct ListedGpu {
    pub written: String,
    pub gpu: Gpu,
}

impl Manifest {
    pub fn template_ref(&self) -> Option<&TemplateRef> {
        self.template.as_ref().map(|template| &template.value)
    }

    pub fn set_template(&mut self, name: &TemplateName) {
        self.template = Some(TemplateRef::Name(name.clone()).into());
    }

    /// The template's path, where it is a file.
    pub fn template_file(&self) -> Option<PathBuf> {
        match self.template_ref()? {
            TemplateRef::File(path) => Some(self.base.join(path)),
            TemplateRef::Name(_) => None,
        }
    }

    pub fn cuda_version(&self) -> Option<CudaVersion> {
        self.cuda.as_ref().map(|cuda| cuda.value)
    }

    pub fn listed_gpus(&self) -> Vec<Gpu> {
        self.gpus.iter().map(|listed| listed.gpu.clone()).collect()
    }

    pub fn lists_conda(&self, name: &str) -> bool {
        self.conda.iter().any(|requirement| requirement.name() == name)
    }

    pub fn python_pin(&self) -> Option<Version> {
        self.conda.iter().find(|requirement| requirement.is_python())?.pin()
    }

    pub fn asks_for_cpu(&self) -> bool {
        self.cuda.is_none() && self.template.is_none() && self.conda.iter().any(CondaRequirement::is_cpu_build)
    }

    /// The end of the `as-of` day.
    pub fn cutoff(&self) -> Option<Timestamp> {
        Some(self.as_of?.at(23, 59, 59, 0).to_zoned(jiff::tz::TimeZone::UTC).ok()?.timestamp())
    }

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
            lines.extend((!pairs.is_empty()).then(|| Line::new(key, format!("{key}:"))));
            lines.extend(
                pairs.iter().map(|(name, value)| Line::new("", format!("  {}: {}", scalar(name), scalar(value)))),
            );
        }
        lines
    }

    pub fn paths_as_yaml(&self) -> String {
        let pairs = self.paths.iter().map(|(name, folders)| format!("{}: {}", scalar(name), list_as_yaml(folders)));
        format!("{{{}}}", text::join(pairs, ", "))
    }

    /// For a file in another folder: every relative path is rewritten to mean the same from there.
    pub fn move_base_to(&mut self, base: &Path) {
        let old = std::mem::replace(&mut self.base, base.into());
        self.pip = self.pip.drain(..).map(|line| line.rebased(&old, base)).collect();
        for path in self.entry.iter_mut().chain(self.paths.values_mut().flatten()) {
            *path = paths::rebase(path, &old, base).trim_start_matches("./").into();
        }
    }

    /// Says whether it is new there.
    pub fn add_to_python_path(&mut self, folder: &str) -> bool {
        let folders = self.paths.entry("PYTHONPATH".into()).or_default();
        let is_new = !folders.iter().any(|known| known == folder);
        folders.extend(is_new.then(|| folder.into()));
        is_new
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
