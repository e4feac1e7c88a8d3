//! The environment under examination, whoever made it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    env::store::{editables, generation::Generation, inventory::Inventory},
    model::{
        cuda::CudaVersion, error::Result, framework::Framework, lock::Listed, route::Route, template_name::TemplateName,
    },
    prefix::compilers::toolchain::Toolchain,
    sources::settings::folders::Folders,
    util::variables::Variables,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Subject {
    pub prefix: PathBuf,
    /// Absent in a prefix that holds CUDA alone.
    pub python: Option<PathBuf>,
    /// What its programs run with.
    pub variables: Variables,
    /// Present for an environment that cuenv made.
    pub managed: Option<Managed>,
}

/// What cuenv recorded of one of its own environments.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Managed {
    pub name: String,
    pub is_project: bool,
    pub generation: u32,
    pub launcher: Option<PathBuf>,
    pub template: Option<TemplateName>,
    pub route: Option<Route>,
    pub next_route: Option<Route>,
    pub framework: Option<Framework>,
    /// The runtime, then what the framework was compiled with where that differs.
    pub cuda: Vec<CudaVersion>,
    pub cpu_on_purpose: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_without_cuda: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    pub is_purged: bool,
    /// Where it was built, if that is not where it is. It then counts as purged too, since nothing in it can be run.
    pub moved_from: Option<PathBuf>,
    /// The files that were edited through a hard link.
    pub shared_edits: Vec<PathBuf>,
    pub toolchain: Option<Toolchain>,
    pub stale_editables: Vec<PathBuf>,
    pub listed: Listed,
    pub built_with_cuda_sources: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Project>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Project {
    pub folder: PathBuf,
    /// From `entry:`.
    pub entries: Vec<String>,
}

/// The only variables that reach the facts, and so a saved file. Those that start with `CUDA_PATH` do too.
const TELLING_VARIABLES: [&str; 24] = [
    "CONDA_EXE",
    "CUDA_HOME",
    "CUDA_VISIBLE_DEVICES",
    "CUENV_CHECK_TIMEOUT",
    "FORCE_CUDA",
    "JAX_PLATFORMS",
    "JAX_PLATFORM_NAME",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LSB_JOBID",
    "MAMBA_EXE",
    "PATH",
    "PBS_JOBID",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONPATH",
    "SGE_TASK_ID",
    "SLURM_GPUS_ON_NODE",
    "SLURM_JOB_GPUS",
    "SLURM_JOB_ID",
    "SLURM_STEP_GPUS",
    "TEMP",
    "WSL_DISTRO_NAME",
    "XLA_FLAGS",
];

impl Subject {
    pub fn of_generation(folders: &Folders, generation: &Generation, variables: Variables) -> Result<Self> {
        // A candidate's lock is saved only when it is committed.
        let has_lock = generation.is_complete() && Generation::is_recorded(&generation.environment, generation.number)?;
        let managed = Managed {
            is_purged: !generation.is_complete(),
            moved_from: generation.is_moved().then(|| generation.built_at()),
            shared_edits: Inventory::differences_in_code(generation)?.shared,
            stale_editables: editables::stale(folders, &generation.record)?,
            listed: if has_lock { generation.lock()?.listed() } else { Listed::default() },
            ..Managed::as_recorded(generation)
        };
        Ok(Self { prefix: generation.prefix(), python: generation.python(), variables, managed: Some(managed) })
    }

    /// With just the variables that rules and reports read.
    pub fn for_facts(&self) -> Self {
        let is_telling = |name: &str| TELLING_VARIABLES.contains(&name) || name.starts_with("CUDA_PATH");
        let variables = self.variables.iter().filter(|(name, _)| name.to_str().is_some_and(is_telling)).collect();
        Self { variables, ..self.clone() }
    }

    pub fn set_entries(&mut self, entries: &[String]) {
        if let Some(project) = self.managed.as_mut().and_then(|managed| managed.project.as_mut()) {
            project.entries = entries.into();
        }
    }

    pub fn is_purged(&self) -> bool {
        self.managed.as_ref().is_some_and(|managed| managed.is_purged)
    }

    /// Then no check of CUDA or of an NVIDIA GPU applies.
    pub fn is_without_cuda(&self) -> bool {
        self.managed.as_ref().is_some_and(|managed| managed.is_without_cuda)
    }

    pub fn moved_from(&self) -> Option<&PathBuf> {
        self.managed.as_ref()?.moved_from.as_ref()
    }

    pub fn locked_framework(&self) -> Option<&Framework> {
        self.managed.as_ref()?.framework.as_ref()
    }

    pub fn toolchain(&self) -> Option<&Toolchain> {
        self.managed.as_ref()?.toolchain.as_ref()
    }
}

impl Managed {
    /// From the record alone, with no look at the disk.
    pub fn as_recorded(generation: &Generation) -> Self {
        let Generation { environment, record, number } = generation;
        Self {
            name: environment.name.clone(),
            is_project: environment.project.is_some(),
            generation: *number,
            launcher: record.python.is_some().then(|| environment.launcher()),
            template: record.template.clone(),
            route: record.route,
            next_route: record.next_route,
            framework: record.framework.clone(),
            cuda: record.cuda.clone(),
            cpu_on_purpose: record.cpu_on_purpose,
            is_without_cuda: record.is_without_cuda,
            variant: environment.variant.clone(),
            is_purged: false,
            moved_from: None,
            shared_edits: Vec::new(),
            toolchain: record.toolchain.clone(),
            stale_editables: Vec::new(),
            listed: Listed::default(),
            built_with_cuda_sources: record.built_with_cuda_sources.clone(),
            project: environment.project.clone().map(|folder| Project { folder, entries: Vec::new() }),
        }
    }
}
