//! The repairs that need the sources: which build can be had, which Python suits the pins, what to loosen.

use futures::StreamExt;
use rattler_conda_types::Subdir;

use super::{Revived, loosen};
use crate::{
    context::Context,
    error::Result,
    net::{self, IndexFile},
    packages::wheel_name::{WheelName, WheelTarget},
    resolve::{self, Update},
    spec::{Spec, conda},
    support::version::dotted,
};

/// Each costs a solve, and those further down are far from what the author had.
const TEMPLATES_TRIED: usize = 24;

/// Without `may_build`, local trees and repositories are passed over, so that none of their code runs.
pub fn settle(context: &Context, revived: &mut Revived, platform: Subdir, may_build: bool) -> Result<()> {
    drop_dead_channels(context, revived, platform)?;
    choose_python(context, revived, platform)?;
    choose_template(context, revived, platform)?;
    loosen::conda(context, revived, platform)?;
    loosen::pip(context, revived, platform, may_build)
}

fn drop_dead_channels(context: &Context, revived: &mut Revived, platform: Subdir) -> Result<()> {
    let sources = revived.spec.sources(context)?;
    let open = |name: &str| {
        resolve::conda::records(
            context,
            &sources,
            &[sources.canonical_channel(&context.variables.expand(name))?],
            platform,
            &["cuenv-trial".into()],
            false,
        )
    };
    open("conda-forge")?;
    for name in revived.spec.channels.clone() {
        // One that the settings forbid stays in the spec, for teammates whose settings differ.
        if let Some(error) =
            open(&name).err().filter(|error| matches!(error.code, "source-missing" | "source-unreachable"))
        {
            revived.repairs.add(format!("dropped the channel {name}"), error.message);
            revived.spec.channels.retain(|other| *other != name);
        }
    }
    Ok(())
}

/// The wheels on PyPI of each of these releases; none where the lookup fails.
pub fn wheels_of(context: &Context, releases: &[(String, String)]) -> Result<Vec<Vec<IndexFile>>> {
    let index = context.sources()?.pypi();
    let lookups = futures::stream::iter(releases).map(|(name, version)| async move {
        let Ok(page) = index.join(&format!("{name}/")) else { return Vec::new() };
        let is_release = |file: &IndexFile| {
            WheelName::parse(&file.name).is_some_and(|wheel| {
                wheel.version.parse::<pep440_rs::Version>().is_ok_and(|listed| Ok(listed) == version.parse())
            })
        };
        net::list_files(context, &page, "PyPI").await.unwrap_or_default().into_iter().filter(is_release).collect()
    });
    context.block_on(async { Ok(lookups.buffered(8).collect().await) })
}

pub fn suits(wheel: &IndexFile, python: &str, platform: Subdir) -> bool {
    let target = WheelTarget { python: dotted(python), platform, glibc: dotted("2.28") };
    let range = wheel.requires_python.as_ref().and_then(|range| range.parse::<pep440_rs::VersionSpecifiers>().ok());
    let is_allowed = range
        .zip(format!("{}.99", dotted(python).series()).parse().ok())
        .is_none_or(|(range, version)| range.contains(&version));
    is_allowed && WheelName::parse(&wheel.name).is_some_and(|name| name.fit(&target).is_some())
}

fn choose_python(context: &Context, revived: &mut Revived, platform: Subdir) -> Result<()> {
    let [usual, _, ..] = revived.pythons.as_slice() else { return Ok(()) };
    let in_pip = revived
        .spec
        .pip_input()?
        .requirements
        .into_iter()
        .filter_map(|asked| Some((asked.name.clone()?, asked.pin()?.to_string())));
    let in_conda = revived
        .spec
        .conda
        .iter()
        .filter_map(|text| conda::parse(text).ok())
        .filter_map(|asked| Some((asked.name.clone(), asked.pin()?)));
    let wheels = wheels_of(context, &in_pip.chain(in_conda.filter(|(name, _)| name != "python")).collect::<Vec<_>>())?;
    let score = |python: &str| {
        wheels.iter().filter(|release| release.iter().any(|wheel| suits(wheel, python, platform))).count()
    };
    if let Some(best) =
        revived.pythons.iter().min_by_key(|python| std::cmp::Reverse(score(python))).filter(|best| *best != usual)
    {
        revived.repairs.add(
            format!("python={best}"),
            format!("{} of the pins have builds for it, and {} for {usual}", score(best), score(usual)),
        );
        set_python(&mut revived.spec, best);
    }
    Ok(())
}

fn set_python(spec: &mut Spec, version: &str) {
    spec.conda
        .iter_mut()
        .filter(|text| conda::name_in(text) == "python")
        .for_each(|text| *text = format!("python={version}"));
}

/// Takes the first template that the sources have, and records its route.
fn choose_template(context: &Context, revived: &mut Revived, platform: Subdir) -> Result<()> {
    let python = revived
        .spec
        .conda
        .iter()
        .filter_map(|text| conda::parse(text).ok())
        .find(|asked| asked.name == "python")
        .and_then(|python| python.pin())
        .map(|pin| dotted(&pin).series().to_string());
    for (index, template) in revived.templates.iter().take(TEMPLATES_TRIED).enumerate() {
        let python = python.clone().filter(|python| template.pythons.is_empty() || template.pythons.contains(python));
        let mut bare = Spec {
            base: revived.spec.base.clone(),
            template: revived.spec.template.clone().filter(|_| index == 0).or(Some(template.name.clone())),
            platforms: vec![platform],
            ..Spec::default()
        };
        // The file's own Python first; conda-forge may have built this release for others only.
        let pythons =
            python.iter().chain(&revived.pythons).chain([&template.python]).collect::<indexmap::IndexSet<_>>();
        let routes: indexmap::IndexSet<_> =
            revived.spec.route.into_iter().chain(template.recipes(platform).map(|recipe| recipe.route)).collect();
        let mut attempts =
            pythons.into_iter().flat_map(|python| routes.iter().map(move |route| (python, Some(*route))));
        let found = loop {
            let Some((python, route)) = attempts.next() else { break None };
            (bare.conda, bare.route) = (vec![format!("python={python}")], route);
            match resolve::resolve(context, &bare, None, &Update::Nothing) {
                Ok(_) => break Some((python.clone(), route)),
                Err(error) if error.passes_route_over() || error.code == "no-route" => {}
                Err(error) => return Err(error),
            }
        };
        let Some((chosen, route)) = found else { continue };
        if index > 0 {
            revived.repairs.add(
                format!("template: {} ({})", template.name, template.summary()),
                format!("{} cannot be had from here, and the file allows this one too", revived.templates[0].name),
            );
        }
        if python.as_ref() != Some(&chosen) {
            revived.repairs.add(format!("python={chosen}"), "the framework's build can be had for this one");
            set_python(&mut revived.spec, &chosen);
        }
        (revived.spec.template, revived.spec.route) = (bare.template, route);
        return Ok(());
    }
    // Once more with no route named, for the error that tells of them all.
    let bare = Spec {
        base: revived.spec.base.clone(),
        template: revived.spec.template.clone(),
        platforms: vec![platform],
        conda: python.iter().map(|python| format!("python={python}")).collect(),
        ..Spec::default()
    };
    revived.templates.first().map_or(Ok(()), |_| resolve::resolve(context, &bare, None, &Update::Nothing).map(drop))
}
