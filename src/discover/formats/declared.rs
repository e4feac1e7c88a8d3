//! What a file asks for, as it is written.

use std::path::Path;

use crate::{
    discover::{repairs::Repairs, requirements_file},
    model::{
        conda_requirement::CondaRequirement, error::Result, inference::Asked, manifest::Manifest, pip_input::PipInput,
        pip_line::PipLine, source_line::SourceLine,
    },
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
    pub repairs: Repairs,
}

impl Declared {
    pub fn in_folder(folder: &Path) -> Self {
        Self { manifest: Manifest { base: folder.into(), ..Manifest::default() }, ..Self::default() }
    }

    pub fn asked(&self) -> Asked<'_> {
        Asked { manifest: &self.manifest, pip: &self.pip }
    }

    pub fn add_conda(&mut self, text: &str, line: &SourceLine) -> Result<()> {
        self.manifest.conda.push(CondaRequirement::parse(text)?.at(Some(line.clone())));
        Ok(())
    }

    pub fn add_pip(&mut self, text: &str, line: &SourceLine) -> Result<()> {
        requirements_file::add_to(&mut self.pip, PipLine::parse_all(text, Some(line))?, &self.manifest.base)
    }

    pub fn add_channel(&mut self, channel: &str) {
        if !self.manifest.channels.iter().any(|known| known == channel) {
            self.manifest.channels.push(channel.into());
        }
    }
}
