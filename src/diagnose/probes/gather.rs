//! Runs the probes on one environment.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::json;

use crate::{
    catalog::{libraries, lookup::Catalog},
    diagnose::{
        facts::{all::Facts, subject::Subject},
        probes::{
            answers::Answers, compile, deep::Meeting, disk, lookups, machine, packages, project,
            python_probes::PythonProbes, system,
        },
    },
    model::{
        error::Result,
        framework,
        gpu_code::{GpuCode, MeasuredCode},
    },
    prefix::compilers::nvcc::Nvcc,
    util::{
        binary::{inspect, loader::Reason},
        error::SystemError,
        os, paths,
        variables::Variables,
    },
};

const MODULES: [&str; 7] = ["torch", "torchvision", "torchaudio", "tensorflow", "jax", "numpy", "pip"];
/// The CUDA libraries that can be asked for their version.
const VERSIONED: [&str; 11] =
    ["cudart", "cublas", "cublasLt", "cudnn", "nccl", "nvrtc", "nvJitLink", "cufft", "curand", "cusolver", "cusparse"];

/// How far the probes go. The default is what `check` runs.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Loads and imports what uses CUDA, but runs nothing on a GPU.
    pub is_only_loading: bool,
    /// Also builds a small torch extension, which takes about a minute.
    pub builds_extension: bool,
    pub is_deep: bool,
    /// For the all-reduce of `--deep --slurm`.
    pub across_nodes: Option<Meeting>,
    /// A shell command of the user's, for the `project` check.
    pub command: Option<String>,
    /// Only for a change. With none, every probe runs.
    pub answers: Option<Arc<Answers>>,
}

/// Everything but what computes on a GPU, which only makes sense once the rules have passed the rest.
pub fn facts(subject: &Subject, scope: &Scope, catalog: &Catalog) -> Result<Facts> {
    let host = system::observe(&subject.variables, catalog);
    let mut facts = Facts { subject: subject.for_facts(), host, packages: Some(Vec::new()), ..Facts::default() };
    if subject.is_purged() {
        return Ok(facts);
    }
    let python = working_python(subject, &mut facts)?.map(|python| python.with_answers(scope.answers.as_deref()));
    let python = python.as_ref();
    let has_module = |name: &&str| facts.layout.facts.modules.contains_key(*name);
    let locked = subject.locked_framework().map(|framework| framework.name.as_str());
    let framework = locked.into_iter().chain(framework::ALL).find(has_module);
    let companions: Vec<_> = framework::COMPANIONS.into_iter().filter(has_module).collect();

    // The import takes longest, so all the rest happens beside it.
    facts.import = std::thread::scope(|threads| {
        let import = threads.spawn(|| match (python, framework) {
            (Some(python), Some(name)) => {
                python.run_or_reuse(name, json!({"companions": companions, "libraries": VERSIONED}), 300).map(Some)
            }
            _ => Ok(None),
        });
        facts.inventory = disk::inventory(&facts.subject.prefix, &facts.layout.facts, framework, catalog)?;
        add_libraries_and_driver(&mut facts, subject, scope, python)?;
        import.join().map_err(|_| SystemError::Internal("the import probe's thread panicked".into()))?
    })?;
    // Windows names a module as it was asked for, which may be by a short name.
    if cfg!(windows)
        && let Some(import) = &mut facts.import
    {
        for loaded in &mut import.facts.loaded {
            loaded.path = paths::real(&loaded.path);
        }
    }
    // Beside a framework that does not import, most packages would only fail the same way.
    let importer = python.filter(|_| framework.is_none() || facts.imported().is_some());
    if let Some(python) = importer {
        facts.packages = Some(packages::import_all(&facts, python, catalog, scope.is_only_loading)?);
    }
    if let Some(own) = subject.managed.as_ref().and_then(|managed| managed.project.as_ref())
        && (!own.entries.is_empty() || scope.command.is_some())
        && !scope.is_only_loading
    {
        facts.project = Some(project::gather(subject, own, importer, scope.command.as_deref())?);
    }
    if scope.builds_extension
        && let Some(python) = python
    {
        facts.built_extension = Some(python.run("extensions", json!({}), 1200)?);
    }
    Ok(facts)
}

/// Fills in `layout`. `None` if there is no Python, or it does not start.
fn working_python<'a>(subject: &'a Subject, facts: &mut Facts) -> Result<Option<PythonProbes<'a>>> {
    let Some(program) = &subject.python else { return Ok(None) };
    let python = PythonProbes::new(program, &subject.variables)?;
    facts.layout = python.run("layout", json!({"modules": MODULES}), 30)?;
    if !facts.layout.failures.is_empty() {
        return Ok(None);
    }
    if subject.managed.is_none() && !facts.layout.facts.prefix.as_os_str().is_empty() {
        facts.subject.prefix = facts.layout.facts.prefix.clone();
    }
    Ok(Some(python))
}

fn add_libraries_and_driver(
    facts: &mut Facts,
    subject: &Subject,
    scope: &Scope,
    python: Option<&PythonProbes>,
) -> Result<()> {
    let variables = &subject.variables;
    let uses_gpu = !scope.is_only_loading;
    if !subject.is_without_cuda() {
        lookups::add_to(facts, variables)?;
        add_driver(facts, variables, uses_gpu)?;
    }
    if let Some(python) = python {
        facts.libraries = Some(python.run_or_reuse("libraries", libraries_request(facts, variables)?, 300)?);
        let extensions: Vec<_> =
            facts.inventory.extensions.iter().map(|extension| extension.path.to_string_lossy()).collect();
        if !extensions.is_empty() {
            // Always run: it loads each in a process of its own, and so cannot tell what they used.
            facts.extensions = Some(python.run("extensions", json!({"paths": extensions}), 300)?);
        }
    }
    facts.nvcc = Nvcc::find(variables);
    if !uses_gpu {
        for library in &facts.inventory.cuda_libraries {
            let architectures = MeasuredCode::of_library(&inspect::gpu_code(&library.path)).architectures();
            facts.library_code.insert(library.path.clone(), architectures);
        }
    } else if let Some(toolchain) = subject.toolchain() {
        facts.compiled = Some(compile::small_program(toolchain, subject, facts.gpus().first().map(|gpu| gpu.arch))?);
    }
    Ok(())
}

fn add_driver(facts: &mut Facts, variables: &Variables, launches: bool) -> Result<()> {
    let library = match facts.driver_copies.first() {
        // Python's own RPATH can bring in a copy that cuenv's process would not find.
        Some((path, Reason::Rpath)) => path.clone(),
        _ => os::driver_library(os::DRIVER),
    };
    facts.driver = machine::driver(variables, &library, launches)?;
    let shows_no_gpu =
        facts.driver.facts.library.is_some() && facts.driver.facts.gpus.is_empty() && facts.driver.failures.is_empty();
    if shows_no_gpu && variables.get("CUDA_VISIBLE_DEVICES").is_some() {
        let mut unhidden = variables.clone();
        unhidden.unset("CUDA_VISIBLE_DEVICES");
        facts.hidden_gpus = machine::driver(&unhidden, &library, false)?.facts.gpus.len();
    }
    Ok(())
}

fn libraries_request(facts: &Facts, variables: &Variables) -> Result<serde_json::Value> {
    let has_driver = facts.driver.facts.cuda.is_some();
    let loadable = facts
        .inventory
        .cuda_libraries
        .iter()
        .filter(|library| library.binary.is_ok() && (has_driver || !library.needs_driver()));
    let listed: Vec<_> = loadable
        .map(|library| json!([libraries::cuda_name(&paths::file_name(&library.path)), library.path.to_string_lossy()]))
        .collect();
    let architectures: BTreeSet<_> = facts.gpus().iter().map(|gpu| gpu.arch).collect();
    let folders =
        lookups::dll_search(facts, variables)?.filter(|search| search.uses_added_folders).map(|search| search.added);
    Ok(json!({"libraries": listed, "architectures": architectures, "folders": folders}))
}
