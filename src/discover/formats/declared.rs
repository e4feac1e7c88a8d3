//! What a file asks for, as it is written.

use std::{collections::BTreeMap, path::Path};

use rattler_conda_types::Subdir;

use crate::{
    discover::{
        repairs::{self, Repairs},
        requirements_file,
    },
    model::{
        conda_requirement::CondaRequirement, error::Result, framework, groups::Dependencies, inference::Asked,
        manifest::Manifest, pip_input::PipInput, pip_requirement::PipRequirement, source_line::SourceLine,
    },
    regex,
};

#[derive(Debug, Default)]
pub struct Declared {
    /// Its `pip` is left empty, since `pip` below holds that with includes followed.
    pub manifest: Manifest,
    pub pip: PipInput,
    /// From `requires-python`.
    pub python_range: Option<String>,
    /// An export lists everything that was installed, and not just what is needed.
    pub is_export: bool,
    /// Its template is just a release, and must stay so, since no one build serves all its GPUs and platforms.
    pub keeps_build_open: bool,
    pub repairs: Repairs,
    /// Each requirement of each extra, with the extra's name.
    pub extras: Vec<(String, PipRequirement)>,
    /// Dependency groups and pixi's features. Each is among the repairs as left out, since only `init` takes them.
    pub groups: BTreeMap<String, Dependencies>,
}

impl Declared {
    pub fn in_folder(folder: &Path) -> Self {
        Self { manifest: Manifest { base: folder.into(), ..Manifest::default() }, ..Self::default() }
    }

    pub fn asked(&self, platform: Subdir) -> Asked<'_> {
        Asked { manifest: &self.manifest, pip: &self.pip, platform }
    }

    pub fn package_count(&self) -> usize {
        self.manifest.conda.len() + self.pip.requirements.len()
    }

    pub fn add_conda(&mut self, text: &str, line: &SourceLine) -> Result<()> {
        self.manifest.conda.push(CondaRequirement::parse(text)?.at(Some(line.clone())));
        Ok(())
    }

    pub fn add_pip(&mut self, text: &str, line: &SourceLine) -> Result<()> {
        requirements_file::add_to(&mut self.pip, requirements_file::parse_line(text, line)?, &self.manifest.base)
    }

    /// For when the template has no build for Macs. A variant may still have one.
    pub fn drop_macs(&mut self) {
        let Manifest { platforms, variants, .. } = &mut self.manifest;
        if variants.is_empty() {
            for platform in platforms.extract_if(.., |platform| platform.is_osx()) {
                self.repairs.drop(format!("the platform {platform}"), "the template has no build for it");
            }
        }
    }

    /// Of a file's extras, groups and features, only one that is for GPUs is taken.
    pub fn note_optional_part(&mut self, kind: &str, name: &str, is_taken: bool) {
        if is_taken {
            self.repairs.add(format!("took the {kind} `{name}`"), "it is the one for GPUs");
        } else {
            self.repairs.add(format!("left out the {kind} `{name}`"), repairs::OPTIONAL_PART);
        }
    }

    /// One that cannot be read is passed over, since nobody may want it.
    pub fn note_extra(&mut self, extra: &str, text: &str, line: SourceLine) {
        if let Ok(mut asked) = PipRequirement::parse(text) {
            asked.line = Some(line);
            self.extras.push((extra.into(), asked));
        }
    }

    pub fn add_channel(&mut self, channel: &str) {
        if !self.manifest.channels.iter().any(|known| known == channel) {
            self.manifest.channels.push(channel.into());
        }
    }
}

/// Of the optional parts for GPUs that are not for development: the last with a plain name, else the last.
pub fn part_for_gpus<T>(parts: impl Iterator<Item = T>, name: impl Fn(&T) -> &str) -> Option<T> {
    let for_development = regex!(r"(?i)test|lint|bench|(^|[-_.])(dev|docs?|ci)($|[-_.])");
    parts
        .filter(|part| framework::is_cuda_extra(name(part)) && !for_development.is_match(name(part)))
        .max_by_key(|part| regex!(r"(?i)^(gpu|cuda|cu)[-_.0-9]*$").is_match(name(part)))
}
