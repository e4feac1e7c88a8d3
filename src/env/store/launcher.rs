//! The `python` whose path never changes, for editors and kernels. It does what `run` does, and needs no link.

use std::path::{Path, PathBuf};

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
    if cfg!(windows) { copy_program(environment, &cuenv) } else { write_script(environment, &cuenv) }
}

fn write_script(environment: &Environment, cuenv: &Path) -> Result<()> {
    let launcher = environment.launcher();
    let script = format!(
        "#!/bin/sh\ncuenv={}\n[ -x \"$cuenv\" ] || cuenv=cuenv\nexec \"$cuenv\" __launch {} python \"$@\"\n",
        text::shell_word(cuenv),
        text::shell_word(&environment.folder)
    );
    if files::read_if_present(&launcher)?.as_ref() != Some(&script) {
        files::write_atomic(&launcher, script)?;
    }
    Ok(os::set_mode(&launcher, true, true)?)
}

/// Editors on Windows take only a real program, so there it is cuenv itself under another name.
fn copy_program(environment: &Environment, cuenv: &Path) -> Result<()> {
    let launcher = environment.launcher();
    let size_and_time = |path: &Path| path.metadata().ok().map(|about| (about.len(), about.modified().ok()));
    if size_and_time(cuenv) == size_and_time(&launcher) {
        return Ok(());
    }
    let staged = files::staging_path(&launcher);
    files::make_room(&staged)?;
    fs_err::copy(cuenv, &staged)?;
    environment.discard(&launcher)?;
    Ok(os::rename(&staged, &launcher)?)
}
