//! Among the templates that honour a file, finds the first that the sources have, with its Python and its route.

use crate::{
    discover::{foreign_file::Revived, input_files},
    model::{
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::{conflict::Conflict, solve::SolveError, usage::UsageError},
        framework,
        manifest::Manifest,
        pip_line::PipLine,
        template::Template,
        version::Version,
    },
    resolve::{resolution::Update, resolver::Resolver},
    util::text,
};

/// Each costs a solve, and those further down are far from what the author had.
const TEMPLATES_TRIED: usize = 24;

pub fn has_several_releases(revived: &Revived) -> bool {
    revived.templates.windows(2).any(|pair| pair[0].framework != pair[1].framework)
}

pub fn choose(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    if revived.templates.is_empty() {
        return Ok(());
    }
    let mut found = search(resolver, revived)?;
    // An export lists what was installed, needed or not. torchaudio is the likelier to be spare.
    for name in framework::COMPANIONS.into_iter().rev() {
        if found.is_none() && revived.is_export && drop_companion(&mut revived.manifest, name) {
            revived.repairs.drop(name, "no route that can be reached has a build of it that matches torch");
            found = search(resolver, revived)?;
        }
    }
    let Some(Found { position, bare }) = found else {
        // Once more with no route named, for the error that tells of them all.
        resolver.resolve(&input_files::read(bare_manifest(resolver, revived))?, None, &Update::Nothing)?;
        return Ok(());
    };

    if position > 0 {
        let first = &revived.templates[0];
        let template = &revived.templates[position];
        let reason =
            format!("{} is not available from here beside the rest, and the file allows this one too", first.name);
        revived.repairs.add(format!("template: {} ({})", template.name, template.summary()), reason);
    }
    if let Some(python) = bare.python_pin().filter(|python| Some(python) != own_python(revived).as_ref()) {
        revived.repairs.add(format!("python={python}"), "the framework's build is available for this one");
        revived.set_python(&python)?;
    }
    revived.manifest.template = bare.template;
    revived.manifest.route = bare.route;
    Ok(())
}

struct Found {
    position: usize,
    /// Has the template, its route and its Python.
    bare: Manifest,
}

fn own_python(revived: &Revived) -> Option<Version> {
    revived.manifest.python_pin().map(|pin| pin.series())
}

fn is_companion(line: &PipLine) -> bool {
    framework::COMPANIONS.contains(&line.identity().as_str())
}

/// Says whether it was listed.
fn drop_companion(manifest: &mut Manifest, name: &str) -> bool {
    let count = manifest.conda.len() + manifest.pip.len();
    manifest.conda.retain(|asked| asked.name() != name);
    manifest.pip.retain(|line| line.identity() != name);
    manifest.conda.len() + manifest.pip.len() < count
}

/// The template with its companions, and Python's minor version.
fn bare_manifest(resolver: &Resolver, revived: &Revived) -> Manifest {
    let whole = &revived.manifest;
    let companions = whole.conda.iter().filter(|asked| framework::COMPANIONS.contains(&asked.name())).cloned();
    let python = own_python(revived).and_then(|python| CondaRequirement::python(&python).ok());
    Manifest {
        base: whole.base.clone(),
        template: whole.template.clone(),
        platforms: vec![resolver.default_platform],
        conda: python.into_iter().chain(companions).collect(),
        pip: whole.pip.iter().filter(|line| is_companion(line)).cloned().collect(),
        ..Manifest::default()
    }
}

/// A release that the file's conda packages rule out is taken only if they rule out all, and then they are loosened.
fn search(resolver: &Resolver, revived: &Revived) -> Result<Option<Found>> {
    let mut ruled_out = None;
    for (position, template) in revived.templates.iter().take(TEMPLATES_TRIED).enumerate() {
        let mut bare = bare_manifest(resolver, revived);
        // The first may be named by its file.
        if position > 0 || bare.template.is_none() {
            bare.set_template(&template.name);
        }
        let Some(bare) = available(resolver, revived, template, bare)? else { continue };
        if !has_several_releases(revived) || !is_ruled_out(resolver, revived, &bare)? {
            return Ok(Some(Found { position, bare }));
        }
        ruled_out.get_or_insert(Found { position, bare });
    }
    Ok(ruled_out)
}

fn available(
    resolver: &Resolver,
    revived: &Revived,
    template: &Template,
    mut bare: Manifest,
) -> Result<Option<Manifest>> {
    // The file's own Python first; conda-forge may have built this release for others only.
    let own = own_python(revived).filter(|python| template.pythons.is_empty() || template.pythons.contains(python));
    let pythons = own.iter().chain(&revived.pythons).chain([&template.python]);
    for python in text::unique(pythons.map(Version::as_str)).into_iter().map(Version::of) {
        bare.conda.retain(|asked| !asked.is_python());
        bare.conda.push(CondaRequirement::python(&python)?);
        for route in text::unique([revived.manifest.route, None]) {
            match resolver.resolve(&input_files::read(Manifest { route, ..bare.clone() })?, None, &Update::Nothing) {
                Ok(resolution) => {
                    return Ok(Some(Manifest {
                        route: resolution.lock.platform(resolver.default_platform)?.route,
                        ..bare
                    }));
                }
                Err(
                    Error::NoRoute { .. }
                    | Error::Usage(UsageError::NoSuchRoute { .. })
                    | Error::Solve(SolveError::NoBuild { .. }),
                ) => {}
                Err(error) if error.allows_another_route() => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(None)
}

fn is_ruled_out(resolver: &Resolver, revived: &Revived, bare: &Manifest) -> Result<bool> {
    let others = revived.manifest.conda.iter().filter(|asked| !asked.is_python());
    let conda = bare.conda.iter().chain(others).cloned().collect();
    let trial = Manifest { conda, channels: revived.manifest.channels.clone(), ..bare.clone() };
    let error = resolver.try_conda(&input_files::read(trial)?).err();
    let Some(Conflict::Conda { culprits, .. }) = error.as_ref().and_then(Error::conflict) else { return Ok(false) };
    Ok(culprits.iter().any(|name| framework::is_part(name)))
}
