//! What the user asks for: the contents of a `cuenv.yaml`.

pub mod command_line;
pub mod conda;
pub mod edit;
mod parse;
pub mod pip;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use parse::{FORMAT, KEYS};
use rattler_conda_types::Subdir;

use crate::{
    catalog::{self, Route},
    context::Context,
    error::Result,
    settings::Sources,
    support::{files, redact, text, yaml::scalar},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    /// The folder that relative paths start from.
    pub base: PathBuf,
    pub name: Option<String>,
    pub template: Option<String>,
    pub cuda: Option<String>,
    pub channels: Vec<String>,
    pub conda: Vec<String>,
    /// Lines as in a `requirements.txt`.
    pub pip: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub platforms: Vec<Subdir>,
    pub route: Option<Route>,
    pub glibc: Option<String>,
    pub gpus: Vec<String>,
    pub toolchain: bool,
    pub as_of: Option<jiff::civil::Date>,
}

impl Spec {
    /// The user's sources, able to use the credentials in this spec's URLs.
    pub fn sources(&self, context: &Context) -> Result<Sources> {
        let input = self.pip_input().unwrap_or_default();
        let mut texts: Vec<_> = self
            .channels
            .iter()
            .chain(&input.index)
            .chain(&input.extra_indexes)
            .chain(&input.find_links)
            .cloned()
            .collect();
        texts.extend(input.requirements.into_iter().map(|requirement| requirement.text));
        texts.extend(self.conda.iter().filter_map(|text| conda::parse(text).ok()?.channel));
        Ok(context.sources()?.knowing(&texts, &context.variables))
    }

    pub fn pip_input(&self) -> Result<pip::Input> {
        pip::Input::gather(&self.pip, &self.base)
    }

    /// The bounds on packages that this spec does not pin: a user's own pin wins, and the checks will tell.
    pub fn unpinned(&self, bounds: &[String]) -> Result<Vec<String>> {
        let in_conda = self
            .conda
            .iter()
            .filter_map(|text| conda::parse(text).ok())
            .filter(|asked| asked.pin().is_some())
            .map(|asked| asked.name);
        let in_pip = self
            .pip_input()?
            .requirements
            .into_iter()
            .filter(|asked| asked.pin().is_some())
            .filter_map(|asked| asked.name);
        let pinned: Vec<_> = in_conda.chain(in_pip).filter(|name| !name.contains("cuda")).collect();
        Ok(bounds.iter().filter(|bound| !pinned.contains(&conda::name_in(bound))).cloned().collect())
    }

    /// Everything that decides what a lock holds, one line each, in an order that ignores the file's.
    pub fn requests(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        let mut add = |key: &str, value: &dyn std::fmt::Display| {
            lines.push(format!("{key}: {}", redact::by_shape(&value.to_string())))
        };
        let channels = (!self.channels.is_empty()).then(|| self.channels.join(", "));
        let (route, as_of) = (self.route.map(|route| route.to_string()), self.as_of.map(|day| day.to_string()));
        for (key, value) in [
            ("template", &self.template),
            ("cuda", &self.cuda),
            ("channels", &channels),
            ("route", &route),
            ("glibc", &self.glibc),
            ("as-of", &as_of),
        ] {
            value.iter().for_each(|value| add(key, value));
        }
        // A template in the repository is part of the request; a built-in one is not.
        if let Some(path) = self.template.as_ref().map(Path::new).filter(|path| catalog::is_template_file(path)) {
            add("template file", &&files::sha256_hex(text::read(&self.base.join(path), text::INPUT_LIMIT)?)[..16]);
        }
        self.platforms.iter().for_each(|platform| add("platform", platform));
        if self.toolchain {
            add("toolchain", &true);
        }
        self.gpus.iter().for_each(|gpu| add("gpu", gpu));
        self.conda.iter().for_each(|spec| add("conda", spec));
        self.pip_input()?.describe(&self.base).iter().for_each(|line| add("pip", line));
        lines.sort();
        lines.dedup();
        Ok(lines)
    }

    pub fn render(&self) -> String {
        let mut out = String::new();
        let route = self.route.map(|route| route.to_string());
        for (key, value) in [
            ("name", &self.name),
            ("template", &self.template),
            ("cuda", &self.cuda),
            ("route", &route),
            ("glibc", &self.glibc),
        ] {
            out.extend(value.iter().map(|value| format!("{key}: {}\n", scalar(value))));
        }
        let platforms: Vec<_> = self.platforms.iter().map(ToString::to_string).collect();
        out.extend(self.toolchain.then_some("toolchain: true\n"));
        out.extend(self.as_of.map(|day| format!("as-of: {day}\n")));
        for (key, items) in [("platforms", &platforms), ("gpus", &self.gpus), ("channels", &self.channels)] {
            if !items.is_empty() {
                out += &format!("{key}: [{}]\n", text::join(items.iter().map(|item| scalar(item)), ", "));
            }
        }
        out += "dependencies:\n";
        out.extend(self.conda.iter().map(|spec| format!("  - {}\n", scalar(spec))));
        if !self.pip.is_empty() {
            out += "  - pip:\n";
            out.extend(self.pip.iter().map(|line| format!("      - {}\n", scalar(line))));
        }
        if !self.variables.is_empty() {
            out += "variables:\n";
            out.extend(self.variables.iter().map(|(name, value)| format!("  {name}: {}\n", scalar(value))));
        }
        out
    }
}
