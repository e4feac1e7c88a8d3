//! `update`.

use crate::{
    diagnose::probes::gather::Scope,
    discover::{input_files, repository::builds},
    env::store::environment::Environment,
    model::{
        error::Result,
        errors::usage::UsageError,
        gpu::ListedGpu,
        lock::{Lock, Locked},
        locks::Locks,
        manifest, package_names,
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
            steps::Preview,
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
    if !wanted.changes_build() {
        let (held, request) = of_packages(session, name, wanted, options)?;
        return steps::apply(&held, request).map(Mended::without_mending);
    }
    let may_move = wanted.template.is_none();
    let (held, mut draft, solver) = to_other_build(session, name, wanted)?;
    let mending = Mending { held: &held, solver, options, scope: Scope::default(), may_move };
    mending.run(&mut draft).map_err(|error| error.in_project(held.environment.project.is_some()))
}

/// Of a move to another build, this shows the first round: what would need mending shows only once it is installed.
pub fn dry_run(session: &Session, name: Option<&str>, wanted: Move) -> Result<Preview> {
    let options = ChangeOptions::default();
    if !wanted.changes_build() {
        let (held, request) = of_packages(session, name, wanted, options)?;
        return steps::preview(&held, request);
    }
    let (held, mut draft, solver) = to_other_build(session, name, wanted)?;
    let resolved = solver.solve(&mut draft)?;
    steps::preview(&held, Request::new(&draft.text()?, LockSource::Resolved(resolved), options))
}

impl Move<'_> {
    fn changes_build(&self) -> bool {
        self.template.is_some() || !self.gpus.is_empty()
    }

    fn update(&self, previous: Option<&Locks>) -> Result<Update, UsageError> {
        if let Some(locks) = previous {
            require_locked(&self.packages, locks)?;
        }
        Ok(if self.packages.is_empty() && self.gpus.is_empty() {
            Update::Everything
        } else {
            Update::Packages(self.packages.clone())
        })
    }
}

fn of_packages<'a>(
    session: &'a Session,
    name: Option<&str>,
    wanted: Move,
    options: ChangeOptions,
) -> Result<(Held<'a>, Request)> {
    let held = Held::open(session, session.environment(name)?)?;
    let previous = held.lockfile()?;
    let update = wanted.update(previous.as_ref())?;
    let mut request = Request::new(&held.manifest_text()?, LockSource::Resolve { previous, update }, options);
    if let Some(route) = wanted.route {
        request.manifest.set("route", route.name())?;
    }
    Ok((held, request))
}

fn to_other_build<'a>(session: &'a Session, name: Option<&str>, wanted: Move) -> Result<(Held<'a>, Draft, Solver<'a>)> {
    let gpus = gpu_fit::listed(session, wanted.gpus)?;
    // No variant may fit this machine yet, and which one does is known only after the move.
    let mut held = Held::open(session, session.any_variant(name)?)?;
    let previous = held.lockfile()?;
    let update = wanted.update(previous.as_ref())?;
    let first = previous.as_ref().and_then(|locks| locks.variants.values().next());
    let old_python = locked_python(session, first)?;
    let mut draft = Draft::of_text(session, held.manifest_text()?, held.environment.base())?;
    match wanted.template {
        Some(typed) => {
            refuse_named_variants(&draft)?;
            let template = gpu_fit::find_template(session, typed)?;
            warn_of_move(session, current_template(session, &draft, first)?.as_ref(), &template);
            moving::take(session, &mut draft, &template, old_python.clone(), None)?;
            draft.manifest.template = Some(TemplateRef::from(typed).into());
            if !gpus.is_empty() {
                draft.manifest.gpus = gpus;
            }
        }
        None => move_to_gpus(session, &mut draft, gpus, previous.as_ref())?,
    }
    draft.manifest.route = wanted.route.or(draft.manifest.route);
    if held.environment.project.is_some() {
        held = held.with_variant(environment_of(session, &draft)?)?;
    }
    // What was locked for another Python would mostly have to be built from source.
    let python = old_python.zip(draft.manifest.python_pin());
    let update =
        if python.is_some_and(|(old, new)| old.series() != new.series()) { Update::Everything } else { update };
    Ok((held, draft, Solver { previous, update, ..Solver::new(session, LocalCode::MayRun) }))
}

/// The one that this machine takes, if a project's manifest becomes this draft.
pub fn environment_of(session: &Session, draft: &Draft) -> Result<Environment> {
    session.variant_for(&input_files::read(draft.manifest.clone())?, session.platform()?)
}

fn refuse_named_variants(draft: &Draft) -> Result<(), UsageError> {
    if draft.manifest.variants.is_empty() {
        return Ok(());
    }
    let hint = "edit or add one under `variants:` in cuenv.yaml, then run `cuenv sync`";
    Err(UsageError::invalid_argument("this project names its variants, so it has no one build to move", hint))
}

/// Lists these GPUs, and takes the nearest build that runs on them.
pub fn move_to_gpus(session: &Session, draft: &mut Draft, gpus: Vec<ListedGpu>, locks: Option<&Locks>) -> Result<()> {
    refuse_named_variants(draft)?;
    draft.manifest.gpus = gpus;
    // Where the manifest names just a release, builds of that may serve them all between them.
    let is_project = draft.manifest.base.join(manifest::FILE_NAME).is_file();
    if is_project && session.builds(&input_files::read(draft.manifest.clone())?, locks)?.len() > 1 {
        return Ok(());
    }
    let lock = locks.and_then(|locks| locks.variants.values().next());
    let Some(current) = current_template(session, draft, lock)? else { return Ok(()) };
    let machine = gpu_fit::machine_for(session, &draft.manifest)?;
    let fit = session.fit(&machine)?;
    let mut templates = match &current.framework {
        _ if fit.accepts(&current) => return Ok(()),
        Some(release) => builds::fitting(&fit, release, current.cuda),
        None => current.cuda.into_iter().flat_map(|cuda| fit.alternatives(None, cuda)).cloned().collect(),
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

fn require_locked(packages: &[String], locks: &Locks) -> Result<(), UsageError> {
    let known: Vec<_> =
        locks.all_locked().flat_map(Locked::packages).map(|package| package_names::normalize(&package.name)).collect();
    let Some(unknown) = packages.iter().find(|name| !known.contains(&package_names::normalize(name))) else {
        return Ok(());
    };
    let hint = text::did_you_mean(unknown, known.iter().map(String::as_str))
        .unwrap_or("`cuenv add` installs a package".into());
    Err(UsageError::NotLocked { name: unknown.clone(), hint })
}
