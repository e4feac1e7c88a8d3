//! Who is using a generation, so that it is not deleted under them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    env::store::generation::Generation,
    model::error::Result,
    util::{files, os, paths},
};

/// Names the prefix in every process that runs in it.
pub const PREFIX_VARIABLE: &str = "CUENV_PREFIX";
/// A job on another node, or in another container, cannot be seen from here; it is taken to last at most this long.
const LONGEST_JOB: Duration = Duration::from_secs(30 * 24 * 3600);

/// `process` is one that cannot be found by its program or its variables, such as a shell that activates it.
///
/// A read-only environment must still run, so failing to record is no error.
pub fn begin(generation: &Generation, process: Option<u32>) {
    let path = match process {
        Some(id) => file_of(generation, id),
        None => generation.uses_folder().join(os::place()),
    };
    let start_time = process.and_then(os::start_time).map(|time| time.to_string());
    let _ = std::fs::create_dir_all(generation.uses_folder());
    let _ = std::fs::write(path, start_time.unwrap_or_default());
}

pub fn file_of(generation: &Generation, process: u32) -> PathBuf {
    generation.uses_folder().join(format!("{}@{process}", os::place()))
}

/// A use that is left behind is cleared once its process has gone.
pub fn end(generation: &Generation, process: u32) {
    let _ = std::fs::remove_file(file_of(generation, process));
}

/// Such as `process 12` and `a job on node7`.
pub fn users(generation: &Generation) -> Result<Vec<String>> {
    let processes = os::processes()?;
    let mut users = Vec::new();
    for path in files::entries(&generation.uses_folder())? {
        let name = paths::file_name(&path);
        let (place, process) = name.split_once('@').unwrap_or((&name, ""));
        if place != os::place() {
            if is_recent(&path)? && !has_ended(place, &processes) {
                users.push(format!("a job on {}", place.replace('~', ", in container ")));
            }
        } else if let Ok(id) = process.parse() {
            if is_still_running(id, &path) { users.push(format!("process {id}")) } else { end(generation, id) }
        }
    }

    let prefix = paths::real(&generation.prefix());
    let setting = format!("{PREFIX_VARIABLE}={}", generation.prefix().display());
    for process in processes.into_iter().filter(|process| process.id != std::process::id()) {
        if process.program.is_some_and(|program| program.starts_with(&prefix)) || os::started_with(process.id, &setting)
        {
            users.push(format!("process {}", process.id));
        }
    }
    Ok(users)
}

/// Only root, outside any container, sees all the containers of its host.
fn has_ended(place: &str, processes: &[os::Process]) -> bool {
    let Some((_, container)) = place.split_once('~') else { return false };
    let sees_all = os::is_on_this_host(place) && os::is_root() && os::container_of(None).is_none();
    sees_all && !processes.iter().any(|process| os::container_of(Some(process.id)).as_deref() == Some(container))
}

/// Windows soon gives an ended process's id to another. Where either start time is unknown, the id alone decides.
fn is_still_running(id: u32, record: &Path) -> bool {
    let recorded = std::fs::read_to_string(record).ok().and_then(|text| text.parse::<u64>().ok());
    match (recorded, os::start_time(id)) {
        (Some(recorded), Some(actual)) if recorded != actual => false,
        _ => os::is_alive(id),
    }
}

fn is_recent(path: &Path) -> Result<bool> {
    let Some(metadata) = files::if_present(fs_err::metadata(path))? else { return Ok(false) };
    Ok(metadata.modified()?.elapsed().unwrap_or_default() < LONGEST_JOB)
}
