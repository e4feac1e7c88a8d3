//! `shell`.

use std::path::PathBuf;

use super::{Outcome, Session, cli::Target, run, sync};
use crate::{
    activation::shells::Shell,
    support::{files, os},
};

pub fn shell(session: &Session, target: &Target) -> Outcome {
    let generation = sync::ready(session, session.environment(target.name())?, false)?;
    let (environment, variables) = (&generation.environment, run::variables_for(session, &generation, true)?);
    let program = variables.path("SHELL").unwrap_or_else(|| "/bin/sh".into());
    let mut command = variables.command(&program);
    // The user's start-up files may put conda back in front, so the environment is activated again after them.
    if let Some(shell) = Shell::named(&files::file_name(&program)) {
        let name = environment.project.clone().unwrap_or_else(|| PathBuf::from(&environment.name));
        let activate = format!("{}\ncuenv activate {}\n", shell.hook(&std::env::current_exe()?), shell.quote(name));
        let folder = session.context.folders.home.join("shells").join(files::file_name(&environment.folder));
        match shell {
            Shell::Bash => {
                files::write_atomic(&folder.join("bashrc"), format!("[ -f ~/.bashrc ] && . ~/.bashrc\n{activate}"))?;
                command.arg("--rcfile").arg(folder.join("bashrc"))
            }
            Shell::Zsh => {
                let own = "ZDOTDIR=${_CUENV_ZDOTDIR:-$HOME}";
                files::write_atomic(
                    &folder.join(".zshenv"),
                    format!(
                        "_cuenv_start=$ZDOTDIR; {own}\n[ -f \"$ZDOTDIR/.zshenv\" ] && . \"$ZDOTDIR/.zshenv\"\n_CUENV_ZDOTDIR=$ZDOTDIR; ZDOTDIR=$_cuenv_start\n"
                    ),
                )?;
                files::write_atomic(
                    &folder.join(".zshrc"),
                    format!(
                        "{own}; unset _CUENV_ZDOTDIR\n[ -f \"$ZDOTDIR/.zshrc\" ] && . \"$ZDOTDIR/.zshrc\"\n{activate}"
                    ),
                )?;
                command.env("_CUENV_ZDOTDIR", variables.get("ZDOTDIR").unwrap_or_default()).env("ZDOTDIR", &folder)
            }
            Shell::Fish => command.args(["--init-command", &activate]),
            Shell::Powershell => command.args(["-NoExit", "-Command", &activate]),
        };
    }
    session.context.reporter.step(&format!("In {}; `exit` leaves it.", environment.name));
    Err(run::cannot_start(program.as_os_str(), &os::exec(&mut command)).hint("set SHELL to your shell's path"))
}
