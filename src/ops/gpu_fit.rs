//! Compares a build with GPUs and a driver, for the commands that choose or download one.

use rattler_conda_types::Subdir;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    model::{
        error::Result,
        gpu::Machine,
        inputs::Inputs,
        lock::Lock,
        template::{Recipe, Template},
        template_name::TemplateRef,
    },
    ops::session::Session,
    resolve::{implied, resolver},
};

const INSTALL_ANYWAY: &str = "or pass --allow-misfit, if it is for another machine";

pub fn find_template(session: &Session, typed: &str) -> Result<Template> {
    session.catalog().find(&TemplateRef::from(typed).into(), &session.context.directory)
}

/// The template of that name; a bare framework's name means its newest that fits this machine.
pub fn choose_template(session: &Session, typed: &str) -> Result<Template> {
    let newest = find_template(session, typed)?;
    if !newest.framework.as_ref().is_some_and(|framework| framework.name.eq_ignore_ascii_case(typed)) {
        return Ok(newest);
    }
    let machine = session.machine()?;
    let fit = Fit { catalog: session.catalog(), machine: &machine, platform: session.default_platform()? };
    let fitting = if fit.accepts(&newest) {
        Some(&newest)
    } else {
        fit.alternatives(newest.framework.as_ref(), newest.cuda).first().copied()
    };
    let why = match fitting {
        _ if machine.is_unknown() => "the newest; no GPU is here to fit it to".into(),
        Some(_) => format!("the newest that fits {machine}"),
        None => format!("the newest; none fits {machine}"),
    };
    let chosen = fitting.unwrap_or(&newest);
    session.reporter().inform(&format!("`{typed}` is {}, {why}", chosen.name));
    Ok(chosen.clone())
}

/// The catalogue's entry for what a lock holds, also where the manifest names no template.
pub fn locked_build<'a>(
    catalog: &'a Catalog,
    inputs: &Inputs,
    lock: &'a Lock,
    platform: Subdir,
) -> Option<(&'a Template, &'a Recipe)> {
    if let Some(template) = &lock.template {
        return Some((template, lock.recipe(platform)?));
    }
    let locked = lock.platforms.get(&platform)?;
    let template = implied::template(catalog, inputs, locked)?;
    Some((template, template.recipe(platform, implied::route(locked))?))
}

pub fn require_listed_gpus(session: &Session, inputs: &Inputs, lock: &Lock) -> Result<()> {
    let catalog = session.catalog();
    let machine = Machine::with_gpus(inputs.manifest.listed_gpus());
    if machine.is_unknown() {
        return Ok(());
    }
    for platform in lock.platforms.keys().copied() {
        match locked_build(catalog, inputs, lock, platform) {
            Some((template, recipe)) => {
                Fit { catalog, machine: &machine, platform }
                    .judge(template, recipe)
                    .require_fit(template, "or take that GPU out of `gpus:`")?;
            }
            None => session.reporter().warn("`gpus:` was not checked: the catalogue does not have this build"),
        }
    }
    Ok(())
}

/// With `gpus:`, the manifest is for those, and this may be a login node.
pub fn require_this_machine(session: &Session, inputs: &Inputs, lock: &Lock) -> Result<()> {
    let catalog = session.catalog();
    let platform = session.default_platform()?;
    if inputs.manifest.gpus.is_empty()
        && let Some((template, recipe)) = locked_build(catalog, inputs, lock, platform)
    {
        Fit { catalog, machine: &session.machine()?, platform }
            .judge(template, recipe)
            .require_fit(template, INSTALL_ANYWAY)?;
    }
    Ok(())
}

/// Before any solving: refuses a template that fits this machine by none of its routes.
pub fn require_some_route(session: &Session, inputs: &Inputs) -> Result<()> {
    let catalog = session.catalog();
    let Some(template) = resolver::template_of(catalog, inputs, None)? else { return Ok(()) };
    if !inputs.manifest.gpus.is_empty() {
        return Ok(());
    }
    let fit = Fit { catalog, machine: &session.machine()?, platform: session.default_platform()? };
    let mut first_refusal = None;
    for recipe in template.recipes(fit.platform) {
        match fit.judge(&template, recipe).require_fit(&template, INSTALL_ANYWAY) {
            Ok(()) => return Ok(()),
            Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
        }
    }
    first_refusal.map_or(Ok(()), Err)
}
