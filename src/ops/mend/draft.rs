//! A manifest that is being mended, with the reason for each change.

use std::{fmt, path::Path};

use crate::{
    catalog::modules,
    discover::{
        build_inputs::PROJECT_FILES,
        foreign_file::Revived,
        formats::{any_format, declared::Declared},
        manifest_edits, manifest_file,
        repairs::Repairs,
        repository::packages,
    },
    model::{
        code::Code,
        conda_requirement::CondaRequirement,
        error::Result,
        finding::{CheckId, Finding},
        manifest::{Manifest, Origins},
        package_names,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        source_line,
        template::Template,
        version::Version,
    },
    ops::session::Session,
    util::{paths, redact, text, text_file},
};

#[derive(Clone, Default)]
pub struct Draft {
    pub manifest: Manifest,
    pub origins: Origins,
    pub repairs: Repairs,
    /// What was given up on the way.
    pub losses: Vec<Finding>,
    /// The names that the code cannot do without.
    pub imports: Vec<String>,
    /// The builds that the repository allows, and that were out on its day.
    pub other_builds: Vec<Template>,
    /// The package that `toolchain:` was set for.
    pub compiles: Option<String>,
    /// The user's own text, and what it says. With none, the manifest is cuenv's reading of a repository.
    pub written: Option<(String, Manifest)>,
}

impl Draft {
    pub fn of_text(session: &Session, text: String, base: &Path) -> Result<Self> {
        let written = manifest_file::parse_generated(&text, base, session.catalog())?;
        Ok(Self { manifest: manifest_edits::flattened(&written)?, written: Some((text, written)), ..Self::default() })
    }

    pub fn text(&self) -> Result<String> {
        match &self.written {
            Some((text, written)) => manifest_edits::apply(text, written, &self.manifest),
            None => {
                let origins = self.origins.iter().map(|(subject, origin)| (subject.clone(), redact::text(origin)));
                Ok(self.manifest.render_with(&origins.collect()))
            }
        }
    }

    /// What a user has listed is never dropped.
    pub fn may_leave_out(&self) -> bool {
        self.written.is_none()
    }

    pub fn is_imported(&self, package: &str) -> bool {
        self.imports.iter().any(|name| modules::is_provided_by(name, package))
    }

    /// Takes one of the steps that revive a file. If that fails, nothing has changed.
    pub fn revise(&mut self, step: impl FnOnce(&mut Revived) -> Result<()>) -> Result<()> {
        let mut revived =
            Revived { manifest: self.manifest.clone(), repairs: self.repairs.clone(), ..Revived::default() };
        step(&mut revived)?;
        for asked in revived
            .manifest
            .pip
            .iter()
            .filter(|line| !self.manifest.pip.contains(line))
            .filter_map(PipLine::requirement)
        {
            if let Some(old) = self.in_pip(asked.identity()) {
                let origin = format!("the nearest to {old}{} that installs", source_line::cite(&old.line));
                self.origins.insert(asked.identity().into(), origin);
            }
        }
        self.manifest = revived.manifest;
        self.repairs = revived.repairs;
        Ok(())
    }

    pub fn requirements(&self) -> impl Iterator<Item = &PipRequirement> {
        self.manifest.pip.iter().filter_map(PipLine::requirement)
    }

    pub fn in_pip(&self, name: &str) -> Option<&PipRequirement> {
        self.requirements().find(|asked| asked.identity() == name || packages::package_of(asked) == name)
    }

    pub fn in_conda(&self, name: &str) -> Option<&CondaRequirement> {
        let is_it = |asked: &&CondaRequirement| {
            asked.name() == name || package_names::pypi_names(asked.name()).iter().any(|provided| provided == name)
        };
        self.manifest.conda.iter().find(is_it)
    }

    /// With the extras and the marker that it is listed with.
    pub fn exactly(&self, name: &str, version: impl fmt::Display) -> Result<PipRequirement> {
        Ok(match self.in_pip(name) {
            Some(asked) => asked.with_versions(&format!("=={version}"))?,
            None => PipRequirement::parse(&format!("{name}=={version}"))?,
        })
    }

    /// Takes out whatever lists the package, and returns that as it was written.
    pub fn remove(&mut self, name: &str) -> Option<String> {
        let in_pip = self.in_pip(name).cloned();
        let in_conda = self.in_conda(name).cloned();
        self.manifest.pip.retain(|line| in_pip.is_none() || line.requirement() != in_pip.as_ref());
        self.manifest.conda.retain(|asked| Some(asked) != in_conda.as_ref());
        in_pip.map(|asked| asked.to_string()).or(in_conda.map(|asked| asked.to_string()))
    }

    /// In place of whatever lists the package. Says whether that changes anything.
    pub fn set_pip(&mut self, asked: PipRequirement, why: &str) -> bool {
        let name = asked.identity().to_string();
        let line = PipLine::Requirement(asked);
        if self.manifest.pip.contains(&line) {
            return false;
        }
        // What is built from source goes last, since its setup.py may import the others.
        let is_place =
            |other: &PipLine| other.requirement().is_some_and(|other| other.identity() == name || other.is_direct());
        let place = self.manifest.pip.iter().position(is_place).unwrap_or(self.manifest.pip.len());
        let old = self.remove(&name);
        self.record(&name, old, &line, why);
        self.manifest.pip.insert(place.min(self.manifest.pip.len()), line);
        true
    }

    pub fn set_conda(&mut self, asked: CondaRequirement, why: &str) -> bool {
        if self.manifest.conda.contains(&asked) {
            return false;
        }
        let place = self.manifest.conda.iter().position(|other| other.name() == asked.name());
        let old = [asked.name().to_string()]
            .into_iter()
            .chain(package_names::pypi_names(asked.name()))
            .find_map(|name| self.remove(&name));
        let is_from_pip = old.as_deref() == Some(asked.as_str());
        self.record(asked.name(), old, &format!("{}{asked}", if is_from_pip { "conda's " } else { "" }), why);
        self.manifest.conda.insert(place.unwrap_or(usize::MAX).min(self.manifest.conda.len()), asked);
        true
    }

    pub fn set_python(&mut self, python: &Version, why: &str) -> Result<bool> {
        Ok(self.set_conda(CondaRequirement::python(python)?, why))
    }

    fn record(&mut self, name: &str, old: Option<String>, new: &impl fmt::Display, why: &str) {
        self.repairs.add(old.map_or_else(|| format!("added {new}"), |old| format!("{old} -> {new}")), why);
        self.origins.insert(name.into(), why.into());
    }

    /// Says whether it was listed, and may be left out.
    pub fn leave_out(&mut self, name: &str, why: &str) -> bool {
        if !self.may_leave_out() {
            return false;
        }
        let Some(old) = self.remove(name) else { return false };
        self.repairs.drop(&old, why);
        let message = redact::text(&format!("{old} is left out: {why}"));
        let finding = Finding::warning(CheckId::Project, Code::RequirementLeftOut, message);
        self.losses.push(finding.advice("add it with `cuenv add`, if you need the part of the code that uses it"));
        true
    }

    /// The repository's own packages, the root's first.
    pub fn own_packages(&self) -> Vec<PipRequirement> {
        let is_own = |asked: &&PipRequirement| {
            asked
                .local_path()
                .is_some_and(|(path, _)| paths::stays_inside(path.as_ref()) && self.manifest.base.join(path).is_dir())
        };
        self.requirements().filter(is_own).cloned().collect()
    }

    /// What an own package's files say, as far as that can be read without running them.
    pub fn declared_by(&self, session: &Session, own: &PipRequirement) -> Result<Vec<Declared>> {
        let tree = self.manifest.base.join(own.local_path().map_or(".", |(path, _)| path));
        let platform = session.default_platform()?;
        let read = |name: &&str| {
            any_format::read_even_if_empty(
                name,
                &text_file::read(&tree.join(name)).ok()?,
                &tree,
                platform,
                session.catalog(),
            )
            .ok()
        };
        Ok(PROJECT_FILES.iter().filter_map(read).collect())
    }

    /// Makes an own package importable without installing it.
    pub fn put_on_path(&mut self, own: &PipRequirement, why: &str) -> bool {
        let Some((path, _)) = own.local_path().filter(|_| self.may_leave_out()) else { return false };
        let tree = paths::normalize(&self.manifest.base.join(path));
        let folders = [tree.join("src"), tree].into_iter().filter(|folder| folder.is_dir());
        let names: Vec<_> = folders.map(|folder| paths::relative_text(&folder, &self.manifest.base)).collect();
        for name in &names {
            self.manifest.add_to_python_path(name.trim_start_matches("./"));
        }
        self.manifest.pip.retain(|line| line.requirement() != Some(own));
        self.repairs.add(format!("{own} -> {} on Python's path", text::join(names, " and ")), why);
        self.origins.insert("paths".into(), format!("in place of {own}: {why}"));
        true
    }
}
