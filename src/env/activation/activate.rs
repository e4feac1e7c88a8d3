//! Works out the variables of a generation.

use std::ffi::OsString;

use crate::{
    env::{
        activation::{
            package_scripts::{self, Keeping},
            package_variables,
            state::{self, Chosen, State},
            views,
        },
        store::{generation::Generation, uses},
    },
    model::{error::Result, progress::Reporter},
    prefix::{guards, layout},
    sources::context::Context,
    util::{os, paths, system_root, text, variables::Variables},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Command,
    /// A shell that lives on, where conda may be at work too.
    Shell,
}

/// The user's variables with any earlier activation undone, and this one applied.
pub fn variables(context: &Context, generation: &Generation, chosen: Chosen, purpose: Purpose) -> Result<Variables> {
    let before = state::undone(&context.variables);
    let mut variables = with_own_settings(&*context.reporter, generation, &before, purpose, Keeping::Allowed)?;
    if variables.text("CUENV_ISOLATE") != Some("0") {
        isolate_python(generation, &mut variables);
        isolate_libraries(context, generation, &mut variables);
    }
    if generation.record.opens_by_name {
        expose_cuda(generation, &mut variables);
    }
    State::between(&before, &variables, generation.prefix(), chosen).store(&mut variables);
    Ok(variables)
}

/// For a generation that will run elsewhere, under `before`. Nothing in it depends on this machine's libraries.
pub fn for_another_machine(reporter: &dyn Reporter, generation: &Generation, before: &Variables) -> Result<Variables> {
    let mut variables = with_own_settings(reporter, generation, before, Purpose::Command, Keeping::Never)?;
    isolate_python(generation, &mut variables);
    if generation.record.opens_by_name {
        expose_cuda(generation, &mut variables);
    }
    Ok(variables)
}

/// What its packages, its toolchain and its manifest set.
fn with_own_settings(
    reporter: &dyn Reporter,
    generation: &Generation,
    before: &Variables,
    purpose: Purpose,
    keeping: Keeping,
) -> Result<Variables> {
    let prefix = generation.prefix();
    let record = &generation.record;
    let mut variables = before.clone();
    variables.prepend("PATH", layout::program_folders(&prefix));
    variables.set(uses::PREFIX_VARIABLE, &prefix);
    variables.set("CUENV_ENV", &generation.environment.name);
    variables.set("CONDA_PREFIX", &prefix);
    package_variables::set(&prefix, &mut variables)?;
    package_scripts::run(reporter, generation, keeping, &mut variables)?;
    // conda deactivates whatever CONDA_PREFIX names, and uv installs there.
    if purpose == Purpose::Shell
        && let Some(conda) = before.get("CONDA_PREFIX")
    {
        variables.set("CONDA_PREFIX", conda);
        variables.set("UV_PYTHON", prefix.join(os::PYTHON));
    }
    if let Some(toolchain) = &record.toolchain {
        // conda's script for nvcc lists every architecture that it knows.
        for name in ["TORCH_CUDA_ARCH_LIST", "CUDAARCHS"] {
            variables.put(name.into(), before.get(name).map(OsString::from));
        }
        toolchain.apply(&prefix, &mut variables);
    }
    if record.python.is_some() && variables.text("TORCH_EXTENSIONS_DIR").is_none() {
        variables.set("TORCH_EXTENSIONS_DIR", generation.environment.extensions_folder().join(&record.build_key));
    }
    for (name, value) in &record.variables {
        variables.set(name, value);
    }
    if let Some(project) = &generation.environment.project {
        for (name, folders) in &record.paths {
            variables.prepend(name, folders.iter().map(|folder| paths::normalize(&project.join(folder))));
        }
    }
    Ok(variables)
}

/// For a command that cuenv itself runs there, such as a probe or a build.
pub fn for_own_use(context: &Context, generation: &Generation) -> Result<Variables> {
    variables(context, generation, Chosen::ByFolder, Purpose::Command)
}

fn isolate_python(generation: &Generation, variables: &mut Variables) {
    variables.set("PYTHONNOUSERSITE", "1");
    variables.unset("PYTHONHOME");
    variables.unset("VIRTUAL_ENV");
    if generation.record.python.is_none() {
        return;
    }
    let mut names = vec!["UV_CONSTRAINT"];
    // pip finds its constraints in the prefix's pip.conf, unless one of these overrides that.
    if ["PIP_CONSTRAINT", "PIP_CONFIG_FILE"].iter().any(|name| variables.text(name).is_some()) {
        names.push("PIP_CONSTRAINT");
    }
    let own = guards::constraints_url(&generation.prefix());
    for name in names {
        variables.set(name, text::join(variables.text(name).into_iter().chain([own.as_str()]), " "));
    }
}

fn isolate_libraries(context: &Context, generation: &Generation, variables: &mut Variables) {
    if cfg!(windows) {
        // One search path serves programs and libraries, so the environment's own just go first.
        let present = variables.paths("PATH");
        let own =
            generation.record.library_folders.iter().map(|folder| paths::normalize(&generation.prefix().join(folder)));
        return variables.prepend("PATH", own.filter(|folder| !present.contains(folder)));
    }
    let folders = variables.paths("LD_LIBRARY_PATH");
    let viewed: Vec<_> = folders.iter().map(|folder| views::without_conflicts(context, generation, folder)).collect();
    if viewed != folders {
        variables.set_paths("LD_LIBRARY_PATH", &viewed);
    }
    // Only the library that Windows supplies reaches the GPU, and a Linux driver package would come before it.
    if let Some(folder) = system_root::wsl_driver_folder(variables)
        && viewed.first() != Some(&folder)
    {
        variables.prepend("LD_LIBRARY_PATH", [folder]);
    }
}

/// Some packages open CUDA's libraries by name. TensorFlow also has to be told where its compiler's files are.
fn expose_cuda(generation: &Generation, variables: &mut Variables) {
    let flags = variables.text("XLA_FLAGS").unwrap_or_default().to_string();
    let tools = generation.site_packages().map(|site| site.join("nvidia/cuda_nvcc"));
    if let Some(tools) = tools
        && tools.is_dir()
        && !flags.contains("xla_gpu_cuda_data_dir")
    {
        variables.set("XLA_FLAGS", format!("--xla_gpu_cuda_data_dir={} {flags}", text::shell_word(tools)).trim_end());
    }
    if cfg!(unix) {
        variables.prepend("LD_LIBRARY_PATH", [generation.prefix().join(layout::CUDA_VIEW)]);
    }
}
