//! `update`.

use crate::{
    discover::{
        manifest_file,
        manifest_text::{List, ManifestText},
    },
    model::{
        error::Result, errors::usage::UsageError, framework, lock::Locked, manifest::Manifest, package_names,
        route::Route, template::Template, version::Version,
    },
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, LockSource, Outcome, Request},
            steps,
        },
        gpu_fit,
        session::Session,
    },
    resolve::resolution::Update,
    util::{text, yaml},
};

/// What is to move.
pub struct Move<'a> {
    /// With none, all of them.
    pub packages: Vec<String>,
    pub template: Option<&'a str>,
    pub route: Option<Route>,
}

pub fn update(session: &Session, name: Option<&str>, wanted: Move, options: ChangeOptions) -> Result<Outcome> {
    let Move { packages, template, route } = wanted;
    let held = Held::open(session, session.environment(name)?)?;
    let manifest = held.manifest_text()?;
    let previous = held.lockfile()?;
    if let Some(lock) = &previous
        && let Some(locked) = lock.platforms.get(&session.platform()?)
    {
        require_locked(&packages, locked)?;
    }
    let update = if packages.is_empty() { Update::Everything } else { Update::Packages(packages) };
    let mut request = Request::new(&manifest, LockSource::Resolve { previous, update }, options);
    if let Some(typed) = template {
        let before =
            manifest_file::parse_generated(&request.manifest.text(), held.environment.base(), session.catalog())?;
        let template = gpu_fit::find_template(session, typed)?;
        make_room_for(&template, &before, &mut request.manifest)?;
        request.manifest.set("template", &yaml::scalar(typed))?;
    }
    if let Some(route) = route {
        request.manifest.set("route", route.name())?;
    }
    steps::apply(&held, request)
}

/// Takes out what the template now decides, and a Python that it has no build for.
fn make_room_for(template: &Template, before: &Manifest, manifest: &mut ManifestText) -> Result<()> {
    manifest.unset("cuda")?;
    manifest.unset("route")?;
    let mut decided = framework::CUDA_RUNTIMES.to_vec();
    if let Some(release) = &template.framework {
        decided.extend(framework::packages_of(&release.name));
        decided.extend(if release.is_torch() { &framework::COMPANIONS[..] } else { &["cudnn"] });
    }
    let has_build = |python: Version| template.pythons.is_empty() || template.pythons.contains(&python.series());
    if !before.python_pin().is_none_or(has_build) {
        decided.push("python");
    }
    for name in decided {
        manifest.remove(List::Conda, name)?;
        manifest.remove(List::Pip, name)?;
    }
    Ok(())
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
