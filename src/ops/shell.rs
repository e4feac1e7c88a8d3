//! `shell`.

use std::{io::ErrorKind, path::PathBuf, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    env::{
        activation::{shells::Shell, state::Chosen},
        store::environment::Environment,
    },
    model::error::{Error, Result},
    ops::{
        hook,
        run::Runnable,
        session::Session,
        sync::{self, IfStale},
    },
    util::{files, os, paths, variables::Variables},
};

/// zsh reads its start-up files from `ZDOTDIR`, so these stand in for the user's own, and read those first.
const ZSHENV: &str = r#"_cuenv_start=$ZDOTDIR; ZDOTDIR=${_CUENV_ZDOTDIR:-$HOME}
[ -f "$ZDOTDIR/.zshenv" ] && . "$ZDOTDIR/.zshenv"
_CUENV_ZDOTDIR=$ZDOTDIR; ZDOTDIR=$_cuenv_start
"#;
const ZSHRC: &str = r#"ZDOTDIR=${_CUENV_ZDOTDIR:-$HOME}; unset _CUENV_ZDOTDIR
[ -f "$ZDOTDIR/.zshrc" ] && . "$ZDOTDIR/.zshrc"
"#;

/// Becomes the user's shell, and so returns only with an error.
pub fn shell(session: &Session, name: Option<&str>, if_stale: IfStale) -> Result<std::convert::Infallible> {
    let generation = sync::ready(session, session.environment(name)?, if_stale)?;
    let environment = &generation.environment;
    let variables = Runnable::of(session, &generation, Chosen::ByName)?.variables;
    let program = users_shell(&variables)?;
    let kind = program.file_stem().unwrap_or_default().to_string_lossy();
    let mut command = variables.command(&program);
    if kind.eq_ignore_ascii_case("cmd") {
        command.env("PROMPT", format!("({}) {}", environment.name, variables.text("PROMPT").unwrap_or("$P$G")));
    }
    if let Some(shell) = Shell::named(&kind)
        && hook::exists_for(shell)
    {
        activate_after_start_up(session, environment, shell, &variables, &mut command)?;
    }
    session.reporter().step(&format!("In {}; `exit` leaves it.", environment.name));

    let reason = os::exec(&mut command);
    let program = program.display().to_string();
    let hint = "set SHELL to your shell's path";
    Err(if reason.kind() == ErrorKind::NotFound {
        Error::CommandNotFound { program, hint: hint.into() }
    } else {
        Error::CommandNotRunnable { program, reason, hint }
    })
}

/// Windows keeps no variable for it, so there it is the PowerShell that started cuenv, else cmd.exe.
fn users_shell(variables: &Variables) -> Result<PathBuf> {
    match variables.path("SHELL") {
        Some(shell) if cfg!(unix) || shell.is_file() => return Ok(shell),
        None if cfg!(unix) => return Ok("/bin/sh".into()),
        _ => {}
    }
    let parent = os::parent_pid();
    let caller = os::processes()?.into_iter().find(|process| process.id == parent).and_then(|process| process.program);
    let is_powershell = |program: &PathBuf| {
        Shell::named(&program.file_stem().unwrap_or_default().to_string_lossy()) == Some(Shell::Powershell)
    };
    Ok(caller.filter(is_powershell).or(variables.path("COMSPEC")).unwrap_or_else(|| "cmd.exe".into()))
}

/// The user's start-up files may put conda back in front, so the environment is activated again after them.
fn activate_after_start_up(
    session: &Session,
    environment: &Environment,
    shell: Shell,
    variables: &Variables,
    command: &mut Command,
) -> Result<()> {
    let name = environment.project.clone().unwrap_or_else(|| PathBuf::from(&environment.name));
    let activate = format!("{}\ncuenv activate {}\n", hook::code(shell)?, shell.quote(name));
    let folder = session.folders().home.join("shells").join(paths::file_name(&environment.folder));
    match shell {
        Shell::Bash => {
            files::write_atomic(&folder.join("bashrc"), format!("[ -f ~/.bashrc ] && . ~/.bashrc\n{activate}"))?;
            command.arg("--rcfile").arg(folder.join("bashrc"))
        }
        Shell::Zsh => {
            files::write_atomic(&folder.join(".zshenv"), ZSHENV)?;
            files::write_atomic(&folder.join(".zshrc"), format!("{ZSHRC}{activate}"))?;
            command.env("_CUENV_ZDOTDIR", variables.get("ZDOTDIR").unwrap_or_default()).env("ZDOTDIR", &folder)
        }
        Shell::Fish => command.args(["--init-command", &activate]),
        Shell::Powershell => {
            // Encoded, since Windows passes no line breaks or quotes through whole.
            let units: Vec<_> = activate.encode_utf16().flat_map(u16::to_le_bytes).collect();
            command.args(["-NoExit", "-EncodedCommand", &STANDARD.encode(units)])
        }
    };
    Ok(())
}
