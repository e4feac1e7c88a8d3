//! The variables under which a generation is used, and how to take them back.

pub mod shells;
pub mod state;
mod views;

use std::{ffi::OsString, path::Path, time::Duration};

use state::State;

use crate::{
    context::Context,
    error::Result,
    prefix::guards,
    probe::{Managed, Subject},
    store::Generation,
    support::{files, os, process, text, variables::Variables},
};

pub const PREFIX: &str = "CUENV_PREFIX";
const SCRIPT_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Command,
    /// A shell that lives on, where conda may be at work too.
    Shell,
}

/// The user's variables with any earlier activation undone, and this one applied.
pub fn activate(context: &Context, generation: &Generation, by_name: bool, purpose: Purpose) -> Result<Variables> {
    let before = state::undone(&context.variables);
    let (prefix, record, mut variables) = (generation.prefix(), &generation.record, before.clone());
    variables.set_paths("PATH", &[vec![prefix.join("bin")], before.paths("PATH")].concat());
    variables.set(PREFIX, &prefix);
    variables.set("CUENV_ENV", &generation.environment.name);
    variables.set("CONDA_PREFIX", &prefix);
    run_scripts(context, &prefix, &mut variables)?;
    // conda deactivates whatever CONDA_PREFIX names, and uv installs there.
    if let Some(conda) = before.get("CONDA_PREFIX").filter(|_| purpose == Purpose::Shell) {
        variables.set("CONDA_PREFIX", conda);
        variables.set("UV_PYTHON", prefix.join("bin/python"));
    }
    if let Some(toolchain) = &record.toolchain {
        // conda's script for nvcc lists every architecture that it knows.
        ["TORCH_CUDA_ARCH_LIST", "CUDAARCHS"]
            .iter()
            .for_each(|name| variables.put(name.into(), before.get(name).map(OsString::from)));
        toolchain.apply(&prefix, &mut variables);
    }
    if record.python.is_some() && variables.text("TORCH_EXTENSIONS_DIR").is_none() {
        variables.set("TORCH_EXTENSIONS_DIR", generation.environment.folder.join("extensions").join(&record.build_key));
    }
    record.variables.iter().for_each(|(name, value)| variables.set(name, value));
    if variables.text("CUENV_ISOLATE") != Some("0") {
        isolate(context, generation, &mut variables);
    }
    if record.opens_by_name {
        let tools = record
            .site_packages
            .as_ref()
            .map(|site| prefix.join(site).join("nvidia/cuda_nvcc"))
            .filter(|tools| tools.is_dir());
        let flags = variables.text("XLA_FLAGS").unwrap_or_default().to_string();
        if let Some(tools) = tools.filter(|_| !flags.contains("xla_gpu_cuda_data_dir")) {
            variables
                .set("XLA_FLAGS", format!("--xla_gpu_cuda_data_dir={} {flags}", text::shell_word(tools)).trim_end());
        }
        variables.set_paths(
            "LD_LIBRARY_PATH",
            &[vec![prefix.join(crate::install::CUDA_VIEW)], variables.paths("LD_LIBRARY_PATH")].concat(),
        );
    }
    State::between(&before, &variables, generation, by_name).store(&mut variables);
    Ok(variables)
}

fn isolate(context: &Context, generation: &Generation, variables: &mut Variables) {
    variables.set("PYTHONNOUSERSITE", "1");
    variables.unset("PYTHONHOME");
    variables.unset("VIRTUAL_ENV");
    if generation.record.python.is_some() {
        let own = guards::constraints_url(&generation.prefix());
        // pip finds its constraints in the prefix's pip.conf, unless one of these overrides that.
        let is_overridden = ["PIP_CONSTRAINT", "PIP_CONFIG_FILE"].iter().any(|name| variables.text(name).is_some());
        for name in ["UV_CONSTRAINT"].into_iter().chain(is_overridden.then_some("PIP_CONSTRAINT")) {
            variables.set(name, text::join(variables.text(name).into_iter().chain([own.as_str()]), " "));
        }
    }
    let folders = variables.paths("LD_LIBRARY_PATH");
    let viewed: Vec<_> = folders.iter().map(|folder| views::without_conflicts(context, generation, folder)).collect();
    if viewed != folders {
        variables.set_paths("LD_LIBRARY_PATH", &viewed);
    }
}

/// Sources the packages' `activate.d` scripts in a shell of their own, and takes over what they export.
fn run_scripts(context: &Context, prefix: &Path, variables: &mut Variables) -> Result<()> {
    let scripts: Vec<_> = files::entries(&prefix.join("etc/conda/activate.d"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end == "sh"))
        .collect();
    if scripts.is_empty() {
        return Ok(());
    }
    // The names are listed by the shell itself: starting `env` would cost as much again.
    let (shell, dump) = match os::is_executable("/bin/bash".as_ref()) {
        true => ("/bin/bash", r#"IFS=$'\n'; for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done"#),
        false => ("/bin/sh", "/usr/bin/env -0"),
    };
    let mut command = variables.command(shell);
    command
        .env_remove("BASH_ENV")
        .args(["-c", &format!(r#"for __script; do . "$__script" >&2; done; {dump}; printf done"#), "cuenv"])
        .args(scripts);
    let captured = process::capture(&mut command, SCRIPT_LIMIT)?;
    let Some(listing) = captured.stdout.strip_suffix(b"done") else {
        context.reporter.warn(&format!(
            "a package's activation script did not finish, so none took effect: {}",
            text::last_lines(&captured.stderr, 2)
        ));
        return Ok(());
    };
    let pairs = listing
        .split(|byte| *byte == 0)
        .filter_map(|pair| Some(pair.split_at(pair.iter().position(|byte| *byte == b'=')?)));
    let after: Variables =
        pairs.map(|(name, value)| (os::string_from_bytes(name), os::string_from_bytes(&value[1..]))).collect();
    // A shell changes these by itself.
    let is_scripts = |name: &OsString| {
        name.to_str().is_some_and(|name| {
            shells::is_name(name)
                && !["_", "PWD", "OLDPWD", "SHLVL", "PS1", "PS2", "BASH_ENV", "SHELLOPTS", "BASHOPTS"].contains(&name)
        })
    };
    for (name, value) in variables.changes_to(&after).into_iter().filter(|(name, _)| is_scripts(name)) {
        variables.put(name, value);
    }
    Ok(())
}

/// A generation as the probes should see it, running under `variables`.
pub fn subject(context: &Context, generation: &Generation, variables: Variables) -> Subject {
    let (record, environment) = (&generation.record, &generation.environment);
    let next_route =
        record.next_route.zip(record.template.as_ref()).map(|(route, template)| match environment.project {
            Some(_) => format!("cuenv sync  # after setting `route: {route}` in cuenv.yaml"),
            None => format!("cuenv create {}-{route} --template {template} --route {route}", environment.name),
        });
    let name = environment.project.is_none().then(|| environment.name.clone());
    let managed = Managed {
        name,
        framework: record.framework.clone(),
        cuda: record.cuda.clone(),
        cpu_on_purpose: record.cpu_on_purpose,
        next_route,
        toolchain: record.toolchain.clone(),
        stale_editables: crate::install::built::stale_editables(context, record),
    };
    Subject {
        prefix: generation.prefix(),
        python: generation.python(),
        variables,
        managed: Some(managed),
        builds_extension: false,
    }
}
