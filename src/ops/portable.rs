//! An environment's manifest and lock for another machine, as packs and images hold them.
//!
//! They are for one platform, and need no other file of the project's, no compiler and no credentials.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rattler_conda_types::Subdir;

use crate::{
    discover::input_files,
    env::{
        by_hand::retention,
        install::source_builds,
        store::{environment::Environment, generation::Generation, project::ProjectFiles},
    },
    model::{
        error::Result,
        errors::{environment::EnvironmentError, install::InstallError},
        inputs::Inputs,
        lock::{Lock, Locked},
        lock_format,
        manifest::Manifest,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        pypi_package::{Location, PypiPackage},
        tasks::Tasks,
        template_name::TemplateRef,
        wheel_name::WheelName,
    },
    ops::{project_lock, session::Session},
    sources::checksum::Checksum,
    util::{digest, paths, redact, text},
};

/// As it is on this machine.
pub struct Original<'a> {
    session: &'a Session,
    pub environment: Environment,
    pub inputs: Inputs,
    pub lock: Lock,
    pub platform: Subdir,
}

pub struct Portable {
    /// Its manifest names each patch by its digest.
    pub inputs: Inputs,
    pub lock: Lock,
}

/// Whether it travels as a wheel of its own: a source, or a local file.
fn is_carried(package: &PypiPackage) -> bool {
    !package.is_wheel() || package.is_local()
}

impl<'a> Original<'a> {
    /// With no platform named, it is the lock's only one, else this machine's.
    pub fn read(session: &'a Session, environment: Environment, platform: Option<Subdir>) -> Result<Self> {
        let (manifest, lock) = project_lock::locked_files(session, &environment)?;
        // The lock holds the whole template, so its file need not travel, nor even exist.
        let template = lock.template.as_ref().map(|template| TemplateRef::Name(template.name.clone()).into());
        let inputs = input_files::read(Manifest { template, ..manifest })?;
        let platform = match (platform, Vec::from_iter(lock.platforms.keys()).as_slice()) {
            (Some(named), _) => named,
            (None, [only]) => **only,
            (None, _) => session.platform_in(&lock)?,
        };
        Ok(Self { session, environment, inputs, lock, platform })
    }

    pub fn locked(&self) -> Result<&Locked> {
        Ok(self.lock.platform(self.platform)?)
    }

    pub fn warn_of_packages_left_out(&self) -> Result<()> {
        let Some(current) = Generation::current(&self.environment)? else { return Ok(()) };
        let by_hand = retention::held_only_by(&current, None)?;
        if !by_hand.is_empty() {
            self.session.reporter().warn(&format!(
                "left out, since no lock has them: {}; `cuenv sync --adopt` adds packages, and `cuenv patch PKG` edits",
                text::some_of(by_hand)
            ));
        }
        Ok(())
    }

    /// Puts a wheel of each source and each local file in `wheels`. The new lock names them relative to it.
    pub fn with_wheels_in(&self, wheels: &Path) -> Result<Portable> {
        let mut locked = self.locked()?.clone();
        let mut pip = self.inputs.pip.flattened();
        let is_met_by_carried = |asked: &PipRequirement| {
            locked.pypi.iter().any(|package| is_carried(package) && package.answers(asked, self.inputs.base()))
        };
        pip.retain(|line| !line.requirement().is_some_and(is_met_by_carried));
        for package in locked.pypi.iter_mut().filter(|package| is_carried(package)) {
            *package = self.carry(package, wheels)?;
            pip.push(PipLine::Requirement(PipRequirement::parse(package.location.as_str())?));
        }
        self.portable(locked, pip, wheels)
    }

    /// For a machine that builds the sources itself. Local files are still named where they lie here.
    pub fn with_sources(&self) -> Result<Portable> {
        self.portable(self.locked()?.clone(), self.inputs.pip.flattened(), self.inputs.base())
    }

    fn portable(&self, locked: Locked, mut pip: Vec<PipLine>, base: &Path) -> Result<Portable> {
        pip.retain(|line| match line {
            PipLine::FindLinks(place) => place.starts_with("http"),
            PipLine::Constraints(_) => false,
            _ => true,
        });
        let original = &self.inputs.manifest;
        let conda =
            original.conda.iter().map(|requirement| requirement.rewritten(&redact::urls_in(requirement.as_str())));
        let manifest = Manifest {
            base: base.into(),
            platforms: Vec::new(),
            channels: original.channels.iter().map(|channel| redact::urls_in(channel)).collect(),
            conda: conda.collect::<Result<_, _>>()?,
            pip: pip.into_iter().map(PipLine::without_credentials).collect(),
            patches: BTreeMap::new(),
            tasks: Tasks::new(),
            ..original.clone()
        };
        let mut inputs = Inputs { patches: self.inputs.patches.clone(), ..input_files::read(manifest)? };
        inputs.manifest.patches =
            inputs.patches.iter().map(|(package, text)| (package.clone(), digest::sha256_hex(text))).collect();
        let lock = Lock {
            requests: inputs.requests.clone(),
            build_inputs: None,
            template: self.lock.template.clone(),
            platforms: [(self.platform, Locked { groups: BTreeMap::new(), ..locked })].into(),
        };
        Ok(Portable { inputs, lock })
    }

    /// Returns the entry for its wheel.
    fn carry(&self, package: &PypiPackage, wheels: &Path) -> Result<PypiPackage> {
        let wheel =
            if package.is_wheel() { self.copy_wheel(package, wheels)? } else { self.build_wheel(package, wheels)? };
        let name = paths::file_name(&wheel);
        let version = WheelName::parse(&name).map(|parsed| parsed.version.into());
        Ok(PypiPackage {
            sha256: Some(Checksum::sha256_of(&wheel)?.hex().into()),
            size: Some(fs_err::metadata(&wheel)?.len()),
            ..PypiPackage::new(&package.name, version, Location::Path(format!("./{name}")))
        })
    }

    fn copy_wheel(&self, package: &PypiPackage, wheels: &Path) -> Result<PathBuf> {
        let copy = wheels.join(package.file_name());
        fs_err::copy(self.inputs.base().join(package.location.as_str()), &copy)?;
        let hint = format!("it changed after locking; run `cuenv update {}`", package.name);
        Checksum::Sha256(package.sha256.clone().unwrap_or_default()).verify(
            fs_err::File::open(&copy)?,
            package.location.as_str(),
            &hint,
        )?;
        Ok(copy)
    }

    fn build_wheel(&self, package: &PypiPackage, wheels: &Path) -> Result<PathBuf> {
        let matches_lock =
            |current: &Generation| current.is_complete() && current.lock().is_ok_and(|own| own == self.lock);
        let generation = Generation::current(&self.environment)?
            .filter(matches_lock)
            .ok_or_else(|| EnvironmentError::NotBuilt(package.name.clone()))?;
        let installation = self.session.installation(&self.inputs, &self.lock)?;
        let wheel = source_builds::wheel_in(wheels, &installation, &generation, package)?;
        if self.platform != self.session.platform()? && !paths::file_name(&wheel).ends_with("-none-any.whl") {
            return Err(
                InstallError::CannotCrossCompile { package: package.name.clone(), platform: self.platform }.into()
            );
        }
        Ok(wheel)
    }
}

impl Portable {
    pub fn texts(&self) -> Result<ProjectFiles> {
        Ok(ProjectFiles { manifest: self.inputs.manifest.render(), lock: lock_format::render_single(&self.lock)? })
    }
}
