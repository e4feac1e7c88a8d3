//! The repairs that need the sources: which build is available, which Python suits the pins, what to loosen.

use std::cmp::Reverse;

use crate::{
    discover::{foreign_file::Revived, input_files, intent},
    model::{
        channel,
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::source::SourceError,
        framework,
        version::Version,
    },
    ops::{
        revive::{
            loosen_conda,
            loosen_pip::{self, LocalCode},
            template_search,
        },
        session::Session,
    },
    resolve::{
        conda_index::{CondaIndex, Reach},
        releases,
        resolver::Resolver,
        scouting,
    },
};

pub fn settle(session: &Session, revived: &mut Revived, local_code: LocalCode) -> Result<()> {
    let resolver = session.resolver()?;
    session.reporter().step("Checking pinned versions against the channels and PyPI");
    session.without_steps(|| {
        choose_build(&resolver, revived)?;
        loosen_conda::loosen(&resolver, revived)?;
        loosen_pip::loosen(&resolver, revived, local_code)
    })
}

/// The template, its route and the Python.
pub fn choose_build(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    drop_dead_channels(resolver, revived)?;
    if !follow_pypi(resolver, revived)? {
        choose_python_by_pins(resolver, revived)?;
    }
    template_search::choose(resolver, revived)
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
        // One that is forbidden or cannot be reached stays, for another day and for teammates whose settings differ.
        if let Err(error @ Error::Source(SourceError::Missing { .. })) = open(&name) {
            revived.repairs.drop(format!("the channel {name}"), error.to_string());
            revived.manifest.channels.retain(|other| *other != name);
        }
    }
    Ok(())
}

/// Where the file leaves the framework's version or Python open, takes those that its PyPI requirements would.
/// Says whether that has chosen the Python.
fn follow_pypi(resolver: &Resolver, revived: &mut Revived) -> Result<bool> {
    let is_python_open = revived.pythons.len() > 1;
    if !is_python_open && !template_search::has_several_releases(revived) {
        return Ok(false);
    }
    let mut inputs = input_files::read(revived.manifest.clone())?;
    if is_python_open {
        let range = revived.intent.python.as_deref().unwrap_or("*");
        inputs.manifest.conda =
            Vec::from_iter(CondaRequirement::parse(&format!("python {}", range.replace(' ', ""))).ok());
    }
    let first = revived.templates.first().map(|template| template.name.clone());
    let python = scouting::reorder(resolver.toolbox(), &inputs, resolver.default_platform, &mut revived.templates)?;
    if let Some((first, best)) = first.zip(revived.templates.first()).filter(|(first, best)| *first != best.name) {
        let change = format!("template: {first} -> {} ({})", best.name, best.summary());
        revived.repairs.add(change, "it is the newest that the other requirements allow");
        revived.manifest.set_template(&best.name);
    }

    // PyPI says nothing of the Pythons that conda packages are built for.
    let is_conda_silent = |asked: &CondaRequirement| {
        asked.is_python() || asked.name() == "pip" || framework::COMPANIONS.contains(&asked.name())
    };
    let Some(python) = python.filter(|_| is_python_open && revived.manifest.conda.iter().all(is_conda_silent)) else {
        return Ok(false);
    };
    if revived.manifest.python_pin().as_ref() != Some(&python) {
        revived.repairs.add(format!("python={python}"), "it is the newest that the requirements have wheels for");
        revived.set_python(&python)?;
    }
    Ok(true)
}

/// Where the file pins no Python, takes the one that most of its pins have wheels for.
fn choose_python_by_pins(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    let [usual, _, ..] = revived.pythons.as_slice() else { return Ok(()) };
    let platform = resolver.default_platform;
    let mut inputs = input_files::read(revived.manifest.clone())?;
    inputs.pip.requirements.retain(|asked| !asked.depends_on_python(platform));
    let mut pins = intent::pins_of(inputs.asked(platform));
    pins.retain(|(name, _)| name != "python");
    let releases = releases::pinned(resolver.context, &inputs.pip, &pins)?;
    let score =
        |python: &Version| releases.iter().flatten().filter(|release| release.has_wheel_for(python, platform)).count();
    let best = revived.pythons.iter().min_by_key(|python| Reverse(score(python))).unwrap_or(usual).clone();
    if best != *usual {
        let reason = format!("{} of the pins have builds for it, and {} for {usual}", score(&best), score(usual));
        revived.repairs.add(format!("python={best}"), reason);
        revived.set_python(&best)?;
    }
    Ok(())
}
