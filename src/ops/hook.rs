//! The scripts that a shell evaluates: for the hook itself, for following `cd`, and for `activate` and `deactivate`.

use std::path::{Path, PathBuf};

use crate::{
    env::{
        activation::{
            activate::Purpose,
            shells::Shell,
            state::{self, Chosen, State},
        },
        store::{environment::Environment, generation::Generation, project, trust, uses},
    },
    model::{error::Result, errors::usage::UsageError, manifest, variant},
    ops::session::Session,
    util::{digest, variables::Variables},
};

/// The shell that will evaluate a script.
#[derive(Clone, Copy)]
pub struct CallingShell {
    pub shell: Shell,
    pub process: Option<u32>,
}

pub fn exists_for(shell: Shell) -> bool {
    cfg!(unix) || shell == Shell::Powershell
}

pub fn code(shell: Shell) -> Result<String> {
    if !exists_for(shell) {
        return Err(UsageError::arguments(
            "on Windows, only PowerShell has a hook",
            "in any other shell, use `cuenv shell` or `cuenv run`",
        )
        .into());
    }
    Ok(shell.hook(&std::env::current_exe()?))
}

pub fn activate(session: &Session, caller: CallingShell, generation: &Generation) -> Result<String> {
    enter(session, caller, generation, Chosen::ByName)
}

pub fn deactivate(session: &Session, caller: CallingShell) -> String {
    let before = &session.context.variables;
    let after = state::undone(before);
    end_use(session, caller);
    // After leaving a named environment, the project around the shell takes over again at the next prompt.
    let seen = if State::of_named(before).is_some() { "none".into() } else { fingerprint(session, &after) };
    script(session, caller.shell, &after, "".as_ref(), &seen)
}

/// `seen` is the fingerprint from the last prompt. The script is empty if nothing has changed since.
pub fn on_prompt(session: &Session, caller: CallingShell, seen: &str) -> Result<String> {
    let variables = &session.context.variables;
    if seen.trim() == fingerprint(session, variables) {
        return Ok(String::new());
    }
    let (wanted, chosen) = match (State::of_named(variables), project::find(&session.context.directory)) {
        (Some(state), _) => (
            Generation::at(&state.prefix).and_then(|active| Generation::current(&active.environment).ok()?),
            Chosen::ByName,
        ),
        (None, Some(project)) => {
            // Said once: returning the error would bring it back at every prompt.
            let wanted = of_project(session, &project)
                .inspect_err(|error| session.reporter().inform(&format!("cuenv: {error}")));
            (wanted.unwrap_or_default(), Chosen::ByFolder)
        }
        (None, None) => (None, Chosen::ByFolder),
    };
    match wanted {
        Some(generation) => enter(session, caller, &generation, chosen),
        None => Ok(deactivate(session, caller)),
    }
}

fn of_project(session: &Session, project: &Path) -> Result<Option<Generation>> {
    let folders = session.folders();
    let name = Environment::of_project(folders, project).name;
    if !trust::is_granted(folders, project)? {
        let state = if trust::file_of(folders, project).exists() { "has changed" } else { "is not allowed yet" };
        session.reporter().inform(&format!(
            "cuenv: the cuenv.yaml of {name} {state}; read it, then run `cuenv sync` or `cuenv allow`"
        ));
        return Ok(None);
    }
    let environment = session.project_environment(project)?;
    session.explain_variant();
    let allowed = project::read_text(&project.join(manifest::FILE_NAME))?;
    // `run` may have built it on a branch that was never allowed.
    let is_allowed = |generation: &Generation| {
        !generation.record.is_unapproved || generation.manifest_text().is_ok_and(|text| text == allowed)
    };
    let current = Generation::current(&environment)?.filter(Generation::is_complete).filter(is_allowed);
    if !current.as_ref().is_some_and(|generation| generation.record.stamp.holds()) {
        session.reporter().inform(&format!("cuenv: a sync is due in {name}; run `cuenv sync`"));
    }
    Ok(current)
}

fn enter(session: &Session, caller: CallingShell, generation: &Generation, chosen: Chosen) -> Result<String> {
    let after = crate::env::activation::activate::variables(&session.context, generation, chosen, Purpose::Shell)?;
    end_use(session, caller);
    let mut entered = PathBuf::new();
    if let Some(process) = caller.process {
        uses::begin(generation, Some(process));
        entered = uses::file_of(generation, process);
    }
    Ok(script(session, caller.shell, &after, &entered, &fingerprint(session, &after)))
}

fn end_use(session: &Session, caller: CallingShell) {
    if let Some(process) = caller.process
        && let Some(state) = State::of(&session.context.variables)
        && let Some(left) = Generation::at(&state.prefix)
    {
        uses::end(&left, process);
    }
}

/// `entered` is a file as old as the activation.
fn script(session: &Session, shell: Shell, after: &Variables, entered: &Path, seen: &str) -> String {
    [
        shell.watch(entered, &watched(session, after)),
        shell.script(&session.context.variables, after),
        shell.remember(seen),
    ]
    .concat()
}

/// The files that decide which environment the shell should be in.
fn watched(session: &Session, variables: &Variables) -> Vec<PathBuf> {
    if let Some(state) = State::of_named(variables) {
        return vec![state.prefix.with_file_name("current")];
    }
    let Some(project) = project::find(&session.context.directory) else { return Vec::new() };
    let mut files = Vec::from(project::FILE_NAMES.map(|name| project.join(name)));
    files.push(trust::file_of(session.folders(), &project));
    // A project with variants has no such pointer; a change to one of those touches the trust file.
    let pointer = Environment::of_project(session.folders(), &project).pointer_file();
    if pointer.exists() {
        files.push(pointer);
    }
    files
}

/// Changes whenever the hook may have something new to do. It reads no file's contents, to stay fast.
fn fingerprint(session: &Session, variables: &Variables) -> String {
    // `module load cuda` changes the library path, which then needs isolating again.
    let mut seen = format!("{:?}", State::of(variables).map(|state| (state.prefix, variables.get("LD_LIBRARY_PATH"))));
    seen += variables.text(variant::VARIABLE).unwrap_or_default();
    for path in watched(session, variables) {
        seen += &format!("{path:?}{:?}", path.metadata().ok().map(|about| (about.len(), about.modified().ok())));
    }
    digest::short(seen, 16)
}
