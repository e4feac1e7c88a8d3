//! What the user asks for: the contents of a `cuenv.yaml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, civil::Date};
use rattler_conda_types::Subdir;

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        gpu::{Gpu, ListedGpu},
        groups::Dependencies,
        pip_line::PipLine,
        route::Route,
        source_line::Located,
        tasks::Tasks,
        template_name::{TemplateName, TemplateRef},
        variant::Variant,
        version::Version,
    },
    util::paths,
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
    pub variants: Vec<Variant>,
    pub groups: BTreeMap<String, Dependencies>,
    pub tasks: Tasks,
}

/// Where the lines of a manifest came from, by their key or their package's name.
pub type Origins = BTreeMap<String, String>;

impl Manifest {
    pub fn template_ref(&self) -> Option<&TemplateRef> {
        self.template.as_ref().map(|template| &template.value)
    }

    /// Its template is just a release, so `gpus:` and `platforms:` choose the builds.
    pub fn leaves_build_open(&self) -> bool {
        self.cuda.is_none()
            && matches!(self.template_ref(), Some(TemplateRef::Name(name)) if name.names_just_a_release())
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

    pub fn variant(&self, name: &str) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.name == name)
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

    /// For a file in another folder: the paths in `pip`, `entry` and `paths` are rewritten to mean the same from there.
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
        if is_new {
            folders.push(folder.into());
        }
        is_new
    }
}
