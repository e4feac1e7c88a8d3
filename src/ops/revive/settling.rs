//! The repairs that need the sources: which build is available, which Python suits the pins, what to loosen.

use std::cmp::Reverse;

use crate::{
    discover::{foreign_file::Revived, input_files, intent},
    model::{
        channel,
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::{solve::SolveError, usage::UsageError},
        inference::Asked,
        manifest::Manifest,
        route::Route,
        version::Version,
    },
    ops::{
        revive::{
            loosen_conda,
            loosen_pip::{self, LocalCode},
            pypi_wheels,
        },
        session::Session,
    },
    resolve::{
        conda_index::{CondaIndex, Reach},
        resolution::Update,
        resolver::Resolver,
    },
    util::text,
};

/// Each costs a solve, and those further down are far from what the author had.
const TEMPLATES_TRIED: usize = 24;

pub fn settle(session: &Session, revived: &mut Revived, local_code: LocalCode) -> Result<()> {
    let resolver = session.resolver()?;
    session.reporter().step("Checking pinned versions against the channels and PyPI");
    session.reporter().hide_steps(true);
    let settled = settle_with(&resolver, revived, local_code);
    session.reporter().hide_steps(false);
    settled
}

fn settle_with(resolver: &Resolver, revived: &mut Revived, local_code: LocalCode) -> Result<()> {
    drop_dead_channels(resolver, revived)?;
    choose_python(resolver, revived)?;
    choose_template(resolver, revived)?;
    loosen_conda::loosen(resolver, revived)?;
    loosen_pip::loosen(resolver, revived, local_code)
}

fn drop_dead_channels(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    let context = resolver.context;
    let sources = context.sources_for(&input_files::read(revived.manifest.clone())?)?;
    let open = |name: &str| {
        let channels = [sources.canonical_channel(&context.variables.expand(name))?];
        CondaIndex { context, sources: &sources, channels: &channels, platform: resolver.default_platform }
            .records(&[], Reach::Named)
    };
    open(channel::CONDA_FORGE)?;
    for name in revived.manifest.channels.clone() {
        // One that the settings forbid stays in the manifest, for teammates whose settings differ.
        if let Err(error) = open(&name)
            && (error.is_source_missing() || error.is_source_unreachable())
        {
            revived.repairs.drop(format!("the channel {name}"), error.to_string());
            revived.manifest.channels.retain(|other| *other != name);
        }
    }
    Ok(())
}

/// Where the file pins no Python, takes the one that most of its pins have wheels for.
fn choose_python(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    let [usual, _, ..] = revived.pythons.as_slice() else { return Ok(()) };
    let inputs = input_files::read(revived.manifest.clone())?;
    let mut pins = intent::pins_of(Asked { manifest: &inputs.manifest, pip: &inputs.pip });
    pins.retain(|(name, _)| name != "python");
    let releases = pypi_wheels::of_releases(resolver.context, &pins)?;
    let score = |python: &Version| {
        releases.iter().filter(|wheels| pypi_wheels::any_suits(wheels, python, resolver.default_platform)).count()
    };
    let best = revived.pythons.iter().min_by_key(|python| Reverse(score(python))).unwrap_or(usual);
    if best != usual {
        revived.repairs.add(
            format!("python={best}"),
            format!("{} of the pins have builds for it, and {} for {usual}", score(best), score(usual)),
        );
        set_python(&mut revived.manifest, best)?;
    }
    Ok(())
}

fn set_python(manifest: &mut Manifest, version: &Version) -> Result<()> {
    for requirement in manifest.conda.iter_mut().filter(|requirement| requirement.is_python()) {
        *requirement = CondaRequirement::python(version)?;
    }
    Ok(())
}

/// Takes the first template that the sources have, and records its route.
fn choose_template(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    let Some(first) = revived.templates.first() else { return Ok(()) };
    let pinned_python = revived.manifest.python_pin().map(|pin| pin.series());
    let mut bare = Manifest {
        base: revived.manifest.base.clone(),
        template: revived.manifest.template.clone(),
        platforms: vec![resolver.default_platform],
        ..Manifest::default()
    };
    for (index, template) in revived.templates.iter().take(TEMPLATES_TRIED).enumerate() {
        let mut trial = bare.clone();
        // The first may be named by its file.
        if index > 0 || trial.template.is_none() {
            trial.set_template(&template.name);
        }
        // The file's own Python first; conda-forge may have built this release for others only.
        let own_python =
            pinned_python.clone().filter(|python| template.pythons.is_empty() || template.pythons.contains(python));
        let pythons = own_python.iter().chain(&revived.pythons).chain([&template.python]);
        let routes =
            text::unique(revived.manifest.route.into_iter().chain(template.routes_on(resolver.default_platform)));
        let Some((python, route)) = first_available(resolver, &trial, pythons, &routes)? else { continue };

        if index > 0 {
            let reason = format!("{} is not available from here, and the file allows this one too", first.name);
            revived.repairs.add(format!("template: {} ({})", template.name, template.summary()), reason);
        }
        if own_python.as_ref() != Some(&python) {
            revived.repairs.add(format!("python={python}"), "the framework's build is available for this one");
            set_python(&mut revived.manifest, &python)?;
        }
        revived.manifest.template = trial.template;
        revived.manifest.route = Some(route);
        return Ok(());
    }

    // Once more with no route named, for the error that tells of them all.
    bare.conda.extend(pinned_python.as_ref().map(CondaRequirement::python).transpose()?);
    resolver.resolve(&input_files::read(bare)?, None, &Update::Nothing)?;
    Ok(())
}

fn first_available<'a>(
    resolver: &Resolver,
    bare: &Manifest,
    pythons: impl Iterator<Item = &'a Version>,
    routes: &[Route],
) -> Result<Option<(Version, Route)>> {
    for python in text::unique(pythons.map(Version::as_str)).into_iter().map(Version::of) {
        for route in routes {
            let trial =
                Manifest { conda: vec![CondaRequirement::python(&python)?], route: Some(*route), ..bare.clone() };
            match resolver.resolve(&input_files::read(trial)?, None, &Update::Nothing) {
                Ok(_) => return Ok(Some((python, *route))),
                Err(Error::Usage(UsageError::NoSuchRoute { .. }) | Error::Solve(SolveError::NoBuild { .. })) => {}
                Err(error) if error.allows_another_route() => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(None)
}
