//! Which variant a machine takes.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    env::store::{environment::Environment, generation::Generation, project},
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        finding::Finding,
        gpu::{Gpu, Machine},
        groups,
        template::Template,
        variant,
    },
    ops::variants::builds::Build,
    sources::settings::folders::Folders,
    util::text,
};

pub struct Taken {
    pub name: String,
    /// For the user, where there was a choice.
    pub reason: Option<String>,
}

/// The environment, where that is clear without the lock, the catalogue or the driver, as it is for most projects.
pub fn without_reading(folders: &Folders, project: &Path, told: Option<&str>) -> Result<Option<Environment>> {
    if let Some(name) = told {
        let environment = Environment::of_variant(folders, project, name);
        return Ok((groups::is_name(name) && environment.is_marked()?).then_some(environment));
    }
    let default = Environment::of_project(folders, project);
    let outline = project::outline(project);
    if outline.is_broken {
        return Ok(default.is_marked()?.then_some(default));
    }
    let is_up_to_date = || {
        Generation::current(&default).is_ok_and(|current| current.is_some_and(|current| current.record.stamp.holds()))
    };
    let is_only_one = !outline.has_variants && (!outline.may_derive_variants || is_up_to_date());
    Ok(is_only_one.then_some(default))
}

/// `machine` is asked for only where it matters, since that starts the driver.
pub fn choose(
    catalog: &Catalog,
    builds: &[Build],
    platform: Subdir,
    told: Option<&str>,
    machine: impl FnOnce() -> Result<Machine>,
) -> Result<Taken> {
    if let Some(name) = told {
        return as_told(builds, platform, name);
    }
    if let [only] = builds
        && only.name == variant::DEFAULT
    {
        return Ok(Taken { name: only.name.clone(), reason: None });
    }
    let is_this_machine = Subdir::current() == Some(platform);
    let machine = if is_this_machine { machine()? } else { Machine::default() };
    let fit = Fit { catalog, machine: &machine, platform };
    match first_fitting(&fit, builds) {
        Some((build, why)) => Ok(taken(build, &why)),
        None => Err(none_fits(&fit, builds)),
    }
}

/// The variant, and why.
pub fn first_fitting<'a>(fit: &Fit, builds: &'a [Build]) -> Option<(&'a Build, String)> {
    let Fit { machine, platform, .. } = fit;
    let here = || builds.iter().filter(|build| build.platforms.contains(platform));
    let with_cuda = || here().filter(|build| !build.is_for_cpu());
    if platform.is_osx() || builds.iter().all(Build::is_for_cpu) {
        return Some((here().next()?, format!("the first for {platform}")));
    }
    if machine.gpus.is_empty() {
        return Some((with_cuda().next()?, format!("the first CUDA build for {platform}, since no GPU is here")));
    }
    let native = with_cuda().find(|build| match &build.template {
        Some(template) => fit.accepts(template),
        None => misfit_as_written(fit, build).is_none(),
    });
    let by_ptx = || with_cuda().find(|build| build.template.as_ref().is_some_and(|template| fit.tolerates(template)));
    let build = native.or_else(by_ptx)?;
    Some((build, format!("the first that {} {machine}", if build.template.is_some() { "fits" } else { "may fit" })))
}

/// With no template, only its `gpus:` and the CUDA that it names tell what it is for.
fn misfit_as_written(fit: &Fit, build: &Build) -> Option<String> {
    let listed = build.manifest.listed_gpus();
    let is_unlike = |gpu: &Gpu| !listed.is_empty() && !listed.iter().any(|known| known.arch.code_runs_on(gpu.arch));
    if fit.machine.gpus.iter().any(is_unlike) {
        return Some(format!("it is for {}", text::join(&listed, ", ")));
    }
    Some(fit.driver_finding(build.stated_cuda?).filter(Finding::is_error)?.message)
}

fn taken(build: &Build, why: &str) -> Taken {
    let template = build.template.as_ref().map(|template| format!(" ({})", template.name)).unwrap_or_default();
    Taken { name: build.name.clone(), reason: Some(format!("Taking the variant {}{template}: {why}", build.name)) }
}

pub fn named<'a>(builds: &'a [Build], name: &str) -> Result<&'a Build, UsageError> {
    let unknown = || variant::unknown(name, builds.iter().map(|build| build.name.as_str()));
    builds.iter().find(|build| build.name == name).ok_or_else(unknown)
}

/// An error unless it is for this platform.
pub fn named_on<'a>(builds: &'a [Build], platform: Subdir, name: &str) -> Result<&'a Build, UsageError> {
    let build = named(builds, name)?;
    if !build.platforms.contains(&platform) {
        let platforms = text::join(&build.platforms, " and ");
        return Err(UsageError::VariantElsewhere { name: name.into(), platforms, platform });
    }
    Ok(build)
}

fn as_told(builds: &[Build], platform: Subdir, name: &str) -> Result<Taken> {
    Ok(taken(named_on(builds, platform, name)?, "as asked"))
}

fn none_fits(fit: &Fit, builds: &[Build]) -> Error {
    let need = |build: &Build| {
        let misfit = |template: &Template| {
            let judgement = fit.judge(template, fit.likely_recipe(template.recipes(fit.platform))?, None);
            Some(judgement.findings.into_iter().find(|finding| finding.is_error())?.message)
        };
        let why = if !build.platforms.contains(&fit.platform) {
            format!("it is for {}", text::join(&build.platforms, " and "))
        } else if build.is_for_cpu() {
            format!("it uses no GPU, and is taken only with `--variant {}`", build.name)
        } else {
            build.template.as_ref().map_or_else(|| misfit_as_written(fit, build), misfit).unwrap_or_default()
        };
        let template = build.template.as_ref().map(|template| format!(" ({})", template.name)).unwrap_or_default();
        format!("{}{template}: {why}", build.name)
    };
    let machine = if fit.machine.is_unknown() {
        fit.platform.to_string()
    } else {
        format!("{} on {}", fit.machine, fit.platform)
    };
    Error::NoVariantFits { machine, needs: builds.iter().map(need).collect(), hint: what_to_add(fit, builds) }
}

fn what_to_add(fit: &Fit, builds: &[Build]) -> String {
    let platform = fit.platform;
    let model = builds.iter().filter_map(|build| build.template.as_ref()).min_by_key(|template| template.is_for_cpu());
    let nearest = model.and_then(|model| {
        let release = model.framework.as_ref()?;
        if platform.is_osx() {
            return fit
                .catalog
                .for_cpu()
                .iter()
                .find(|build| build.framework.as_ref() == Some(release) && build.has_build_for(platform));
        }
        fit.catalog.nearest_to(release, model.cuda).into_iter().find(|build| fit.accepts(build))
    });
    let Some(template) = nearest else {
        return "add a variant for this machine under `variants:`; `cuenv templates --gpu G` lists the builds for a GPU".into();
    };
    let is_derived = builds.iter().all(|build| build.is_derived);
    let is_same_release = model.is_some_and(|model| model.framework == template.framework);
    if is_derived && is_same_release && builds.iter().all(|build| !build.platforms.contains(&platform)) {
        return format!("add {platform} to `platforms:` in cuenv.yaml");
    }
    let gpus = text::join(text::unique(fit.machine.gpus.iter().map(|gpu| gpu.arch)), ", ");
    let is_drivers_fault = builds
        .iter()
        .filter_map(|build| build.template.as_ref())
        .any(|build| Fit { machine: &Machine::with_gpus(fit.machine.gpus.clone()), ..*fit }.tolerates(build));
    if is_derived && is_same_release && !is_drivers_fault {
        return format!("add {gpus} to `gpus:` in cuenv.yaml, which brings {}", template.name);
    }
    let line = |name: &str, template: &Template, platforms: &[Subdir]| {
        format!("\n  {name}: {{template: {}, platforms: [{}]}}", template.name, text::join(platforms, ", "))
    };
    let new = line(&template.name.as_str().replace('.', ""), template, &[platform]);
    if !is_derived {
        return format!("add this under `variants:` in cuenv.yaml:{new}");
    }
    let present: String =
        builds.iter().filter_map(|build| Some(line(&build.name, build.template.as_ref()?, &build.platforms))).collect();
    format!("add this to cuenv.yaml:\nvariants:{present}{new}")
}
