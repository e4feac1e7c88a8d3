//! `kernel add` and `kernel remove`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    Outcome, Session,
    change::Change,
    cli::{ChangeOptions, Target},
    sync,
};
use crate::{
    error::{Error, Result},
    packages,
    spec::edit::List,
    store::{Environment, Generation},
    support::files,
    ui::report::Report,
};

/// Jupyter takes only ASCII letters, digits and `._-` here, and ignores their case.
fn kernel_name(environment: &Environment) -> String {
    let folder = files::file_name(&environment.folder);
    let plain: String =
        folder.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect::<String>().to_lowercase();
    if plain == folder {
        format!("cuenv-{plain}")
    } else {
        format!("cuenv-{plain}-{}", &files::sha256_hex(&folder)[..6])
    }
}

fn kernel_folder(session: &Session, environment: &Environment) -> Result<PathBuf> {
    let variables = &session.context.variables;
    let data =
        variables.path("JUPYTER_DATA_DIR").or_else(|| Some(directories::BaseDirs::new()?.data_dir().join("jupyter")));
    Ok(data
        .ok_or_else(|| Error::usage("no-home", "this user has no home folder").hint("set JUPYTER_DATA_DIR"))?
        .join("kernels")
        .join(kernel_name(environment)))
}

fn has_ipykernel(generation: &Generation) -> bool {
    generation
        .record
        .site_packages
        .iter()
        .flat_map(|site| packages::distributions_in(&generation.prefix().join(site)))
        .any(|found| found.name == "ipykernel")
}

pub fn add(session: &Session, target: &Target) -> Outcome {
    let environment = session.environment(target.name())?;
    if !has_ipykernel(&sync::ready(session, environment.clone(), false)?) {
        session.context.reporter.step("Adding ipykernel, which a kernel needs");
        let mut change = Change::open(session, environment.clone(), ChangeOptions::default())?;
        change.document.add(List::Pip, "ipykernel")?;
        let report = change.apply()?;
        if !report.switched {
            session.ui.answer(report.data(), || report.body(false));
            return Ok(report.exit_status(false));
        }
    }
    let (folder, title) = (
        kernel_folder(session, &environment)?,
        format!(
            "{} ({})",
            environment.name,
            Report { route: None, ..Report::unchecked(&environment.require_current()?, "") }.summary()
        ),
    );
    let kernel = json!({"argv": [environment.launcher(), "-m", "ipykernel_launcher", "-f", "{connection_file}"], "display_name": title, "language": "python"});
    files::write_json(&folder.join("kernel.json"), &kernel)?;
    session.ui.confirm(json!({"name": environment.name, "kernel": kernel_name(&environment), "path": folder}), || {
        format!("Added the kernel {}. In Jupyter, choose \"{title}\".", kernel_name(&environment))
    });
    Ok(0)
}

/// Removes the kernel if it starts this environment, and says whether there was one.
pub fn unregister(session: &Session, environment: &Environment) -> Result<bool> {
    let Ok(folder) = kernel_folder(session, environment) else { return Ok(false) };
    let kernel: serde_json::Value = std::fs::read(folder.join("kernel.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default();
    let is_ours = kernel["argv"][0].as_str() == environment.launcher().to_str();
    if is_ours {
        files::remove(&folder.join("kernel.json"))?;
        let _ = std::fs::remove_dir(folder);
    }
    Ok(is_ours)
}

pub fn remove(session: &Session, target: &Target) -> Outcome {
    let environment = session.environment(target.name())?;
    let removed = unregister(session, &environment)?;
    session.ui.confirm(
        json!({"name": environment.name, "kernel": kernel_name(&environment), "removed": removed}),
        || {
            if removed {
                format!("Removed the kernel {}.", kernel_name(&environment))
            } else {
                format!("{} has no kernel.", environment.name)
            }
        },
    );
    Ok(0)
}
