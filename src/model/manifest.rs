//! What the user asks for: the contents of a `cuenv.yaml`.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::{Timestamp, civil::Date};
use rattler_conda_types::Subdir;

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        gpu::Gpu,
        pip_line::PipLine,
        route::Route,
        source_line::Located,
        template_name::{TemplateName, TemplateRef},
        version::Version,
    },
    util::{text, yaml},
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
}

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
        let mut lines = Vec::new();
        lines.extend(value_line("name", self.name.as_ref()));
        lines.extend(value_line("template", self.template_ref()));
        lines.extend(value_line("cuda", self.cuda_version()));
        lines.extend(value_line("route", self.route));
        lines.extend(value_line("glibc", self.glibc.as_ref()));
        if self.toolchain {
            lines.push("toolchain: true".into());
        }
        lines.extend(self.as_of.map(|day| format!("as-of: {day}")));
        lines.extend(list_line("platforms", &self.platforms));
        lines.extend(list_line("gpus", self.gpus.iter().map(|gpu| &gpu.written)));
        lines.extend(list_line("channels", &self.channels));
        lines.push("dependencies:".into());
        lines.extend(self.conda.iter().map(|requirement| format!("  - {}", scalar(requirement))));
        if !self.pip.is_empty() {
            lines.push("  - pip:".into());
            lines.extend(self.pip.iter().map(|line| format!("      - {}", scalar(line))));
        }
        if !self.variables.is_empty() {
            lines.push("variables:".into());
            lines.extend(self.variables.iter().map(|(name, value)| format!("  {name}: {}", scalar(value))));
        }
        if !self.patches.is_empty() {
            lines.push("patches:".into());
            lines.extend(self.patches.iter().map(|(package, file)| format!("  {}: {}", scalar(package), scalar(file))));
        }
        lines.join("\n") + "\n"
    }
}

fn scalar(value: impl ToString) -> String {
    yaml::scalar(&value.to_string())
}

fn value_line(key: &str, value: Option<impl ToString>) -> Option<String> {
    Some(format!("{key}: {}", scalar(value?)))
}

fn list_line(key: &str, items: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let items = text::join(items.into_iter().map(scalar), ", ");
    (!items.is_empty()).then(|| format!("{key}: [{items}]"))
}
