//! The `python` whose path never changes, for editors and kernels. It does what `run` does, and needs no link.

use std::path::{Path, PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    env::store::environment::Environment,
    model::error::Result,
    util::{files, os, text},
};

/// The folder of the environment that this process is the launcher of, if it is one.
pub fn launched() -> Option<PathBuf> {
    if !cfg!(windows) {
        return None;
    }
    let program = std::env::current_exe().ok()?;
    if !program.file_stem()?.eq_ignore_ascii_case("python") {
        return None;
    }
    Some(program.parent()?.parent()?.into())
}

pub(super) fn write(environment: &Environment) -> Result<()> {
    let cuenv = std::env::current_exe()?;
    if cfg!(windows) {
        copy_program(environment, &cuenv)?
    } else {
        write_script(environment, &cuenv)?
    }
    write_activator(environment, &cuenv)
}

/// VS Code's locator takes a Python beside this file as it is.
/// Any other whose prefix is conda's, it replaces by that prefix's own.
pub(super) fn activator(environment: &Environment) -> PathBuf {
    environment.launcher().with_file_name(if cfg!(windows) { "activate.ps1" } else { "activate" })
}

/// The editor also runs it in each terminal that it opens.
fn write_activator(environment: &Environment, cuenv: &Path) -> Result<()> {
    let script = if cfg!(windows) {
        let quoted = |path: &Path| {
            format!(
                "([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{}')))",
                STANDARD.encode(path.as_os_str().as_encoded_bytes())
            )
        };
        format!(
            "& {} __activate {} powershell $PID | Out-String | Invoke-Expression\n",
            quoted(cuenv),
            quoted(&environment.folder)
        )
    } else {
        format!(
            "# For bash and zsh.\neval \"$({} __activate {} bash $$)\"\n",
            text::shell_word(cuenv),
            text::shell_word(&environment.folder)
        )
    };
    let path = activator(environment);
    if files::read_if_present(&path)?.as_ref() != Some(&script) {
        files::write_atomic(&path, script)?;
    }
    Ok(())
}

pub fn script(environment: &Environment, cuenv: &Path) -> String {
    format!(
        "#!/bin/sh\ncuenv={}\n[ -x \"$cuenv\" ] || cuenv=cuenv\nexec \"$cuenv\" __launch {} python \"$@\"\n",
        text::shell_word(cuenv),
        text::shell_word(&environment.folder)
    )
}

fn write_script(environment: &Environment, cuenv: &Path) -> Result<()> {
    let launcher = environment.launcher();
    let script = script(environment, cuenv);
    if files::read_if_present(&launcher)?.as_ref() != Some(&script) {
        files::write_atomic(&launcher, script)?;
    }
    Ok(os::set_mode(&launcher, true, true)?)
}

/// Editors on Windows take only a real program, so there it is cuenv itself under another name.
fn copy_program(environment: &Environment, cuenv: &Path) -> Result<()> {
    let launcher = environment.launcher();
    let size_and_time = |path: &Path| path.metadata().ok().map(|about| (about.len(), about.modified().ok()));
    // Its own time is that of the last switch.
    let is_copy = |((size, time), (own_size, own_time))| size == own_size && time <= own_time;
    if size_and_time(cuenv).zip(size_and_time(&launcher)).is_some_and(is_copy) {
        return Ok(());
    }
    let staged = files::staging_path(&launcher);
    files::make_room(&staged)?;
    fs_err::copy(cuenv, &staged)?;
    environment.discard(&launcher)?;
    Ok(os::rename(&staged, &launcher)?)
}
