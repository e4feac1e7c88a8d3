//! Runs activation scripts in a shell of their own, and takes over what they export.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    env::{
        activation::kept_results::{Change, KeptResult, TRACE_MARK},
        store::generation::Generation,
    },
    model::{error::Result, progress::Reporter},
    prefix::compilers::msvc::Msvc,
    util::{
        files, os, paths, process, temporary, text,
        variables::{self, Variables},
    },
};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const BASH: &str = "/bin/bash";
const END: &str = "done";
/// A shell changes these by itself.
const SHELLS_OWN: [&str; 12] =
    ["_", "PWD", "OLDPWD", "SHLVL", "PS1", "PS2", "PS4", "IFS", "BASH_ENV", "SHELLOPTS", "BASHOPTS", "PROMPT"];
const OUR_OWN: &str = "_CUENV_";

/// What a batch file has cuenv print: cmd.exe's own `set` would lose the characters outside its code page.
pub fn listing(variables: &Variables) -> String {
    variables.iter().map(|(name, value)| format!("{}={}\0", name.display(), value.display())).collect::<String>() + END
}

/// With `is_traced`, bash tells on stderr each command that the scripts run.
fn in_sh(scripts: &[PathBuf], variables: &Variables, is_traced: bool) -> Command {
    // The names are listed by the shell itself: starting `env` would cost as much again.
    let (shell, dump) = if has_bash() {
        (BASH, r#"IFS=$'\n'; for _CUENV_ in $(compgen -e); do printf '%s=%s\0' "$_CUENV_" "${!_CUENV_}"; done"#)
    } else {
        ("/bin/sh", "/usr/bin/env -0")
    };
    let start = if is_traced { format!("PS4='{TRACE_MARK}'; set -x;") } else { String::new() };
    let run = format!(r#"{start} for _CUENV_; do . "$_CUENV_" >&2; done; {{ set +x; }} 2>/dev/null"#);
    let mut command = variables.command(shell);
    command.env_remove("BASH_ENV").args(["-c", &format!("{run}; {dump}; printf {END}"), "cuenv"]).args(scripts);
    command
}

fn has_bash() -> bool {
    cfg!(unix) && os::is_executable(BASH.as_ref())
}

/// The batch file is ASCII, and gets every path from a variable, so no code page can garble one.
fn in_cmd(scripts: &[PathBuf], msvc: Option<&Msvc>, variables: &Variables, folder: &Path) -> Result<Command> {
    let mut command = variables.command(variables.get("COMSPEC").unwrap_or("cmd.exe".as_ref()));
    let compiler = msvc.map(|msvc| (&msvc.script, format!("-vcvars_ver={}", msvc.toolset)));
    let mut batch = String::from("@echo off\r\n");
    for (index, (script, arguments)) in scripts.iter().map(|script| (script, String::new())).chain(compiler).enumerate()
    {
        command.env(format!("{OUR_OWN}{index}"), paths::normalize(script));
        batch += &format!("call \"%{OUR_OWN}{index}%\" {arguments} >nul\r\n@echo off\r\n");
    }
    fs_err::write(folder.join("activate.bat"), format!("{batch}\"%{OUR_OWN}%\" __variables\r\n"))?;
    command.env("VSCMD_SKIP_SENDTELEMETRY", "1").env(OUR_OWN, os::own_program()?).current_dir(folder).args([
        "/d",
        "/c",
        r".\activate.bat",
    ]);
    Ok(command)
}

/// Whether what the scripts export may be kept beside the generation, for the next activation.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Allowed,
    Never,
}

pub(super) fn run(
    reporter: &dyn Reporter,
    generation: &Generation,
    keeping: Keeping,
    variables: &mut Variables,
) -> Result<()> {
    let msvc = generation.record.toolchain.as_ref().and_then(|toolchain| toolchain.msvc.as_ref());
    let mut scripts = files::entries(&generation.prefix().join("etc/conda/activate.d"))?;
    scripts.retain(|path| paths::has_extension(path, os::SCRIPT_ENDING));
    // nvcc's package brings a script for some Visual Studio, whose settings would mix with those of the chosen one.
    scripts.retain(|path| msvc.is_none() || !paths::file_name(path).ends_with("_compiler_vars.bat"));
    if scripts.is_empty() && msvc.is_none() {
        return Ok(());
    }
    let kept =
        if keeping == Keeping::Allowed && has_bash() { KeptResult::of(generation, &scripts, variables) } else { None };
    let changes = match kept.as_ref().and_then(KeptResult::read) {
        Some(changes) => changes,
        None => run_in_shell(reporter, &scripts, msvc, kept.as_ref(), variables)?,
    };
    for (name, value) in changes {
        variables.put(name, value);
    }
    Ok(())
}

fn run_in_shell(
    reporter: &dyn Reporter,
    scripts: &[PathBuf],
    msvc: Option<&Msvc>,
    kept: Option<&KeptResult>,
    variables: &Variables,
) -> Result<Vec<Change>> {
    let folder = cfg!(windows).then(temporary::folder).transpose()?;
    let mut command = match &folder {
        Some(folder) => in_cmd(scripts, msvc, variables, folder.path())?,
        None => in_sh(scripts, variables, kept.is_some()),
    };
    let captured = process::capture(&mut command, TIME_LIMIT)?;
    let Some(listing) = captured.stdout.strip_suffix(END.as_bytes()) else {
        let printed = captured.stderr.lines().filter(|line| !line.contains(TRACE_MARK));
        reporter.warn(&format!(
            "a package's activation script did not finish, so none took effect: {}",
            text::last_lines(&text::join(printed, "\n"), 2)
        ));
        return Ok(Vec::new());
    };
    let pairs = listing
        .split(|byte| *byte == 0)
        .filter_map(|pair| Some(pair.split_at(pair.iter().position(|byte| *byte == b'=')?)));
    let after: Variables =
        pairs.map(|(name, value)| (os::string_from_bytes(name), os::string_from_bytes(&value[1..]))).collect();
    if let Some(msvc) = msvc.filter(|msvc| after.text("VCToolsVersion") != Some(msvc.toolset.as_str())) {
        reporter.warn(&format!(
            "MSVC {} could not be set up, so nothing will compile; `cuenv repair` chooses one again",
            msvc.toolset
        ));
    }
    let is_scripts = |name: &OsString| {
        name.to_str()
            .is_some_and(|name| variables::is_name(name) && !SHELLS_OWN.contains(&name) && !name.starts_with(OUR_OWN))
    };
    let changes: Vec<_> = variables.changes_to(&after).into_iter().filter(|(name, _)| is_scripts(name)).collect();
    if let Some(kept) = kept
        && let Err(error) = kept.write(&changes, &captured.stderr)
    {
        tracing::info!("the result of activation was not kept: {error}");
    }
    Ok(changes)
}
