//! One command's view of this process and this machine. Lower layers are told what they need to know of either.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

use rattler_conda_types::Subdir;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    diagnose::{facts::subject::Subject, probes::machine},
    env::{
        activation::activate,
        install::installation::Installation,
        store::{generation::Generation, project},
    },
    model::{
        error::Result,
        errors::{environment::EnvironmentError, usage::UsageError},
        gpu::{ClosedSources, Machine},
        groups::Selection,
        inputs::Inputs,
        lock::Lock,
        locks::Locks,
        manifest::Manifest,
        progress::Reporter,
        target::Target,
        template::Template,
        version::Version,
    },
    ops::variants::builds::{self, Build},
    resolve::{resolver::Resolver, toolbox::Toolbox},
    sources::{context::Context, settings::folders::Folders, tasks},
    util::{os, system_root, text, variables::Variables},
};

pub struct Session {
    pub context: Context,
    /// What was typed after `cuenv`, for an environment's history.
    pub command_line: String,
    pub groups: Selection,
    /// Why this machine takes the variant that it does, until that has been said.
    pub(super) variant_reason: Mutex<Option<String>>,
    host: OnceLock<Target>,
}

/// Asks the user a question, and says whether the answer was yes.
pub type Confirm<'a> = &'a dyn Fn(&str) -> bool;

impl Session {
    pub fn new(reporter: Arc<dyn Reporter>, is_offline: bool) -> Result<Self> {
        // A deleted current folder should not stop commands that do not use it.
        let directory = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let mut context = Context::new(Variables::of_this_process(), directory, reporter)?;
        context.is_offline = is_offline;
        let command_line = text::join(std::env::args_os().skip(1).map(text::shell_word), " ");
        Ok(Self {
            context,
            command_line,
            groups: Selection::default(),
            variant_reason: Mutex::default(),
            host: OnceLock::new(),
        })
    }

    pub fn folders(&self) -> &Folders {
        &self.context.folders
    }

    pub fn catalog(&self) -> &Catalog {
        &self.context.catalog
    }

    pub fn reporter(&self) -> &dyn Reporter {
        &*self.context.reporter
    }

    /// Does work that would repeat the same steps many times, without showing them.
    pub fn without_steps<T>(&self, work: impl FnOnce() -> T) -> T {
        self.reporter().hide_steps(true);
        let result = work();
        self.reporter().hide_steps(false);
        result
    }

    /// The platform that environments are installed for.
    pub fn platform(&self) -> Result<Subdir> {
        Ok(Subdir::current().ok_or(EnvironmentError::UnknownPlatform)?)
    }

    /// The platform to lock and plan for when none is named. A Mac has no CUDA, so its user means a Linux server.
    pub fn default_platform(&self) -> Result<Subdir> {
        let host = self.platform()?;
        Ok(if host.is_osx() { Subdir::Linux64 } else { host })
    }

    /// The same for a manifest, which with a CPU template can run on a Mac too.
    pub fn default_platform_for(&self, manifest: &Manifest) -> Result<Subdir> {
        let is_for_cpu = || {
            manifest
                .template
                .as_ref()
                .is_some_and(|wanted| self.catalog().find(wanted, &manifest.base).is_ok_and(|found| found.is_for_cpu()))
        };
        if self.platform()?.is_osx() && is_for_cpu() { self.platform() } else { self.default_platform() }
    }

    pub fn glibc(&self) -> Option<Version> {
        os::glibc_version().map(Version::from)
    }

    pub fn toolbox(&self) -> Result<Toolbox<'_>> {
        let host = tasks::get_or_make(&self.host, || Ok(Target::without_gpu(self.platform()?, self.glibc())))?;
        Ok(Toolbox { context: &self.context, host })
    }

    pub fn resolver(&self) -> Result<Resolver<'_>> {
        Ok(Resolver {
            context: &self.context,
            host: self.toolbox()?.host.clone(),
            default_platform: self.default_platform()?,
        })
    }

    pub fn resolver_for(&self, manifest: &Manifest) -> Result<Resolver<'_>> {
        Ok(Resolver { default_platform: self.default_platform_for(manifest)?, ..self.resolver()? })
    }

    pub fn installation<'a>(&'a self, inputs: &'a Inputs, lock: &'a Lock) -> Result<Installation<'a>> {
        Installation::new(self.toolbox()?, inputs, lock, machine::gpus)
    }

    /// This machine's GPUs and driver.
    pub fn machine(&self) -> Result<Machine> {
        self.under_these_settings(machine::observe(&self.context.variables, self.catalog())?)
    }

    /// The machine, with the sources that may not be used from here.
    pub fn under_these_settings(&self, machine: Machine) -> Result<Machine> {
        let sources = self.context.sources()?;
        let recipes = self.catalog().official().iter().flat_map(|template| &template.routes);
        let mut channels = text::unique(recipes.flat_map(|recipe| &recipe.channels).cloned());
        channels.retain(|name| !sources.allows_channel(name));
        Ok(Machine { closed: ClosedSources { channels, torch_index: sources.torch_mirror().is_err() }, ..machine })
    }

    /// Judges builds for that machine, on the default platform.
    pub fn fit<'a>(&'a self, machine: &'a Machine) -> Result<Fit<'a>> {
        Ok(Fit { catalog: self.catalog(), machine, platform: self.default_platform()? })
    }

    pub fn is_macos(&self) -> bool {
        system_root::is_macos(&self.context.variables)
    }

    pub fn require_platform_for(&self, template: Option<&Template>) -> Result<()> {
        if template.is_some_and(|template| !template.is_for_cpu()) && self.is_macos() {
            return Err(EnvironmentError::NoCudaOnMacos.into());
        }
        Ok(())
    }

    /// The folder of the project around the current one.
    pub fn project(&self) -> Result<PathBuf> {
        Ok(project::find(&self.context.directory).ok_or(UsageError::NoProject)?)
    }

    /// The variants to lock.
    pub fn builds(&self, inputs: &Inputs, previous: Option<&Locks>) -> Result<Vec<Build>> {
        builds::of(&self.resolver_for(&inputs.manifest)?, inputs, previous)
    }

    /// This machine's if the lock has it, else the default.
    pub fn platform_in(&self, lock: &Lock) -> Result<Subdir> {
        if lock.platforms.contains_key(&self.platform()?) { self.platform() } else { self.default_platform() }
    }

    /// A generation as the probes should see it: activated.
    pub fn subject(&self, generation: &Generation) -> Result<Subject> {
        let mut subject =
            Subject::of_generation(self.folders(), generation, activate::for_own_use(&self.context, generation)?)?;
        if let Some(folder) = &generation.environment.project {
            // A file that is being edited should not stop a diagnosis. A candidate has no copy yet, and is told its entries.
            let manifest =
                project::read_manifest(folder, self.catalog()).or_else(|_| generation.manifest(self.catalog()));
            subject.set_entries(&manifest.map(|manifest| manifest.entry).unwrap_or_default());
        }
        Ok(subject)
    }
}
