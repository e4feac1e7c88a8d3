//! pip lines that were typed in the current folder, as a manifest must hold them.

use std::path::Path;

use crate::{
    discover::requirements_file,
    model::{error::Result, pip_line::PipLine},
    ops::session::Session,
    util::error::InputError,
};

pub fn parse(typed: &[String]) -> Result<Vec<PipLine>> {
    for path in typed.iter().filter(|line| Path::new(line.trim_start_matches("-e ")).exists()) {
        require_no_comment(path)?;
    }
    Ok(typed.iter().map(|line| PipLine::parse_all(line, None)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// A named environment has no folder of its own, so it gets absolute paths, and the contents of requirements files.
pub fn for_manifest(session: &Session, typed: Vec<PipLine>, project: Option<&Path>) -> Result<Vec<PipLine>> {
    let here = &session.context.directory;
    let gathered = requirements_file::gather(&typed, here)?;
    let lines = if project.is_some() { typed } else { gathered.flattened() };
    let lines: Vec<_> = lines.into_iter().map(|line| line.rebased(here, project.unwrap_or("".as_ref()))).collect();
    for line in &lines {
        require_no_comment(&line.to_string())?;
    }
    Ok(lines)
}

fn require_no_comment(line: &str) -> Result<()> {
    if line.contains(" #") {
        let problem = format!("`{line}` has a `#` after a space, where a requirement's comment starts");
        return Err(InputError::invalid_setting(problem, "rename that folder, or name it through a link").into());
    }
    Ok(())
}
