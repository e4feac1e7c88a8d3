//! Imports and uses each package in a process of its own.

use rayon::{ThreadPoolBuilder, prelude::*};
use serde_json::{Value, json};

use crate::{
    catalog::{known_packages::KnownPackage, libraries, lookup::Catalog},
    diagnose::{
        facts::{all::Facts, from_packages::PackageRun, probe_run::ProbeRun},
        probes::{package_files::PackageFiles, python_probes::PythonProbes},
    },
    model::{error::Result, fix::Owner, framework},
    prefix::layout,
    util::{binary::inspect, error::SystemError, paths, process, text},
};

/// Each may import a framework, which takes about a gigabyte.
const MOST_AT_ONCE: usize = 8;
const USUAL_SECONDS: u64 = 300;

/// With `only_cuda`, just those that use the GPU.
pub fn import_all(facts: &Facts, python: &PythonProbes, catalog: &Catalog, only_cuda: bool) -> Result<Vec<PackageRun>> {
    let files = PackageFiles::read(facts);
    let wanted = files.wanted_names()?;
    let main = facts.inventory.framework.as_ref().map_or("", |framework| &framework.name);
    let has_cuda = facts.runtime().is_some() && !facts.subject.managed.as_ref().is_some_and(|own| own.cpu_on_purpose);
    let mut requests = Vec::new();
    for (package, found) in &files.distributions {
        let known = catalog.packages.named(&package.name);
        let is_listed = wanted.contains(&package.name);
        let uses_gpu = known.is_some_and(|known| known.uses_gpu(has_cuda, is_listed && main.is_empty()));
        // uv, for one, does not record that a package which another requires was also asked for.
        let may_be_used = known.is_some_and(|known| known.uses_gpu(true, false) || !facts.is_managed());
        let is_wanted = uses_gpu || (!only_cuda && (is_listed || may_be_used));
        if !is_wanted || framework::is_part_of(&package.name, main) {
            continue;
        }
        let code = known.and_then(|known| known.first_use.as_deref());
        let Some(mut modules) = files.modules_of(found).or(code.map(|_| Vec::new())) else { continue };
        // NVIDIA's libraries come in empty packages, and the `libraries` check loads them.
        if package.name.starts_with("nvidia-")
            && modules.iter().all(|module| module.split('.').next() == Some("nvidia"))
        {
            continue;
        }
        // An extension may count on torch's libraries being loaded already.
        if facts.inventory.extensions.iter().any(|extension| extension.owner.name == package.name) {
            modules.insert(0, framework::TORCH.into());
        }
        let mut request = request(&format!("using {}", package.name), code, &modules);
        if let Some(known) = known
            && uses_gpu
            && cfg!(target_os = "linux")
        {
            add_libraries(&mut request, facts, package, known)?;
        }
        requests.push((package, uses_gpu, request));
    }

    let pool = ThreadPoolBuilder::new().num_threads(process::cores().min(MOST_AT_ONCE)).build();
    let run = |(package, uses_gpu, request): (&Owner, bool, Value)| {
        // What a package prints is its own affair, and may hold a key.
        let run = ProbeRun { stderr: String::new(), ..python.run_or_reuse("package", request, USUAL_SECONDS)? };
        Ok(PackageRun { package: package.clone(), uses_gpu, run, on_gpu: None, blame: None })
    };
    pool.map_err(|error| SystemError::from_library(&error))?.install(|| requests.into_par_iter().map(run).collect())
}

/// One after the other, so that they do not compete for the GPU's memory.
pub fn run_on_gpu(runs: &mut [PackageRun], python: &PythonProbes, hardware: &str, catalog: &Catalog) -> Result<()> {
    for one in runs.iter_mut().filter(|one| one.uses_gpu && one.run.facts.is_usable) {
        let code = catalog.packages.named(&one.package.name).and_then(|known| known.on_gpu.as_deref());
        let is_after_torch = one.run.facts.libraries.iter().any(|library| library.needs_torch_first);
        let modules = Vec::from_iter(is_after_torch.then(|| framework::TORCH.to_string()));
        let mut request = request(&format!("running {} on the GPU", one.package.name), code, &modules);
        request["hardware"] = hardware.into();
        one.on_gpu = Some(python.run_or_reuse("package", request, USUAL_SECONDS)?);
    }
    Ok(())
}

fn request(step: &str, code: Option<&str>, modules: &[String]) -> Value {
    json!({"modules": modules, "step": step, "code": code, "libraries": [], "folders": []})
}

fn add_libraries(request: &mut Value, facts: &Facts, package: &Owner, known: &KnownPackage) -> Result<()> {
    // conda's packages declare their libraries.
    if package.is_conda() {
        return Ok(());
    }
    let Some(build) = known.build_of(&package.name, &package.version) else { return Ok(()) };
    let own: Vec<_> = facts.inventory.recorded.iter().filter(|file| file.owner == *package).collect();
    let is_bundled = |name: &String| own.iter().any(|file| paths::file_name(&file.path) == *name);
    let linked = own.iter().filter_map(|file| inspect::read(&file.path).ok()).flat_map(|binary| binary.needed);
    let linked = text::unique(linked.filter(|name| libraries::cuda_name(name).is_some() && !is_bundled(name)));
    // Other indexes have builds for another CUDA under the same version.
    let is_other_version = |name: &String| {
        !build.libraries.contains(name)
            && build.libraries.iter().any(|listed| libraries::cuda_name(listed) == libraries::cuda_name(name))
    };
    request["libraries"] = json!(if linked.iter().any(is_other_version) { &linked } else { &build.libraries });
    if build.finds_wheels {
        let mut folders = Vec::new();
        for site in &facts.layout.facts.sites {
            folders.extend(layout::wheel_library_folders(site)?.iter().map(|folder| folder.display().to_string()));
        }
        request["folders"] = json!(folders);
    }
    Ok(())
}
