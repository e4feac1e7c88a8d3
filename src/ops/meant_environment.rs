//! Which environment a command means: first which named one or project, and then which of the project's variants.

use std::{path::Path, sync::PoisonError};

use rattler_conda_types::Subdir;

use crate::{
    env::{
        activation::state::State,
        store::{environment::Environment, generation::Generation, project, registry},
    },
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        inputs::Inputs,
        manifest, variant,
    },
    ops::{session::Session, variants::choice},
    util::text,
};

impl Session {
    /// By name, else the one that was activated by name, else the project's.
    /// Of a project, the variant that this machine takes.
    pub fn environment(&self, name: Option<&str>) -> Result<Environment> {
        self.environment_on(name, self.platform()?)
    }

    /// The same for a machine of that platform, which `pack`, `export` and `image` may be asked for.
    pub fn environment_on(&self, name: Option<&str>, platform: Subdir) -> Result<Environment> {
        let found = self.any_variant(name)?;
        let Some(project) = &found.project else { return Ok(found) };
        if name.is_none() && self.told_variant().is_none() && self.activated()?.is_some() {
            return Ok(found);
        }
        if !project.join(manifest::FILE_NAME).is_file() {
            // Those that are damaged are not listed.
            if registry::of_project(self.folders(), project)?.is_empty() {
                return Ok(found);
            }
            return self.only_built(project)?.ok_or_else(|| self.ambiguous(project));
        }
        self.variant_on(project, platform)
    }

    /// For looking at an environment, going back or deleting it, which must work even where `cuenv.yaml` is broken.
    pub fn existing_environment(&self, name: Option<&str>) -> Result<Environment> {
        self.environment(name).or_else(|error| match self.any_variant(name)?.project {
            // Where none fits, the one that is on disk is another machine's.
            Some(project) if !matches!(error, Error::NoVariantFits { .. }) => self.only_built(&project)?.ok_or(error),
            _ => Err(error),
        })
    }

    pub fn current_generation(&self, name: Option<&str>) -> Result<Generation> {
        Generation::require_current(&self.existing_environment(name)?)
    }

    /// On a login node any variant will do, since each compute node then takes its own.
    pub fn generation_for_nodes(&self, name: Option<&str>) -> Result<Generation> {
        self.current_generation(name).or_else(|error| match self.any_variant(name)?.project {
            Some(project) if self.told_variant().is_none() => {
                let built = registry::of_project(self.folders(), &project)?;
                let mut variants = built.iter().filter(|one| one.runs_here() && one.variant.is_some());
                variants.find_map(|one| Generation::require_current(one).ok()).ok_or(error)
            }
            _ => Err(error),
        })
    }

    /// As `environment`, without choosing among a project's variants.
    pub fn any_variant(&self, name: Option<&str>) -> Result<Environment> {
        if let Some(name) = name {
            return registry::find(self.folders(), &self.context.directory, name);
        }
        let of_project = || Some(Environment::of_project(self.folders(), &project::find(&self.context.directory)?));
        Ok(self.activated()?.or_else(of_project).ok_or(UsageError::NoEnvironment)?)
    }

    /// Whether an environment was activated by name, or there is a project around the current folder.
    pub fn has_implied_environment(&self) -> Result<bool> {
        Ok(self.activated()?.is_some() || self.project().is_ok())
    }

    /// The one that was activated by name.
    pub fn activated(&self) -> Result<Option<Environment>> {
        let state = State::of_named(&self.context.variables);
        let folder = state.as_ref().and_then(|state| state.prefix.parent());
        folder.filter(|folder| folder.join("current").exists()).map(Environment::open).transpose()
    }

    /// The one that `--variant` or its variable names.
    pub fn told_variant(&self) -> Option<String> {
        self.context.variables.text(variant::VARIABLE).map(str::to_lowercase)
    }

    /// Of the variant that this machine takes.
    pub fn project_environment(&self, project: &Path) -> Result<Environment> {
        self.variant_on(project, self.platform()?)
    }

    fn variant_on(&self, project: &Path, platform: Subdir) -> Result<Environment> {
        match choice::without_reading(self.folders(), project, self.told_variant().as_deref())? {
            Some(known) => Ok(known),
            None => self.variant_for(&project::read_inputs(project, self.catalog())?, platform),
        }
    }

    /// For a project's manifest, also one that is not written yet.
    pub fn variant_for(&self, inputs: &Inputs, platform: Subdir) -> Result<Environment> {
        let builds = self.builds(inputs, project::read_lock(inputs.base())?.as_ref())?;
        let taken =
            choice::choose(self.catalog(), &builds, platform, self.told_variant().as_deref(), || self.machine())?;
        *self.variant_reason.lock().unwrap_or_else(PoisonError::into_inner) = taken.reason;
        Ok(Environment::of_variant(self.folders(), inputs.base(), &taken.name))
    }

    /// Says which variant was chosen and why, once.
    /// Commands that only use an environment do not, since `run` is to be quiet.
    pub fn explain_variant(&self) {
        if let Some(reason) = self.variant_reason.lock().unwrap_or_else(PoisonError::into_inner).take() {
            self.reporter().inform(&reason);
        }
    }

    /// The project's environment, if just one is on disk or `--variant` names it.
    fn only_built(&self, project: &Path) -> Result<Option<Environment>> {
        let told = self.told_variant();
        let mut built = registry::of_project(self.folders(), project)?;
        built.retain(|one| one.runs_here() && told.as_ref().is_none_or(|name| one.variant_name() == name));
        Ok(if built.len() == 1 { built.pop() } else { None })
    }

    fn ambiguous(&self, project: &Path) -> Error {
        let built = registry::of_project(self.folders(), project).unwrap_or_default();
        let problem = format!(
            "{} has no cuenv.yaml to choose by, and these environments: {}",
            project.display(),
            text::join(built.iter().map(Environment::label), ", ")
        );
        UsageError::invalid_argument(problem, "name one's variant with --variant").into()
    }
}
