//! `pack`. A pack's manifest and lock need no other file, no compiler and no credentials.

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
        errors::{environment::EnvironmentError, install::InstallError, usage::UsageError},
        inputs::Inputs,
        lock::{Lock, Locked},
        lock_format,
        manifest::Manifest,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        pypi_package::{Location, PypiPackage},
        target::Target,
        tasks::Tasks,
        template_name::TemplateRef,
        wheel_name::WheelName,
    },
    ops::{
        pack_file::{self, PackContents, PackFile},
        project_lock,
        session::{Confirm, Session},
    },
    prefix::tools::Tool,
    resolve::toolbox,
    sources::{cache::fetch, checksum::Checksum, context::Context},
    util::{digest, file_lock::Access, os, paths, redact, text},
};

pub struct Packed {
    pub name: String,
    pub path: PathBuf,
    pub platform: Subdir,
    pub archives: usize,
    pub bytes: u64,
    pub sha256: String,
}

pub fn pack(
    session: &Session,
    name: Option<&str>,
    output: &Path,
    platform: Option<Subdir>,
    confirm: Confirm,
) -> Result<Packed> {
    let context = &session.context;
    let environment = session.environment_on(name, platform.map_or_else(|| session.platform(), Ok)?)?;
    session.explain_variant();
    let path = paths::normalize(&context.directory.join(output));
    if path.exists()
        && PackFile::open(&path).is_err()
        && !confirm(&format!("{} is not a pack. Replace it?", path.display()))
    {
        return Err(UsageError::OutputExists(path).into());
    }
    let (manifest, lock) = project_lock::locked_files(session, &environment)?;
    // The lock holds the whole template, so its file need not travel, nor even exist.
    let template = lock.template.as_ref().map(|template| TemplateRef::Name(template.name.clone()).into());
    let inputs = input_files::read(Manifest { template, ..manifest })?;
    let platform = match (platform, Vec::from_iter(lock.platforms.keys()).as_slice()) {
        (Some(named), _) => named,
        (None, [only]) => **only,
        (None, _) => session.platform_in(&lock)?,
    };
    let locked = lock.platform(platform)?;
    warn_of_packages_left_out(session, &environment)?;

    let _cache = fetch::lock_cache(context, Access::Shared)?;
    let wheels = context.folders.scratch()?;
    let packer =
        Packer { session, environment: &environment, inputs: &inputs, lock: &lock, platform, wheels: wheels.path() };
    let texts = packer.portable_files()?;
    let tools = if locked.pypi.is_empty() { None } else { uv_lock(context, platform, locked)? };
    context.reporter.step(&format!("Packing {} for {platform}", text::count(locked.package_count(), "package")));
    let contents = PackContents {
        name: environment.name.clone(),
        platform,
        manifest: texts.manifest,
        lock: texts.lock,
        tools,
        patches: inputs.patches.values().map(|text| (digest::sha256_hex(text), text.clone())).collect(),
    };
    let archives = pack_file::write(context, &context.sources_for(&inputs)?, &contents, wheels.path(), &path)?;
    let original = environment.manifest_file()?;
    if os::is_private(&original) && !inputs.manifest.variables.is_empty() {
        os::let_owner_write(&path, fs_err::metadata(original)?.permissions())?;
    }
    Ok(Packed {
        name: environment.name,
        platform,
        archives,
        bytes: fs_err::metadata(&path)?.len(),
        sha256: Checksum::sha256_of(&path)?.hex().into(),
        path,
    })
}

fn warn_of_packages_left_out(session: &Session, environment: &Environment) -> Result<()> {
    let Some(current) = Generation::current(environment)? else { return Ok(()) };
    let by_hand = retention::held_only_by(&current, None)?;
    if !by_hand.is_empty() {
        session.reporter().warn(&format!(
            "left out, since no lock has them: {}; `cuenv sync --adopt` adds packages, and `cuenv patch PKG` edits",
            text::some_of(by_hand)
        ));
    }
    Ok(())
}

fn uv_lock(context: &Context, platform: Subdir, locked: &Locked) -> Result<Option<String>> {
    match toolbox::solve(context, &Tool::uv(), &Target::without_gpu(platform, locked.glibc()), &locked.conda) {
        Ok(uv) => lock_format::render_single(&Lock { platforms: [(platform, uv)].into(), ..Lock::default() }).map(Some),
        Err(error) if error.is_conflict() => {
            context.reporter.warn(&format!("the pack installs without uv, but has none for later changes: {error}"));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Whether the pack holds it as a wheel of its own: a source, or a local file.
fn is_carried(package: &PypiPackage) -> bool {
    !package.is_wheel() || package.is_local()
}

struct Packer<'a> {
    session: &'a Session,
    environment: &'a Environment,
    inputs: &'a Inputs,
    lock: &'a Lock,
    platform: Subdir,
    /// Where the carried packages go. The pack's lock names them relative to it.
    wheels: &'a Path,
}

impl Packer<'_> {
    fn portable_files(&self) -> Result<ProjectFiles> {
        let mut locked = Locked { groups: BTreeMap::new(), ..self.lock.platform(self.platform)?.clone() };
        let mut pip = self.inputs.pip.flattened();
        pip.retain(|line| match line {
            PipLine::Requirement(asked) => {
                !locked.pypi.iter().any(|package| is_carried(package) && package.answers(asked, self.inputs.base()))
            }
            PipLine::FindLinks(place) => place.starts_with("http"),
            PipLine::Constraints(_) => false,
            _ => true,
        });
        for package in locked.pypi.iter_mut().filter(|package| is_carried(package)) {
            *package = self.carry(package)?;
            pip.push(PipLine::Requirement(PipRequirement::parse(package.location.as_str())?));
        }

        let original = &self.inputs.manifest;
        let conda =
            original.conda.iter().map(|requirement| requirement.rewritten(&redact::urls_in(requirement.as_str())));
        let manifest = Manifest {
            base: self.wheels.into(),
            platforms: Vec::new(),
            channels: original.channels.iter().map(|channel| redact::urls_in(channel)).collect(),
            conda: conda.collect::<Result<_, _>>()?,
            pip: pip.into_iter().map(PipLine::without_credentials).collect(),
            patches: BTreeMap::new(),
            tasks: Tasks::new(),
            ..original.clone()
        };
        let Inputs { mut manifest, requests, .. } = input_files::read(manifest)?;
        manifest.patches =
            self.inputs.patches.iter().map(|(package, text)| (package.clone(), digest::sha256_hex(text))).collect();
        let lock = Lock {
            requests,
            build_inputs: None,
            template: self.lock.template.clone(),
            platforms: [(self.platform, locked)].into(),
        };
        Ok(ProjectFiles { manifest: manifest.render(), lock: lock_format::render_single(&lock)? })
    }

    /// Puts its wheel in `wheels`, and returns the entry for that.
    fn carry(&self, package: &PypiPackage) -> Result<PypiPackage> {
        let wheel = if package.is_wheel() { self.copy_wheel(package)? } else { self.build_wheel(package)? };
        let name = paths::file_name(&wheel);
        let version = WheelName::parse(&name).map(|parsed| parsed.version.into());
        Ok(PypiPackage {
            sha256: Some(Checksum::sha256_of(&wheel)?.hex().into()),
            size: Some(fs_err::metadata(&wheel)?.len()),
            ..PypiPackage::new(&package.name, version, Location::Path(format!("./{name}")))
        })
    }

    fn copy_wheel(&self, package: &PypiPackage) -> Result<PathBuf> {
        let copy = self.wheels.join(package.file_name());
        fs_err::copy(self.inputs.base().join(package.location.as_str()), &copy)?;
        let hint = format!("it changed after locking; run `cuenv update {}`", package.name);
        Checksum::Sha256(package.sha256.clone().unwrap_or_default()).verify(
            fs_err::File::open(&copy)?,
            package.location.as_str(),
            &hint,
        )?;
        Ok(copy)
    }

    fn build_wheel(&self, package: &PypiPackage) -> Result<PathBuf> {
        let matches_lock =
            |current: &Generation| current.is_complete() && current.lock().is_ok_and(|own| own == *self.lock);
        let generation = Generation::current(self.environment)?
            .filter(matches_lock)
            .ok_or_else(|| EnvironmentError::NotBuilt(package.name.clone()))?;
        let wheel = source_builds::wheel_in(
            self.wheels,
            &self.session.installation(self.inputs, self.lock)?,
            &generation,
            package,
        )?;
        if self.platform != self.session.platform()? && !paths::file_name(&wheel).ends_with("-none-any.whl") {
            return Err(
                InstallError::CannotCrossCompile { package: package.name.clone(), platform: self.platform }.into()
            );
        }
        Ok(wheel)
    }
}
