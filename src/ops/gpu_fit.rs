//! Compares a build with GPUs and a driver, for the commands that choose or download one.

use rattler_conda_types::Subdir;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    model::{
        error::Result,
        gpu::{ListedGpu, Machine},
        inputs::Inputs,
        lock::Lock,
        manifest::Manifest,
        template::{Recipe, Template},
        template_name::TemplateRef,
    },
    ops::{session::Session, variants::cover},
    resolve::{implied, template_choice},
};

const INSTALL_ANYWAY: &str = "or pass --allow-misfit to `cuenv create` or `cuenv sync`, if it is for another machine";

pub fn find_template(session: &Session, typed: &str) -> Result<Template> {
    template_choice::find(
        session.toolbox()?,
        session.default_platform()?,
        &TemplateRef::from(typed).into(),
        &session.context.directory,
    )
}

pub fn listed(session: &Session, typed: &[String]) -> Result<Vec<ListedGpu>> {
    typed.iter().map(|name| Ok(ListedGpu { written: name.clone(), gpu: session.catalog().gpus.find(name)? })).collect()
}

/// The GPUs that a manifest lists, else this machine's.
pub fn machine_for(session: &Session, manifest: &Manifest) -> Result<Machine> {
    if manifest.gpus.is_empty() {
        session.machine()
    } else {
        session.under_these_settings(Machine::with_gpus(manifest.listed_gpus()))
    }
}

/// The template of that name. A bare framework's name means its newest that suits this machine and `rest`.
pub fn choose_template(session: &Session, typed: &str, rest: &Inputs) -> Result<Template> {
    choose_template_for(session, typed, rest, || Ok((session.machine()?, session.default_platform()?)))
}

/// The same for another machine and platform, which are asked for only where they matter.
pub fn choose_template_for(
    session: &Session,
    typed: &str,
    rest: &Inputs,
    place: impl FnOnce() -> Result<(Machine, Subdir)>,
) -> Result<Template> {
    let found = find_template(session, typed)?;
    if !template_choice::is_open(&typed.into(), &found) {
        return Ok(found);
    }
    let (machine, platform) = place()?;
    let fit = Fit { catalog: session.catalog(), machine: &machine, platform };
    let chosen = template_choice::best(session.toolbox()?, rest, &fit, found)?;
    let has_limits = rest.manifest.as_of.is_some() || !rest.manifest.conda.is_empty() || !rest.manifest.pip.is_empty();
    let newest = if has_limits { "the newest that the rest allows" } else { "the newest" };
    let why = match fit.accepts(&chosen) {
        _ if machine.is_unknown() => format!("{newest}; no GPU is here to fit it to"),
        true if has_limits => format!("{newest} and that fits {machine}"),
        true => format!("{newest} that fits {machine}"),
        false => format!("{newest}; none fits {machine}"),
    };
    session.reporter().inform(&format!("`{typed}` is {}, {why}", chosen.name));
    Ok(chosen)
}

/// The catalogue's entry for what a lock holds, also where its template names no framework.
pub fn locked_build<'a>(
    catalog: &'a Catalog,
    inputs: &Inputs,
    lock: &'a Lock,
    platform: Subdir,
) -> Option<(&'a Template, &'a Recipe)> {
    let own = lock.template.as_ref().zip(lock.recipe(platform));
    let implied = || {
        let (template, route) = implied::build(catalog, inputs, lock.platforms.get(&platform)?, platform)?;
        Some((template, template.recipe(platform, route)?))
    };
    own.filter(|(template, _)| template.framework.is_some()).or_else(implied).or(own)
}

pub fn require_listed_gpus(session: &Session, inputs: &Inputs, lock: &Lock) -> Result<()> {
    let catalog = session.catalog();
    if inputs.manifest.gpus.is_empty() {
        return Ok(());
    }
    let platforms: Vec<_> = lock.platforms.keys().copied().collect();
    for platform in platforms.iter().copied().filter(|platform| !platform.is_osx()) {
        let mut gpus = inputs.manifest.listed_gpus();
        gpus.retain(|gpu| cover::occurs_on(gpu, platform, &platforms));
        let machine = session.under_these_settings(Machine::with_gpus(gpus))?;
        match locked_build(catalog, inputs, lock, platform).filter(|(_, recipe)| recipe.code.is_some()) {
            Some((template, recipe)) => {
                Fit { catalog, machine: &machine, platform }
                    .judge(template, recipe, lock.platforms.get(&platform))
                    .require_fit(template, "or take that GPU out of `gpus:`")?;
            }
            None if lock.template.as_ref().is_some_and(Template::is_for_cpu) => {
                session.reporter().warn("`gpus:` has no effect beside a CPU template")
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
            .judge(template, recipe, lock.platforms.get(&platform))
            .require_fit(template, INSTALL_ANYWAY)?;
    }
    Ok(())
}

/// Before any solving: refuses a template that fits this machine by none of its routes.
pub fn require_some_route(session: &Session, inputs: &Inputs) -> Result<()> {
    let catalog = session.catalog();
    let Some(template) = session.resolver()?.template_of(inputs, None)? else { return Ok(()) };
    // Only a solve tells what the user's own choice of cuDNN comes to.
    let chooses_cudnn = inputs.pip.requirements.iter().any(|asked| asked.identity().starts_with("nvidia-cudnn"));
    if !inputs.manifest.gpus.is_empty() || chooses_cudnn {
        return Ok(());
    }
    let fit = Fit { catalog, machine: &session.machine()?, platform: session.default_platform()? };
    let mut first_refusal = None;
    for recipe in template.recipes(fit.platform) {
        match fit.judge(&template, recipe, None).require_fit(&template, INSTALL_ANYWAY) {
            Ok(()) => return Ok(()),
            Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
        }
    }
    first_refusal.map_or(Ok(()), Err)
}
