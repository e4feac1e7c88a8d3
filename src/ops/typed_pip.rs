//! pip lines that were typed in the current folder, as a manifest must hold them.

use std::path::Path;

use crate::{
    discover::requirements_file,
    model::{error::Result, pip_line::PipLine},
    ops::session::Session,
};

pub fn parse(typed: &[String]) -> Result<Vec<PipLine>> {
    Ok(typed.iter().map(|line| PipLine::parse_all(line, None)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// A named environment has no folder of its own, so it gets absolute paths, and the contents of requirements files.
pub fn for_manifest(session: &Session, typed: Vec<PipLine>, project: Option<&Path>) -> Result<Vec<PipLine>> {
    let here = &session.context.directory;
    let gathered = requirements_file::gather(&typed, here)?;
    let lines = if project.is_some() { typed } else { gathered.flattened() };
    Ok(lines.into_iter().map(|line| line.rebased(here, project.unwrap_or("".as_ref()))).collect())
}
