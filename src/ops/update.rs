//! `update`.

use crate::{
    diagnose::probes::gather::Scope,
    discover::{input_files, repository::builds},
    model::{
        error::Result,
        errors::usage::UsageError,
        lock::{Lock, Locked},
        manifest::ListedGpu,
        package_names,
        route::Route,
        template::Template,
        template_name::TemplateRef,
        version::Version,
    },
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, LockSource, Request},
            steps,
        },
        gpu_fit,
        mend::{
            draft::Draft,
            moving,
            rounds::{Mended, Mending},
            solving::Solver,
        },
        revive::loosen_pip::LocalCode,
        session::Session,
    },
    resolve::resolution::Update,
    util::text,
};

/// What is to move.
pub struct Move<'a> {
    /// With none, all of them; but for other GPUs, only those that have to.
    pub packages: Vec<String>,
    pub template: Option<&'a str>,
    pub gpus: &'a [String],
    pub route: Option<Route>,
}

pub fn update(session: &Session, name: Option<&str>, wanted: Move, options: ChangeOptions) -> Result<Mended> {
    let Move { packages, template, gpus, route } = wanted;
    let gpus = gpu_fit::listed(session, gpus)?;
    let held = Held::open(session, session.environment(name)?)?;
    let manifest = held.manifest_text()?;
    let previous = held.lockfile()?;
    if let Some(lock) = &previous
        && let Some(locked) = lock.platforms.get(&session.platform()?)
    {
        require_locked(&packages, locked)?;
    }
    let update = if packages.is_empty() && gpus.is_empty() { Update::Everything } else { Update::Packages(packages) };
    if template.is_none() && gpus.is_empty() {
        let mut request = Request::new(&manifest, LockSource::Resolve { previous, update }, options);
        if let Some(route) = route {
            request.manifest.set("route", route.name())?;
        }
        return steps::apply(&held, request).map(Mended::without_mending);
    }

    let mut draft = Draft::of_text(session, manifest, held.environment.base())?;
    let old_python = locked_python(session, previous.as_ref())?;
    match template {
        Some(typed) => {
            let template = gpu_fit::find_template(session, typed)?;
            warn_of_move(session, current_template(session, &draft, previous.as_ref())?.as_ref(), &template);
            moving::take(session, &mut draft, &template, old_python.clone(), None)?;
            draft.manifest.template = Some(TemplateRef::from(typed).into());
            if !gpus.is_empty() {
                draft.manifest.gpus = gpus;
            }
        }
        None => move_to_gpus(session, &mut draft, gpus, previous.as_ref())?,
    }
    draft.manifest.route = route.or(draft.manifest.route);
    // What was locked for another Python would mostly have to be built from source.
    let python = old_python.zip(draft.manifest.python_pin());
    let update =
        if python.is_some_and(|(old, new)| old.series() != new.series()) { Update::Everything } else { update };
    let solver = Solver { previous, update, ..Solver::new(session, LocalCode::MayRun) };
    let mending = Mending { held: &held, solver, options, scope: Scope::default(), may_move: template.is_none() };
    mending.run(&mut draft).map_err(|error| error.in_project(held.environment.project.is_some()))
}

/// Lists these GPUs, and takes the nearest build that runs on them.
pub fn move_to_gpus(session: &Session, draft: &mut Draft, gpus: Vec<ListedGpu>, lock: Option<&Lock>) -> Result<()> {
    draft.manifest.gpus = gpus;
    let Some(current) = current_template(session, draft, lock)? else { return Ok(()) };
    let machine = gpu_fit::machine_for(session, &draft.manifest)?;
    let fit = session.fit(&machine)?;
    let mut templates = match &current.framework {
        _ if fit.accepts(&current) => return Ok(()),
        Some(release) => builds::fitting(&fit, release, current.cuda),
        None => fit.alternatives(None, current.cuda).into_iter().cloned().collect(),
    };
    // If none is left, locking reports the misfit.
    templates.retain(|template| fit.accepts(template));
    let why = format!("the nearest that runs on {machine} and is available");
    if let Some(chosen) = moving::to_first_available(session, draft, &templates, locked_python(session, lock)?, &why)? {
        warn_of_move(session, Some(&current), &chosen);
    }
    Ok(())
}

/// The one that the manifest names, else the catalogue's entry for the build that is locked.
fn current_template(session: &Session, draft: &Draft, lock: Option<&Lock>) -> Result<Option<Template>> {
    let inputs = input_files::read(draft.manifest.clone())?;
    let platform = session.default_platform()?;
    let locked = lock.and_then(|lock| gpu_fit::locked_build(session.catalog(), &inputs, lock, platform));
    let named = session.resolver()?.template_of(&inputs, lock)?;
    Ok(named
        .clone()
        .filter(|named| named.framework.is_some())
        .or(locked.map(|(template, _)| template.clone()))
        .or(named))
}

pub fn locked_python(session: &Session, lock: Option<&Lock>) -> Result<Option<Version>> {
    let platform = session.default_platform()?;
    Ok(lock.and_then(|lock| lock.platforms.get(&platform)?.python_version()))
}

fn warn_of_move(session: &Session, from: Option<&Template>, to: &Template) {
    if let Some(caution) = from.and_then(|from| moving::what_may_break(from, to)) {
        session.reporter().warn(&caution);
    }
}

fn require_locked(packages: &[String], locked: &Locked) -> Result<(), UsageError> {
    let known: Vec<_> = locked.packages().iter().map(|package| package_names::normalize(&package.name)).collect();
    let Some(unknown) = packages.iter().find(|name| !known.contains(&package_names::normalize(name))) else {
        return Ok(());
    };
    let hint = text::did_you_mean(unknown, known.iter().map(String::as_str))
        .unwrap_or("`cuenv add` installs a package".into());
    Err(UsageError::NotLocked { name: unknown.clone(), hint })
}
