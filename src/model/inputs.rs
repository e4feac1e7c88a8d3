//! A manifest, with every file that it names read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rattler_conda_types::Subdir;

use crate::model::{
    conda_requirement::CondaRequirement, inference::Asked, manifest::Manifest, package_names, pip_input::PipInput,
    pip_requirement::PipRequirement, requests::Requests, template::Bounds,
};

#[derive(Debug, Clone, Default)]
pub struct Inputs {
    pub manifest: Manifest,
    pub pip: PipInput,
    pub requests: Requests,
    /// The digest of each file that a local project's build reads for its requirements, where there is such a project.
    pub build_inputs: Option<BTreeMap<String, String>>,
    /// The text of each package's patch.
    pub patches: BTreeMap<String, String>,
    /// The paths of all those files.
    pub files: Vec<PathBuf>,
}

impl Inputs {
    pub fn base(&self) -> &Path {
        &self.manifest.base
    }

    pub fn asked(&self, platform: Subdir) -> Asked<'_> {
        Asked { manifest: &self.manifest, pip: &self.pip, platform }
    }

    /// The bounds on packages that the user does not pin: their own pin wins, and the checks will tell.
    pub fn bounds_to_apply(&self, bounds: &Bounds) -> Bounds {
        let in_conda = self.manifest.conda.iter().filter(|asked| asked.pin().is_some()).map(CondaRequirement::name);
        let in_pip =
            self.pip.requirements.iter().filter(|asked| asked.pin().is_some()).filter_map(PipRequirement::name);
        // The bounds on CUDA's own packages are what keeps the build whole.
        let pinned: Vec<_> =
            in_conda.chain(in_pip).filter(|name| !name.contains("cuda")).map(package_names::normalize).collect();
        let applies = |name: &str| !pinned.contains(&package_names::normalize(name));
        Bounds {
            conda: bounds.conda.iter().filter(|bound| applies(bound.name())).cloned().collect(),
            pip: bounds.pip.iter().filter(|bound| applies(bound.identity())).cloned().collect(),
        }
    }

    /// The texts in which the user may have written a URL with credentials.
    pub fn addresses(&self) -> Vec<&str> {
        let mut texts: Vec<_> = self.manifest.channels.iter().chain(self.pip.pages()).map(String::as_str).collect();
        texts.extend(self.pip.requirements.iter().map(PipRequirement::as_str));
        texts.extend(self.manifest.conda.iter().filter_map(CondaRequirement::channel));
        texts
    }
}
