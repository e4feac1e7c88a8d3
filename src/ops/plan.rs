//! `plan`: whether a build fits some GPUs and a driver, without downloading it.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::{
        fit::{self, Coverage, Fit, Judgement},
        lookup::Catalog,
    },
    discover::{
        foreign_file::{ForeignFile, Revived},
        input_files,
        intent::Intent,
        repairs::Repairs,
    },
    env::store::project,
    model::{
        code::Code,
        error::Result,
        errors::usage::UsageError,
        finding::{CheckId, Finding},
        fix::Action,
        gpu::{Gpu, Machine},
        gpu_code::ListedCode,
        inputs::Inputs,
        lock::{Lock, Locked},
        locks::Locks,
        manifest::{self, Manifest},
        route::Route,
        template::{Recipe, Template},
        template_name::TemplateName,
        version::Version,
    },
    ops::{
        gpu_fit,
        session::Session,
        variants::{builds::Build, choice},
    },
    util::text,
};

pub struct Question<'a> {
    /// With neither this nor `file`, the project is meant.
    pub template: Option<&'a str>,
    pub file: Option<&'a Path>,
    pub gpus: &'a [String],
    pub driver: Option<&'a str>,
    pub platform: Option<Subdir>,
    pub route: Option<Route>,
}

pub struct Preview {
    pub platform: Subdir,
    pub machine: Machine,
    pub build: Option<(Template, Recipe)>,
    pub python: Option<Version>,
    /// What another tool's file says, and what had to be changed in it.
    pub intent: Option<Intent>,
    pub repairs: Repairs,
    pub judgement: Judgement,
    pub is_of_project: bool,
    /// Of a project: each variant's name and template, and the one that is judged.
    pub variants: Vec<(String, Option<TemplateName>)>,
    pub variant: Option<String>,
}

impl Preview {
    pub fn gpu_code(&self) -> Option<&ListedCode> {
        self.build.as_ref()?.1.code.as_ref()
    }

    pub fn coverage(&self, catalog: &Catalog, gpu: &Gpu) -> Option<Coverage> {
        Some(fit::coverage(catalog, self.gpu_code()?, self.build.as_ref()?.0.cuda, gpu.arch))
    }

    /// `None` where the GPUs, or the build's code, are not known.
    pub fn fits(&self) -> Option<bool> {
        if self.judgement.findings.iter().any(Finding::is_error) {
            return Some(false);
        }
        (self.gpu_code().is_some() && !self.machine.gpus.is_empty()).then_some(true)
    }
}

/// What is to be judged, from a template, a file or the project.
#[derive(Default)]
struct Proposal {
    manifest: Manifest,
    template: Option<Template>,
    intent: Option<Intent>,
    repairs: Repairs,
    /// A project's packages, if its lock is up to date.
    locked: Option<Locked>,
    variants: Vec<(String, Option<TemplateName>)>,
    variant: Option<String>,
}

pub fn plan(session: &Session, question: &Question) -> Result<Preview> {
    let catalog = session.catalog();
    let platform = question.platform.map_or_else(|| session.default_platform(), Ok)?;
    let Proposal { manifest, template, intent, repairs, locked, variants, variant } =
        match (question.file, question.template) {
            (Some(file), _) => of_file(session, question, file, platform)?,
            (None, Some(typed)) => {
                let place = || Ok((machine_for(session, question, &Manifest::default(), platform)?, platform));
                let template = gpu_fit::choose_template_for(session, typed, &Inputs::default(), place)?;
                Proposal { template: Some(template), ..Proposal::default() }
            }
            (None, None) => of_project(session, question, platform)?,
        };
    let machine = machine_for(session, question, &manifest, platform)?;
    let python = manifest.python_pin().or(template.as_ref().map(|template| template.python.clone()));
    let (build, judgement) = match template {
        Some(template) => {
            let fit = Fit { catalog, machine: &machine, platform };
            let recipe = likely_recipe(&fit, &template, question.route.or(manifest.route))?.clone();
            let judgement = fit.judge(&template, &recipe, locked.as_ref());
            (Some((template, recipe)), judgement)
        }
        None => (None, intent.as_ref().and_then(|intent| without_template(catalog, intent)).unwrap_or_default()),
    };
    let is_of_project = question.file.is_none() && question.template.is_none();
    Ok(Preview { platform, machine, build, python, intent, repairs, judgement, is_of_project, variants, variant })
}

fn of_file(session: &Session, question: &Question, file: &Path, platform: Subdir) -> Result<Proposal> {
    let context = &session.context;
    let fit = Fit {
        catalog: session.catalog(),
        machine: &machine_for(session, question, &Manifest::default(), platform)?,
        platform,
    };
    let foreign =
        ForeignFile { source: file, directory: &context.directory, project: None, template: None, as_of: None };
    let Revived { manifest, intent, templates, repairs, .. } = foreign.read(&fit, &context.variables)?;
    if manifest.leaves_build_open() {
        let chosen = of_variants(session, question, platform, &input_files::read(manifest)?, None)?;
        return Ok(Proposal { intent: Some(intent), repairs, ..chosen });
    }
    Ok(Proposal {
        manifest,
        template: templates.into_iter().next(),
        intent: Some(intent),
        repairs,
        ..Proposal::default()
    })
}

fn of_project(session: &Session, question: &Question, platform: Subdir) -> Result<Proposal> {
    let project = session.project()?;
    let inputs = project::read_inputs(&project, session.catalog())?;
    of_variants(session, question, platform, &inputs, project::read_lock(&project)?)
}

/// Of the variant that such a machine would take; if none fits, of the first for its platform.
fn of_variants(
    session: &Session,
    question: &Question,
    platform: Subdir,
    inputs: &Inputs,
    locks: Option<Locks>,
) -> Result<Proposal> {
    let builds = session.builds(inputs, locks.as_ref())?;
    let told = session.told_variant();
    let build = match &told {
        // `--platform` may ask about one that the project does not list yet.
        Some(name) if question.platform.is_some() => choice::named(&builds, name)?,
        Some(name) => choice::named_on(&builds, platform, name)?,
        None if builds.len() == 1 => &builds[0],
        None => {
            let fit = Fit {
                catalog: session.catalog(),
                machine: &machine_for(session, question, &Manifest::default(), platform)?,
                platform,
            };
            let first_here = builds
                .iter()
                .filter(|build| build.platforms.contains(&platform))
                .min_by_key(|build| build.is_for_cpu());
            choice::first_fitting(&fit, &builds).map(|(build, _)| build).or(first_here).unwrap_or(&builds[0])
        }
    };
    let is_fresh = locks.as_ref().is_some_and(|locks| locks.requests == inputs.requests);
    let lock = locks.and_then(|mut locks| locks.variants.shift_remove(&build.name));
    let mut proposal = of_build(session, question, platform, build, lock, is_fresh)?;
    let judged = proposal.template.as_ref().map(|template| template.name.clone());
    let template_of = |other: &Build| {
        if other.name == build.name { judged.clone() } else { Some(other.template.as_ref()?.name.clone()) }
    };
    proposal.variants = builds.iter().map(|other| (other.name.clone(), template_of(other))).collect();
    proposal.variant = Some(build.name.clone());
    Ok(proposal)
}

fn of_build(
    session: &Session,
    question: &Question,
    platform: Subdir,
    build: &Build,
    lock: Option<Lock>,
    is_fresh: bool,
) -> Result<Proposal> {
    let catalog = session.catalog();
    let inputs = input_files::read(build.manifest.clone().merging_groups(|_| true))?;
    if let Some(lock) = &lock
        && is_fresh
        && let Some((template, recipe)) = gpu_fit::locked_build(catalog, &inputs, lock, platform)
    {
        let manifest = Manifest { route: Some(recipe.route), ..inputs.manifest };
        let locked = lock.platforms.get(&platform).cloned();
        return Ok(Proposal { manifest, template: Some(template.clone()), locked, ..Proposal::default() });
    }
    match session.resolver()?.template_of(&inputs, lock.as_ref())? {
        Some(template) => Ok(Proposal { manifest: inputs.manifest, template: Some(template), ..Proposal::default() }),
        None => of_file(session, question, &inputs.base().join(manifest::FILE_NAME), platform),
    }
}

fn machine_for(session: &Session, question: &Question, manifest: &Manifest, platform: Subdir) -> Result<Machine> {
    let catalog = session.catalog();
    let named = if question.gpus.is_empty() { manifest.listed_gpus() } else { catalog.gpus.find_all(question.gpus)? };
    // A named GPU is some other machine's, so this one's driver says nothing about it.
    let mut machine = if named.is_empty() && platform == session.platform()? {
        session.machine()?
    } else {
        session.under_these_settings(Machine::with_gpus(named))?
    };
    machine.has_windows_driver |= platform.is_windows();
    if let Some(typed) = question.driver {
        machine.driver = Some(catalog.cuda.parse_driver(typed, machine.has_windows_driver)?);
    }
    Ok(machine)
}

fn likely_recipe<'a>(fit: &Fit, template: &'a Template, route: Option<Route>) -> Result<&'a Recipe> {
    let platform = fit.platform;
    let recipes = template.recipes(platform).filter(|recipe| route.is_none_or(|route| route == recipe.route));
    if let Some(recipe) = fit.likely_recipe(recipes) {
        return Ok(recipe);
    }
    let routes = template.routes_on(platform);
    let template = template.name.clone();
    Err(match route {
        Some(route) if !routes.is_empty() => {
            UsageError::NoSuchRoute { template, route, platform, routes: text::join(routes, ", ") }.into()
        }
        _ => UsageError::NothingToPlan { template, platform }.into(),
    })
}

/// For a file whose framework has no template: why, and the nearest that exist.
fn without_template(catalog: &Catalog, intent: &Intent) -> Option<Judgement> {
    let release = intent.release()?;
    let nearest = catalog.nearest_to(&release, intent.cuda);
    let reason = match intent.cuda {
        _ if intent.wants_cpu => Some((Code::CpuBuild, format!("the file asks for {} without CUDA", release.name))),
        Some(cuda) => Some((Code::CudaPinUnmatched, format!("{release} has no official build for CUDA {cuda}"))),
        None => None,
    };
    let finding = reason.zip(nearest.first()).map(|((code, message), template)| {
        Finding::warning(CheckId::Build, code, message).fix(Action::InitWithTemplate(template.name.clone()))
    });
    Some(Judgement::new(finding.into_iter().collect(), &nearest))
}
