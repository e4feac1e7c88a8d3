//! The template that a name stands for: the catalogue's, a newer release's, or the best of a framework.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::fit::Fit,
    discover::intent::Intent,
    model::{
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::usage::UsageError,
        framework,
        inputs::Inputs,
        source_line::Located,
        template::Template,
        template_name::TemplateRef,
    },
    resolve::{new_releases, scouting, toolbox::Toolbox},
};

/// A file's path starts from `base`.
pub fn find(toolbox: Toolbox, platform: Subdir, wanted: &Located<TemplateRef>, base: &Path) -> Result<Template> {
    let catalog = &toolbox.context.catalog;
    let found = catalog.find(wanted, base);
    let Err(Error::Usage(UsageError::UnknownTemplate { name, .. })) = &found else { return found };
    let Some((release, cuda)) = new_releases::named_by(name) else { return found };
    // Then it is the CUDA that is mistaken.
    if catalog.of_framework(&release.name).iter().any(|(_, known)| known.starts_with(&release.version)) {
        return found;
    }
    let Some(mut template) = new_releases::learn(toolbox, platform, &release, cuda)? else { return found };
    toolbox
        .context
        .reporter
        .inform(&format!("{} is not in the catalogue, and is taken as the index has it", template.summary()));
    template.aliases.push(name.clone());
    catalog.learn(template.clone());
    Ok(template)
}

/// Whether the user named a framework alone, such as `torch`, and so left its version open.
pub fn is_open(wanted: &TemplateRef, found: &Template) -> bool {
    let is_named =
        |framework: &str| matches!(wanted, TemplateRef::Name(name) if name.is(framework) && !found.name.is(framework));
    found.framework.as_ref().is_some_and(|release| is_named(&release.name))
}

/// The newest of `newest`'s framework that the other requirements, Python, `as-of` and the GPUs allow.
pub fn best(toolbox: Toolbox, inputs: &Inputs, fit: &Fit, newest: Template) -> Result<Template> {
    let asked = inputs.asked(fit.platform);
    let intent = Intent {
        framework: framework::ALL.into_iter().find(|name| newest.is_of(name)),
        python: asked.in_conda(&["python"]).and_then(CondaRequirement::versions),
        cuda: inputs.manifest.cuda_version(),
        ..Intent::default()
    };
    let mut templates = intent.templates(asked, fit);
    scouting::reorder(toolbox, inputs, fit.platform, &mut templates)?;
    Ok(templates.into_iter().next().unwrap_or(newest))
}
