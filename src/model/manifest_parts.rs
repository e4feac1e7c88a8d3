//! How a manifest's variants and groups combine with the rest of it.

use crate::model::{groups::Dependencies, manifest::Manifest, variant::Variant};

impl Manifest {
    /// With the groups that `is_wanted` accepts among its own dependencies, and no groups left.
    pub fn merging_groups(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        for (_, group) in std::mem::take(&mut self.groups).iter().filter(|(name, _)| is_wanted(name)) {
            group.add_to(&mut self);
        }
        self
    }
}

impl Variant {
    /// A manifest that says just what this does.
    pub fn alone(&self, project: &Manifest) -> Manifest {
        self.applied_to(&Manifest { base: project.base.clone(), ..Manifest::default() })
    }

    /// Its dependencies and variables are added, and replace those of the same name.
    pub fn applied_to(&self, project: &Manifest) -> Manifest {
        let mut manifest = Manifest { variants: Vec::new(), ..project.clone() };
        if self.template.is_some() {
            manifest.template = self.template.clone();
            manifest.cuda = None;
        }
        if !self.gpus.is_empty() {
            manifest.gpus = self.gpus.clone();
        }
        if !self.platforms.is_empty() {
            manifest.platforms = self.platforms.clone();
        }
        let Dependencies { conda, pip } = &self.dependencies;
        for list in [&mut manifest.conda].into_iter().chain(manifest.groups.values_mut().map(|group| &mut group.conda))
        {
            list.retain(|asked| conda.iter().all(|own| own.name() != asked.name()));
        }
        for list in [&mut manifest.pip].into_iter().chain(manifest.groups.values_mut().map(|group| &mut group.pip)) {
            list.retain(|line| pip.iter().all(|own| own.identity() != line.identity()));
        }
        self.dependencies.add_to(&mut manifest);
        manifest.variables.extend(self.variables.clone());
        manifest
    }
}

impl Dependencies {
    pub fn add_to(&self, manifest: &mut Manifest) {
        for asked in &self.conda {
            if !manifest.conda.contains(asked) {
                manifest.conda.push(asked.clone());
            }
        }
        for line in &self.pip {
            if !manifest.pip.contains(line) {
                manifest.pip.push(line.clone());
            }
        }
    }

    /// A manifest that lists just these.
    pub fn alone(&self, project: &Manifest) -> Manifest {
        Manifest { base: project.base.clone(), conda: self.conda.clone(), pip: self.pip.clone(), ..Manifest::default() }
    }
}
