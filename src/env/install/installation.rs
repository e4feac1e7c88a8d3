//! What is to be installed, and on which machine.

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    model::{
        error::Result,
        gpu::Gpu,
        inputs::Inputs,
        lock::{Lock, Locked},
        template::Recipe,
    },
    prefix::linker::{LinkMode, Linker},
    resolve::toolbox::Toolbox,
    sources::{
        cache::{
            artifact::{self, Artifact},
            cache_entry::Scrutiny,
            fetch,
            space::{self, Estimate},
        },
        context::Context,
        settings::addresses::Sources,
    },
    util::{os, variables::Variables},
};

/// The GPUs that a process under these variables would see. Probing is a later layer's job.
pub type FindGpus = fn(&Variables, &Catalog) -> Result<Vec<Gpu>>;

#[derive(Clone, Copy)]
pub struct Installation<'a> {
    pub toolbox: Toolbox<'a>,
    pub inputs: &'a Inputs,
    pub lock: &'a Lock,
    /// The part of the lock for this machine.
    pub locked: &'a Locked,
    find_gpus: FindGpus,
}

impl<'a> Installation<'a> {
    pub fn new(toolbox: Toolbox<'a>, inputs: &'a Inputs, lock: &'a Lock, find_gpus: FindGpus) -> Result<Self> {
        Ok(Self { toolbox, inputs, lock, locked: lock.platform(toolbox.host.platform)?, find_gpus })
    }

    pub fn context(&self) -> &'a Context {
        self.toolbox.context
    }

    pub fn platform(&self) -> Subdir {
        self.toolbox.host.platform
    }

    pub fn recipe(&self) -> Option<&'a Recipe> {
        self.lock.recipe(self.platform())
    }

    pub fn sources(&self) -> Result<Sources> {
        self.context().sources_for(self.inputs)
    }

    pub fn gpus_under(&self, variables: &Variables) -> Result<Vec<Gpu>> {
        (self.find_gpus)(variables, &self.context().catalog)
    }

    /// What is still to be downloaded.
    pub fn estimate(&self) -> Result<Estimate> {
        let artifacts = artifact::all_of(self.locked, self.inputs.base())?;
        let missing = fetch::missing(&self.context().folders, &artifacts, Scrutiny::SizesAndTimes);
        space::estimate(self.context(), &self.sources()?, &missing, 0)
    }

    /// Brings every package into the cache, if there is room.
    pub fn download(&self, scrutiny: Scrutiny) -> Result<()> {
        let context = self.context();
        let sources = self.sources()?;
        let artifacts = artifact::all_of(self.locked, self.inputs.base())?;
        let missing = fetch::missing(&context.folders, &artifacts, scrutiny);
        let copied = if will_copy(context)? { artifacts.iter().filter_map(Artifact::size).sum() } else { 0 };
        let estimate = space::estimate(context, &sources, &missing, copied)?;
        if !missing.is_empty() && context.pack.is_none() {
            context.reporter.step(&estimate.describe());
        }
        estimate.require_room(context)?;
        fetch::fetch(context, &sources, &missing, scrutiny)
    }
}

/// Whether files will be copied from the cache and not linked. Warns where the user may not expect that.
fn will_copy(context: &Context) -> Result<bool> {
    let folders = &context.folders;
    let copies = Linker::probe(context, &folders.home)?.copies();
    if copies && LinkMode::from_variables(&context.variables)? != LinkMode::Copy {
        context.reporter.warn(
            "files cannot be linked from the cache, so they are copied; keep CUENV_CACHE_DIR on the disk of CUENV_HOME",
        );
    }
    if !copies
        && let Some(shared) = &folders.shared_cache
        && !os::same_file_system(shared, &folders.home)
    {
        context.reporter.warn(&format!("{} is on another file system, so its files are copied", shared.display()));
    }
    Ok(copies)
}
