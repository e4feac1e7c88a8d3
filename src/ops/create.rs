//! `create`.

use std::path::Path;

use jiff::civil::Date;

use crate::{
    discover::{input_files, repairs::Repairs},
    env::store::environment::Environment,
    model::{
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::usage::UsageError,
        inputs::Inputs,
        lock::Locked,
        manifest::Manifest,
        route::Route,
        target,
        template::Template,
        template_name::TemplateRef,
        variant,
    },
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, LockSource, Outcome, Request},
            steps,
        },
        gpu_fit, project_lock,
        project_lock::Resolved,
        revive::{loosen_pip::LocalCode, reading, settling},
        session::Session,
        typed_pip,
    },
    resolve::resolution::{PassedOver, Update},
    sources::cache::space::Estimate,
};

pub struct CreateRequest<'a> {
    pub name: &'a str,
    pub template: Option<&'a str>,
    pub file: Option<&'a Path>,
    pub conda: &'a [String],
    pub pip: &'a [String],
    pub channels: &'a [String],
    pub route: Option<Route>,
    pub toolchain: bool,
    pub as_of: Option<Date>,
    pub options: ChangeOptions,
    /// Is told what was changed in `file`, even if it then does not resolve.
    pub on_repairs: &'a dyn Fn(&Repairs),
}

pub struct DryRun {
    pub template: Option<Template>,
    pub locked: Locked,
    pub estimate: Estimate,
    pub passed_over: Vec<PassedOver>,
    pub repairs: Repairs,
}

pub fn create(session: &Session, request: &CreateRequest) -> Result<(Outcome, Repairs)> {
    let environment = Environment::named(session.folders(), request.name)?;
    require_free_name(&environment)?;
    let (inputs, repairs) = inputs_of(session, request, request.options.allow_misfit)?;
    let resolution = project_lock::resolve(session, &inputs, None, &Update::Nothing)?;

    let held = Held::open(session, environment)?;
    // Again, now that no other command can be creating it.
    require_free_name(&held.environment)?;
    let change = Request::new(&inputs.manifest.render(), LockSource::Resolved(resolution), request.options);
    let original = request.file.map(|file| session.context.directory.join(file));
    Ok((steps::apply(&held, Request { original, ..change })?, repairs))
}

pub fn dry_run(session: &Session, request: &CreateRequest) -> Result<DryRun> {
    Environment::named(session.folders(), request.name)?;
    let (inputs, repairs) = inputs_of(session, request, true)?;
    let Resolved { locks, passed_over } = project_lock::resolve(session, &inputs, None, &Update::Nothing)?;
    let lock = locks.variant(variant::DEFAULT)?;
    let installation = session.installation(&inputs, lock)?;
    Ok(DryRun {
        template: lock.template.clone(),
        locked: installation.locked.clone(),
        estimate: installation.estimate()?,
        passed_over,
        repairs,
    })
}

fn require_free_name(environment: &Environment) -> Result<()> {
    match environment.pointer()? {
        Some(_) => Err(UsageError::NameTaken { name: environment.name.clone() }.into()),
        None => Ok(()),
    }
}

fn inputs_of(session: &Session, request: &CreateRequest, allow_misfit: bool) -> Result<(Inputs, Repairs)> {
    let complete = |manifest: &Manifest| {
        let inputs = input_files::read(manifest.clone())?;
        if session.is_macos() {
            session.require_platform_for(session.resolver()?.template_of(&inputs, None)?.as_ref())?;
        }
        if !allow_misfit {
            gpu_fit::require_some_route(session, &inputs)?;
        }
        Ok::<_, Error>(inputs)
    };
    let Some(file) = request.file else {
        return Ok((complete(&of_template(session, request)?)?, Repairs::default()));
    };

    let mut revived = reading::read(session, file, None, request.template, request.as_of)?;
    // Another tool's groups are for development, so they are taken only by name.
    let is_named = |name: &String| session.groups.only.iter().any(|named| named.eq_ignore_ascii_case(name));
    revived.manifest.groups.extend(std::mem::take(&mut revived.groups).into_iter().filter(|(name, _)| is_named(name)));
    let groups = session.groups.among(revived.manifest.groups.keys())?;
    revived.manifest = revived.manifest.merging_groups(|name| groups[name]);
    // A named environment is for this platform alone, even on a Mac.
    let platform = session.platform()?;
    revived.manifest.platforms = if platform.is_osx() { vec![platform] } else { Vec::new() };
    // And it has no folder for these to start from.
    revived.manifest.entry.clear();
    revived.manifest.paths.clear();
    revived.manifest.tasks.clear();
    add_typed(session, request, &mut revived.manifest)?;
    require_one_build(session, &revived.manifest)?;
    complete(&revived.manifest)?;
    let settled = settling::settle(session, &mut revived, LocalCode::MayRun);
    (request.on_repairs)(&revived.repairs);
    settled?;
    revived.manifest.route = request.route.or(revived.manifest.route);
    Ok((input_files::read(revived.manifest)?, revived.repairs))
}

fn require_one_build(session: &Session, manifest: &Manifest) -> Result<()> {
    let derives_several =
        manifest.leaves_build_open() && session.builds(&input_files::read(manifest.clone())?, None)?.len() > 1;
    if manifest.variants.is_empty() && !derives_several {
        return Ok(());
    }
    let problem = "a named environment has one build, and this file has variants, or GPUs that need several";
    let hint = "run `cuenv sync` in its folder, where each machine takes its own";
    Err(UsageError::invalid_argument(problem, hint).into())
}

fn of_template(session: &Session, request: &CreateRequest) -> Result<Manifest> {
    let typed = request.template.unwrap_or(request.name);
    let mut manifest = Manifest { base: "/".into(), as_of: request.as_of, ..Manifest::default() };
    add_typed(session, request, &mut manifest)?;
    let chosen = gpu_fit::choose_template(session, typed, &input_files::read(manifest.clone())?)?;
    let template = match TemplateRef::from(typed) {
        TemplateRef::File(path) => TemplateRef::File(session.context.directory.join(path).display().to_string()),
        TemplateRef::Name(_) => TemplateRef::Name(chosen.name),
    };
    Ok(Manifest { template: Some(template.into()), ..manifest })
}

/// What was typed outranks a file.
fn add_typed(session: &Session, request: &CreateRequest, manifest: &mut Manifest) -> Result<()> {
    manifest.toolchain |= request.toolchain;
    manifest.route = request.route.or(manifest.route);
    manifest.channels.splice(..0, request.channels.iter().cloned());
    for text in request.conda {
        let requirement = CondaRequirement::parse(text)?;
        manifest.conda.retain(|known| known.name() != requirement.name());
        manifest.conda.push(requirement);
    }
    manifest.pip.extend(typed_pip::for_manifest(session, typed_pip::parse(request.pip)?, None)?);
    // A named environment is for this machine alone, which may be older than the template assumes.
    if let Some(glibc) = session.glibc()
        && glibc < target::usual_glibc()
    {
        manifest.glibc = Some(glibc);
    }
    Ok(())
}
