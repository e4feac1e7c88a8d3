//! Runs activation scripts in a shell of their own, and takes over what they export.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    model::{error::Result, progress::Reporter},
    prefix::compilers::msvc::Msvc,
    util::{
        files, os, paths, process, temporary, text,
        variables::{self, Variables},
    },
};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const END: &str = "done";
/// A shell changes these by itself.
const SHELLS_OWN: [&str; 10] =
    ["_", "PWD", "OLDPWD", "SHLVL", "PS1", "PS2", "BASH_ENV", "SHELLOPTS", "BASHOPTS", "PROMPT"];
const OUR_OWN: &str = "_CUENV_";

/// What a batch file has cuenv print: cmd.exe's own `set` would lose the characters outside its code page.
pub fn listing(variables: &Variables) -> String {
    variables.iter().map(|(name, value)| format!("{}={}\0", name.display(), value.display())).collect::<String>() + END
}

fn in_sh(scripts: &[PathBuf], variables: &Variables) -> Command {
    // The names are listed by the shell itself: starting `env` would cost as much again.
    let (shell, dump) = if os::is_executable("/bin/bash".as_ref()) {
        ("/bin/bash", r#"IFS=$'\n'; for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done"#)
    } else {
        ("/bin/sh", "/usr/bin/env -0")
    };
    let mut command = variables.command(shell);
    command
        .env_remove("BASH_ENV")
        .args(["-c", &format!(r#"for __script; do . "$__script" >&2; done; {dump}; printf {END}"#), "cuenv"])
        .args(scripts);
    command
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

pub(super) fn run(
    reporter: &dyn Reporter,
    prefix: &Path,
    msvc: Option<&Msvc>,
    variables: &mut Variables,
) -> Result<()> {
    let mut scripts = files::entries(&prefix.join("etc/conda/activate.d"))?;
    scripts.retain(|path| paths::has_extension(path, os::SCRIPT_ENDING));
    // nvcc's package brings a script for some Visual Studio, whose settings would mix with those of the chosen one.
    scripts.retain(|path| msvc.is_none() || !paths::file_name(path).ends_with("_compiler_vars.bat"));
    if scripts.is_empty() && msvc.is_none() {
        return Ok(());
    }
    let folder = cfg!(windows).then(temporary::folder).transpose()?;
    let mut command = match &folder {
        Some(folder) => in_cmd(&scripts, msvc, variables, folder.path())?,
        None => in_sh(&scripts, variables),
    };
    let captured = process::capture(&mut command, TIME_LIMIT)?;
    let Some(listing) = captured.stdout.strip_suffix(END.as_bytes()) else {
        reporter.warn(&format!(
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
    for (name, value) in variables.changes_to(&after).into_iter().filter(|(name, _)| is_scripts(name)) {
        variables.put(name, value);
    }
    Ok(())
}
