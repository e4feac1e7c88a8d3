//! Reads a whole repository, and settles which build of its framework the sources have.

use std::path::Path;

use jiff::civil::Date;

use crate::{
    catalog::fit::Fit,
    discover::{
        foreign_file::Revived,
        repository::{
            builds::{self, Choice},
            obstacles::Obstacle,
            reading::{self, Given, Repository},
        },
    },
    model::{
        error::Result, gpu::ListedGpu, inputs::Inputs, manifest::Manifest, pip_requirement::PipRequirement,
        template::Template, template_name::TemplateRef,
    },
    ops::{
        gpu_fit,
        mend::{draft::Draft, moving, unreachable},
        revive::{settling, template_search},
        session::Session,
    },
    util::{paths, redact, text},
};

/// What the user has said, which outranks the repository.
#[derive(Default)]
pub struct Wanted<'a> {
    pub entries: Vec<String>,
    pub gpus: Vec<ListedGpu>,
    pub as_of: Option<Date>,
    pub template: Option<&'a str>,
}

pub struct Reading {
    pub draft: Draft,
    pub obstacles: Vec<Obstacle>,
    /// What may break, since the framework is not the authors'.
    pub cautions: Vec<String>,
}

pub fn read(session: &Session, root: &Path, wanted: Wanted) -> Result<Reading> {
    session.reporter().step("Reading the repository");
    let rest = Inputs {
        manifest: Manifest { as_of: wanted.as_of, gpus: wanted.gpus, ..Manifest::default() },
        ..Inputs::default()
    };
    let template = wanted.template.map(|typed| gpu_fit::choose_template(session, typed, &rest)).transpose()?;
    let machine = gpu_fit::machine_for(session, &rest.manifest)?;
    let fit = session.fit(&machine)?;
    let given = Given { entries: wanted.entries, as_of: wanted.as_of, template };
    let Repository { mut revived, choice, origins, obstacles, bounds, imports } =
        reading::read(root, given, &fit, &session.context.variables)?;
    let manifest = Manifest { gpus: rest.manifest.gpus, ..revived.manifest.clone() };
    let mut draft = Draft { manifest, repairs: revived.repairs.clone(), origins, imports, ..Draft::default() };
    if let Some(TemplateRef::File(path)) = wanted.template.map(TemplateRef::from) {
        draft.manifest.template =
            Some(TemplateRef::File(paths::rebase(&path, &session.context.directory, root)).into());
    }
    take_out_credentials(&mut draft);
    unreachable::replace(session, &mut draft)?;
    let mut found = revived.templates.first().cloned();
    if !session.context.is_offline {
        session.reporter().step("Looking for its build in the channels and on PyPI");
        revived = Revived { manifest: draft.manifest, repairs: draft.repairs, ..revived };
        found = session.without_steps(|| settle_build(session, &fit, &mut revived, choice.as_ref()))?;
        draft = Draft { manifest: revived.manifest, repairs: revived.repairs, ..draft };
    }
    let mut cautions = Vec::new();
    if let Some((choice, found)) = choice.zip(found) {
        cautions = explain_build(&mut draft, &choice, &found, &fit, &bounds);
        let was_out = |build: &Template| draft.manifest.as_of.is_none_or(|day| build.released <= Some(day));
        draft.other_builds = choice.allowed.into_iter().filter(|build| was_out(build) && fit.accepts(build)).collect();
    }
    moving::follow_python(session, &mut draft)?;
    draft.manifest.as_of = wanted.as_of.or(draft.manifest.as_of);
    draft.origins.extend(wanted.as_of.map(|_| ("as-of".into(), "--as-of".into())));
    draft.origins.insert("route".into(), "the first that has this build".into());
    draft.origins.insert("gpus".into(), "--gpu".into());
    Ok(Reading { draft, obstacles, cautions })
}

/// The file is written to be committed, and the one that they are from may be private.
fn take_out_credentials(draft: &mut Draft) {
    for line in draft.manifest.pip.iter_mut().filter(|line| redact::has_secret(&line.to_string())) {
        *line = line.clone().without_credentials();
        draft.repairs.drop(format!("the credentials of {line}"), "put them in ~/.netrc, or in a ${VARIABLE}");
    }
}

/// Returns the first build that is available, before the other requirements have had their say.
fn settle_build(
    session: &Session,
    fit: &Fit,
    revived: &mut Revived,
    choice: Option<&Choice>,
) -> Result<Option<Template>> {
    let resolver = session.resolver()?;
    if let Some(choice) = choice {
        // What this search has to say is said once the build is settled.
        let repairs = revived.repairs.clone();
        template_search::choose(&resolver, revived)?;
        revived.repairs = repairs;
        // From here the other requirements may move it, but only among the releases that the repository allows.
        if let Some(found) = revived.named_template().cloned() {
            let is_as_wished = found.framework == choice.aim.framework;
            let others = choice
                .allowed
                .iter()
                .filter(|other| is_as_wished && other.framework != found.framework && fit.accepts(other));
            revived.templates = others.cloned().collect();
            revived.pythons.retain(|python| found.pythons.contains(python));
            revived.templates.insert(0, found);
        }
    }
    let found = revived.templates.first().cloned();
    settling::choose_build(&resolver, revived)?;
    Ok(found)
}

/// Says why the build is not the authors', where it is not. Returns what may break.
fn explain_build(
    draft: &mut Draft,
    choice: &Choice,
    chosen: &Template,
    fit: &Fit,
    bounds: &[(PipRequirement, String)],
) -> Vec<String> {
    let Choice { aim, reason, .. } = choice;
    let is_same_release = chosen.framework == aim.framework;
    let builds_of_aim = || aim.framework.iter().flat_map(|release| fit.catalog.builds_of(release));
    let why_other = if chosen.name == aim.name {
        None
    } else if is_same_release && !fit.accepts(aim) {
        Some(format!("the same release with another CUDA, since {} does not run on {}", aim.name, fit.machine))
    } else if is_same_release {
        Some(format!("the same release with another CUDA, since {} is not available from here", aim.name))
    } else if !builds_of_aim().any(|build| fit.accepts(build)) {
        Some(format!(
            "the nearest that runs on {}, which no build of {} does",
            fit.machine,
            aim.summary().split(" on ").next().unwrap_or_default()
        ))
    } else {
        Some(format!("the nearest to {} that is available from here", aim.name))
    };
    if let Some(why) = &why_other {
        draft.repairs.add(format!("template: {} -> {} ({})", aim.name, chosen.name, chosen.summary()), why);
    }
    let has_moved_on = draft.manifest.template_ref().is_some_and(|name| !chosen.name.is(&name.to_string()));
    let last_word = has_moved_on.then(|| "the newest that the day and the other requirements allow".to_string());
    draft
        .origins
        .insert("template".into(), text::join([reason.clone()].into_iter().chain(why_other).chain(last_word), "; "));
    let broken = builds::broken_bounds(bounds, chosen).cloned();
    moving::what_may_break(aim, chosen).into_iter().chain(broken).collect()
}
