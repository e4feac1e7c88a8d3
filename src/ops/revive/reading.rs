//! Reads and repairs another tool's file for this machine.

use std::path::Path;

use jiff::civil::Date;

use crate::{
    discover::foreign_file::{ForeignFile, Revived},
    model::{error::Result, inputs::Inputs, manifest::Manifest, template_name::TemplateRef},
    ops::{gpu_fit, session::Session},
    util::paths,
};

/// `project` is the folder that the manifest's paths are to start from, and `template` is as the user typed it.
pub fn read(
    session: &Session,
    file: &Path,
    project: Option<&Path>,
    template: Option<&str>,
    as_of: Option<Date>,
) -> Result<Revived> {
    let context = &session.context;
    let rest = Inputs { manifest: Manifest { as_of, ..Manifest::default() }, ..Inputs::default() };
    let chosen = template.map(|typed| gpu_fit::choose_template(session, typed, &rest)).transpose()?;
    let machine = session.machine()?;
    let fit = session.fit(&machine)?;
    let mut revived = ForeignFile { source: file, directory: &context.directory, project, template: chosen, as_of }
        .read(&fit, &context.variables)?;
    if let Some(TemplateRef::File(path)) = template.map(TemplateRef::from) {
        let rebased = paths::rebase(&path, &context.directory, project.unwrap_or("".as_ref()));
        revived.manifest.template = Some(TemplateRef::File(rebased).into());
    }
    Ok(revived)
}
