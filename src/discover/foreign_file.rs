//! Turns another tool's file into a manifest, and says what it changed and why.

use std::{collections::BTreeMap, path::Path};

use jiff::civil::Date;
use rattler_conda_types::Subdir;

use crate::{
    catalog::fit::Fit,
    discover::{
        formats::{any_format, declared::Declared, prefix},
        intent::Intent,
        repairer::{self, Repairer},
        repairs::Repairs,
        repository::dating,
    },
    model::{
        conda_requirement::CondaRequirement, error::Result, gpu::Machine, groups::Dependencies, manifest::Manifest,
        template::Template, template_name::TemplateRef, version::Version,
    },
    util::{paths, text_file, variables::Variables},
};

pub const GIVEN_TEMPLATE: &str = "--template was given";

#[derive(Debug, Clone, Default)]
pub struct Revived {
    pub manifest: Manifest,
    /// What the file says, before any repair.
    pub intent: Intent,
    /// The templates that honour the file, best first; the manifest names the first. None where the lock chooses.
    pub templates: Vec<Template>,
    pub repairs: Repairs,
    /// An export lists everything that was installed, and not just what is needed.
    pub is_export: bool,
    /// The Pythons to choose among, where the file pins none.
    pub pythons: Vec<Version>,
    /// As in `Declared`.
    pub groups: BTreeMap<String, Dependencies>,
}

impl Revived {
    /// Repairs what was declared, for the first of `templates`. Paths will start from `project`, or be absolute.
    pub fn of(
        mut declared: Declared,
        intent: Intent,
        mut templates: Vec<Template>,
        why_template: Option<String>,
        project: Option<&Path>,
        platform: Subdir,
    ) -> Result<Self> {
        let repairer =
            Repairer { declared: &mut declared, intent: &intent, template: templates.first(), why_template, platform };
        let pythons = repairer.repair()?;
        if declared.keeps_build_open {
            templates.clear();
        }
        let Declared { mut manifest, pip, is_export, repairs, mut groups, .. } = declared;
        let of_variants = manifest.variants.iter_mut().map(|variant| &mut variant.dependencies);
        for listed in groups.values_mut().chain(manifest.groups.values_mut()).chain(of_variants) {
            listed.pip =
                listed.pip.drain(..).map(|line| line.rebased(&manifest.base, project.unwrap_or("".as_ref()))).collect();
        }
        for line in pip.flattened_in(&manifest.base) {
            let line = line.rebased(&manifest.base, project.unwrap_or("".as_ref()));
            if !manifest.pip.contains(&line) {
                manifest.pip.push(line);
            }
        }
        manifest.base = project.unwrap_or("/".as_ref()).into();
        Ok(Self { manifest, intent, templates, repairs, is_export, pythons, groups })
    }

    /// The one of `templates` that the manifest names.
    pub fn named_template(&self) -> Option<&Template> {
        let name = self.manifest.template_ref()?.to_string();
        self.templates.iter().find(|template| template.name.is(&name))
    }

    pub fn set_python(&mut self, version: &Version) -> Result<()> {
        for requirement in self.manifest.conda.iter_mut().filter(|requirement| requirement.is_python()) {
            *requirement = CondaRequirement::python(version)?;
        }
        Ok(())
    }
}

pub struct ForeignFile<'a> {
    /// A file, a conda environment or a venv, or `-` for standard input.
    pub source: &'a Path,
    /// The folder that `source` starts from.
    pub directory: &'a Path,
    /// The folder that the manifest's paths are to start from; with none, they are absolute.
    pub project: Option<&'a Path>,
    /// Takes the place of the framework that the file names.
    pub template: Option<Template>,
    pub as_of: Option<Date>,
}

impl ForeignFile<'_> {
    /// `variables` are for running git.
    pub fn read(self, fit: &Fit, variables: &Variables) -> Result<Revived> {
        let mut declared = self.declared(fit, variables)?;
        if declared.asked(fit.platform).framework_depends_on_python() {
            repairer::choose_python_for_markers(&mut declared, fit)?;
        }
        if let Some(usual) = usual_build_of_release(&declared.manifest, fit).filter(|_| self.template.is_none()) {
            if !has_release_for_macs(usual, fit) {
                declared.drop_macs();
            }
            declared.keeps_build_open = !serves_all(usual, &declared.manifest, fit);
        }
        let intent = Intent::of(&declared, fit.platform);
        let why_template = self.template.as_ref().map(|_| GIVEN_TEMPLATE.into());
        let templates = match (self.template, declared.manifest.template_ref()) {
            (Some(given), _) => vec![given],
            (None, Some(TemplateRef::Name(name))) => fit
                .catalog
                .official()
                .iter()
                .chain(fit.catalog.for_cpu())
                .filter(|template| template.is_called(name))
                .cloned()
                .collect(),
            (None, Some(TemplateRef::File(_))) => Vec::new(),
            (None, None) if intent.wants_cpu => Vec::new(),
            (None, None) => {
                intent.refuse_nightly(fit.catalog)?;
                intent.templates(declared.asked(fit.platform), fit)
            }
        };
        Revived::of(declared, intent, templates, why_template, self.project, fit.platform)
    }

    fn declared(&self, fit: &Fit, variables: &Variables) -> Result<Declared> {
        let is_piped = self.source == Path::new("-");
        let path = paths::normalize(&self.directory.join(self.source));
        let mut declared = if is_piped {
            any_format::read(
                "the input",
                &text_file::read_standard_input()?,
                self.directory,
                fit.platform,
                fit.catalog,
            )?
        } else if prefix::is_environment(&path) {
            prefix::read(&path)?
        } else {
            let folder = path.parent().unwrap_or(self.directory);
            any_format::read(
                &self.source.to_string_lossy(),
                &text_file::read(&path)?,
                folder,
                fit.platform,
                fit.catalog,
            )?
        };
        declared.manifest.as_of = self.as_of.or(declared.manifest.as_of);
        if declared.manifest.as_of.is_none()
            && !is_piped
            && let Some(day) =
                path.parent().and_then(|folder| dating::last_commit(folder, &paths::file_name(&path), variables))
        {
            declared
                .repairs
                .add(format!("as-of: {day}"), "unpinned packages are taken as they were at the file's last commit");
            declared.manifest.as_of = Some(day);
        }
        Ok(declared)
    }
}

/// Where the manifest names just a release.
fn usual_build_of_release<'a>(manifest: &Manifest, fit: &Fit<'a>) -> Option<&'a Template> {
    let name = manifest.template_ref().filter(|_| manifest.leaves_build_open())?;
    let TemplateRef::Name(name) = name else { return None };
    fit.catalog.official_called(name)
}

fn has_release_for_macs(usual: &Template, fit: &Fit) -> bool {
    let is_for_macs = |build: &Template| build.framework == usual.framework && build.has_build_for(Subdir::OsxArm64);
    fit.catalog.for_cpu().iter().any(is_for_macs)
}

fn serves_all(build: &Template, manifest: &Manifest, fit: &Fit) -> bool {
    let listed = Machine::with_gpus(manifest.listed_gpus());
    manifest.variants.is_empty()
        && Fit { machine: &listed, ..*fit }.tolerates(build)
        && manifest.platforms.iter().all(|platform| build.has_build_for(*platform))
}
