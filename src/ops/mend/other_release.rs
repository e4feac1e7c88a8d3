//! Finds another release of a package: one with a wheel for this Python, or one from another time.

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

use crate::{
    discover::{input_files, repairs},
    model::{error::Result, framework, pip_requirement::PipRequirement, version::Version},
    ops::{mend::draft::Draft, session::Session},
    resolve::{
        python_choice::OLDEST_MINOR,
        releases::{self, Release},
    },
};

/// How far from the installed release to look, in months. Names are removed more often than code is ahead of its day.
const MONTHS_AWAY: [i64; 4] = [-6, 6, -18, 18];

fn releases_of(session: &Session, draft: &Draft, name: &str) -> Result<Vec<Release>> {
    let mut all = releases::of_project(&session.context, &input_files::read(draft.manifest.clone())?.pip, name)?;
    all.retain(Release::is_regular);
    Ok(all)
}

/// The nearest to its pin, or to what `as-of` gives, that needs no building. Says whether there is one.
pub fn with_a_wheel(session: &Session, draft: &mut Draft, name: &str, why: &str) -> Result<bool> {
    let Some(python) = draft.manifest.python_pin() else { return Ok(false) };
    let platform = session.default_platform()?;
    let all = releases_of(session, draft, name)?;
    let listed = draft.in_pip(name);
    let was_out = |release: &&Release| draft.manifest.cutoff().is_none_or(|day| release.uploaded() <= Some(day));
    let is_allowed = |release: &&Release| listed.is_none_or(|asked| asked.allows(&Version::of(&release.version)));
    let aim = all
        .iter()
        .filter(is_allowed)
        .rfind(was_out)
        .or(all.iter().find(is_allowed))
        .map(|release| Version::of(&release.version));
    let Some(aim) = listed.and_then(PipRequirement::pin).map(Version::of).or(aim) else { return Ok(false) };
    let with_wheels = all.iter().filter(|release| release.has_wheel_for(&python.series(), platform));
    let nearest = aim.nearest_among(with_wheels.map(|release| Version::of(&release.version)).collect());
    let Some(version) = nearest.into_iter().next().filter(|version| *version != aim) else { return Ok(false) };
    let why =
        repairs::with_caution(&format!("{why}, and this is the nearest with a wheel"), Some((aim, version.clone())));
    Ok(draft.set_pip(draft.exactly(name, &version)?, &why))
}

/// Moves each pin that has wheels for other Pythons only. Its sources would take long to fail.
pub fn follow_python(session: &Session, draft: &mut Draft) -> Result<()> {
    let Some(python) = draft.manifest.python_pin().map(|pin| pin.series()) else { return Ok(()) };
    let platform = session.default_platform()?;
    let applying = draft
        .requirements()
        .filter(|asked| asked.surely_applies_on(platform, &python) && !framework::is_part(asked.identity()));
    let pins: Vec<_> =
        applying.filter_map(|asked| Some((asked.name()?.to_string(), Version::of(asked.pin()?)))).collect();
    let pinned = releases::pinned(&session.context, &input_files::read(draft.manifest.clone())?.pip, &pins)?;
    for ((name, version), release) in pins.iter().zip(pinned) {
        let has_wheel = |minor: u32| {
            release.as_ref().is_some_and(|release| release.has_wheel_for(&Version::from_numbers(&[3, minor]), platform))
        };
        if !has_wheel(python.minor()) && (OLDEST_MINOR - 1..python.minor() + 6).any(has_wheel) {
            with_a_wheel(session, draft, name, &format!("{name} {version} has no wheel for Python {python}"))?;
        }
    }
    Ok(())
}

/// No older than it was on that day.
pub fn at_least_as_of(session: &Session, draft: &Draft, name: &str, day: Date) -> Result<Option<PipRequirement>> {
    let platform = session.default_platform()?;
    let has_wheel = |release: &Release| {
        draft.manifest.python_pin().is_none_or(|python| release.has_wheel_for(&python.series(), platform))
    };
    let was_out = |release: &Release| release.uploaded().is_some_and(|time| time.to_zoned(TimeZone::UTC).date() <= day);
    let current =
        releases_of(session, draft, name)?.into_iter().rfind(|release| was_out(release) && has_wheel(release));
    Ok(current.map(|release| PipRequirement::parse(&format!("{name}>={}", release.version))).transpose()?)
}

/// The releases that were current some months before and after this one, the likeliest first.
pub fn around(
    session: &Session,
    draft: &Draft,
    name: &str,
    installed: &Version,
    python: &Version,
) -> Result<Vec<PipRequirement>> {
    let platform = session.default_platform()?;
    let mut all = releases_of(session, draft, name)?;
    all.retain(|release| release.has_wheel_for(python, platform) || !release.has_wheels());
    let version = |release: &Release| Version::of(&release.version);
    let day = all
        .iter()
        .find(|release| version(release) == *installed)
        .and_then(Release::uploaded)
        .unwrap_or_else(Timestamp::now);
    let mut others: Vec<Version> = Vec::new();
    for months in MONTHS_AWAY {
        let then = day + SignedDuration::from_hours(months * 30 * 24);
        let on_that_side = all.iter().filter(|release| (version(release) < *installed) == (months < 0));
        let untried: Vec<_> = on_that_side
            .filter(|release| version(release) != *installed && !others.contains(&version(release)))
            .collect();
        let current = untried.iter().rfind(|release| release.uploaded() <= Some(then));
        others.extend(current.or(untried.first()).map(|release| version(release)));
    }
    others.iter().map(|other| draft.exactly(name, other)).collect()
}
