//! `kernel add` and `kernel remove`.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::{
    discover::manifest_text::List,
    env::store::environment::Environment,
    model::{error::Result, errors::usage::UsageError},
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, Outcome},
            steps,
        },
        session::Session,
        sync::{self, IfStale},
    },
    util::{digest, files, paths, stored},
};

const KERNEL_FILE: &str = "kernel.json";

/// Jupyter takes only ASCII letters, digits and `._-` here, and ignores their case.
pub fn name_of(environment: &Environment) -> String {
    let folder = paths::file_name(&environment.folder);
    let plain = folder.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "").to_lowercase();
    if plain == folder { format!("cuenv-{plain}") } else { format!("cuenv-{plain}-{}", digest::short(&folder, 6)) }
}

fn folder_of(session: &Session, environment: &Environment) -> Option<PathBuf> {
    let usual = || Some(directories::BaseDirs::new()?.data_dir().join("jupyter"));
    Some(session.context.variables.path("JUPYTER_DATA_DIR").or_else(usual)?.join("kernels").join(name_of(environment)))
}

/// Adds ipykernel if it is missing, and returns what became of that change.
pub fn install_ipykernel(session: &Session, environment: &Environment, if_stale: IfStale) -> Result<Option<Outcome>> {
    let generation = sync::ready(session, environment.clone(), if_stale)?;
    if generation.distributions()?.iter().any(|found| found.name == "ipykernel") {
        return Ok(None);
    }
    session.reporter().step("Adding ipykernel, which a kernel needs");
    let held = Held::open(session, environment.clone())?;
    let mut request = held.request(ChangeOptions::default())?;
    request.manifest.add(List::Pip, "ipykernel")?;
    steps::apply(&held, request).map(Some)
}

/// Returns the kernel's folder.
pub fn register(session: &Session, environment: &Environment, title: &str) -> Result<PathBuf> {
    let folder = folder_of(session, environment).ok_or(UsageError::NoHome { variables: "JUPYTER_DATA_DIR" })?;
    let launcher = environment.launcher().display().to_string();
    let argv = [&launcher, "-m", "ipykernel_launcher", "-f", "{connection_file}"];
    stored::write(&folder.join(KERNEL_FILE), &json!({"argv": argv, "display_name": title, "language": "python"}))?;
    Ok(folder)
}

/// Removes the kernel if it starts this environment, and says whether there was one.
pub fn remove(session: &Session, environment: &Environment) -> Result<bool> {
    let Some(folder) = folder_of(session, environment) else { return Ok(false) };
    let text = files::read_if_present(&folder.join(KERNEL_FILE))?.unwrap_or_default();
    let kernel: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let is_ours = kernel["argv"][0].as_str().is_some_and(|program| Path::new(program) == environment.launcher());
    if is_ours {
        files::remove(&folder.join(KERNEL_FILE))?;
        files::remove_if_empty(&folder);
    }
    Ok(is_ours)
}
