//! `outdated`, and what holds back a package that `update` was to move.

use std::collections::HashMap;

use rattler_conda_types::PackageRecord;
use serde::Serialize;

use crate::{
    model::{
        code::Code,
        conda_requirement::CondaRequirement,
        dependency_graph::{Graph, Place},
        error::Result,
        framework, package_names,
        pypi_package::{Location, PypiPackage},
        version::Version,
    },
    ops::{change::steps::Preview, questions::solution::Solution, session::Session},
    regex,
    resolve::{
        conda_index::{CondaIndex, Reach},
        releases,
        releases::Release,
    },
    util::text,
};

/// A package that has a newer release.
#[derive(Debug, Serialize)]
pub struct Behind {
    pub name: String,
    pub version: String,
    pub newest: String,
    pub source: String,
    /// The manifest, a group or the template asks for it by name.
    pub listed: bool,
    /// What is known to rule the newest out.
    pub held_by: Vec<String>,
}

/// A package's newest release, and whether that has a build for the locked Python.
struct Newest {
    version: String,
    suits_python: bool,
}

/// Those that are listed come first. With no `names`, all packages are looked at.
pub fn outdated(session: &Session, solution: &Solution, names: &[String]) -> Result<Vec<Behind>> {
    let graph = Graph::of(&solution.locked);
    let places: Vec<_> = if names.is_empty() {
        (0..graph.packages.len()).collect()
    } else {
        names.iter().flat_map(|name| graph.find(name)).collect()
    };
    let (from_pypi, from_conda): (Vec<_>, Vec<_>) =
        text::unique(places).into_iter().partition(|place| graph.is_from_pypi(*place));
    let mut newer = newer_in_conda(session, solution, &from_conda)?;
    newer.extend(newer_on_pypi(session, solution, &from_pypi)?);

    let roots = solution.roots(&graph);
    let bounds = solution.bounds(&graph);
    let mut behind = Vec::new();
    for (place, newest) in newer {
        let package = &graph.packages[place];
        let version = Version::of(&newest.version);
        let asked = roots
            .iter()
            .chain(&bounds)
            .filter(|root| root.need.target == place)
            .map(|root| (root.origin.clone(), &root.need));
        let needed = graph
            .dependents(place)
            .into_iter()
            .map(|(other, need)| (format!("{} {}", graph.packages[other].name, graph.packages[other].version), need));
        let ruling_out = asked.chain(needed).filter(|(_, need)| !need.allows(&version));
        let mut held_by =
            text::unique(ruling_out.map(|(origin, need)| format!("{} needs {}", origin.trim_end(), need.text)));
        if held_by.is_empty() {
            held_by = other_causes(solution, &package.name, &newest);
        }
        behind.push(Behind {
            name: package.name.clone(),
            version: package.version.clone(),
            newest: newest.version,
            source: package.source.clone(),
            listed: roots.iter().any(|root| root.need.target == place),
            held_by,
        });
    }
    behind.sort_by(|a, b| (!a.listed, &a.name).cmp(&(!b.listed, &b.name)));
    Ok(behind)
}

/// Of the packages that `update` named. The update itself is done, so a failure here is only warned of.
pub fn after_update(
    session: &Session,
    environment: Option<&str>,
    names: &[String],
    preview: Option<&Preview>,
) -> Vec<Behind> {
    if names.is_empty() || session.context.is_offline {
        return Vec::new();
    }
    let solution = match preview {
        Some(Preview { view, .. }) => Solution::new(session, view.inputs.manifest.clone(), &view.lock),
        None => Solution::of(session, environment),
    };
    solution.and_then(|solution| outdated(session, &solution, names)).unwrap_or_else(|error| {
        session.reporter().warn(&format!("newer releases were not looked for: {error}"));
        Vec::new()
    })
}

/// Those that are no requirement.
fn other_causes(solution: &Solution, name: &str, newest: &Newest) -> Vec<String> {
    let locked = &solution.locked;
    let is_about_it = |message: &str| {
        package_names::normalize(&package_names::leading_name(message)) == package_names::normalize(name)
    };
    let notes = locked.notes.iter().filter(|note| note.code == Code::BreakageAvoided && is_about_it(&note.message));
    let mut causes: Vec<_> = notes.map(|note| note.message.clone()).collect();
    if let Some(python) = locked.python_version().filter(|_| !newest.suits_python) {
        causes.push(format!("it has no build for Python {} on {}", python.series(), solution.platform));
    }
    causes.extend(solution.inputs.manifest.as_of.map(|day| format!("`as-of: {day}`")));
    if causes.is_empty()
        && locked.route.is_some()
        && (name == "python" || framework::is_part(name) || framework::COMPANIONS.contains(&name))
    {
        causes.push("the template chooses it".into());
    }
    causes
}

fn newer_in_conda(session: &Session, solution: &Solution, places: &[Place]) -> Result<HashMap<Place, Newest>> {
    if places.is_empty() {
        return Ok(HashMap::new());
    }
    let Solution { locked, platform, .. } = solution;
    let sources = session.context.sources_for(&solution.inputs)?;
    let names: Vec<_> = places.iter().map(|place| locked.conda[*place].package_record.name.as_normalized()).collect();
    let index =
        CondaIndex { context: &session.context, sources: &sources, channels: &locked.channels, platform: *platform };
    let available = index.records(&names, Reach::Named)?;
    let python = locked.python_version().unwrap_or_default();
    let allows_python = |needed: &String| {
        !matches!(package_names::leading_name(needed).as_str(), "python" | "python_abi")
            || CondaRequirement::parse(needed).map_or(true, |asked| asked.allows(python.as_str()))
    };
    let newer = |place: &Place| {
        let own = &locked.conda[*place].package_record;
        let is_newer = |other: &&PackageRecord| {
            other.name == own.name && other.version > own.version && !is_prerelease(other.version.as_str().as_ref())
        };
        let records: Vec<_> = available.iter().map(|record| &record.package_record).filter(is_newer).collect();
        let version = &records.iter().max_by_key(|record| &record.version)?.version;
        let suits_python =
            records.iter().any(|record| record.version == *version && record.depends.iter().all(allows_python));
        Some((*place, Newest { version: version.to_string(), suits_python }))
    };
    Ok(places.iter().filter_map(newer).collect())
}

fn is_prerelease(version: &str) -> bool {
    regex!(r"[0-9.](a|b|rc|dev|alpha|beta)[0-9]").is_match(version)
}

/// A package that is given by a path, a URL or a repository has no releases to compare with.
fn newer_on_pypi(session: &Session, solution: &Solution, places: &[Place]) -> Result<HashMap<Place, Newest>> {
    let Solution { locked, platform, inputs, .. } = solution;
    let is_from_an_index = |package: &PypiPackage| {
        matches!(package.location, Location::Archive(_))
            && !inputs.pip.requirements.iter().any(|asked| asked.is_direct() && package.answers(asked, inputs.base()))
    };
    let packages = places.iter().map(|place| (*place, &locked.pypi[place - locked.conda.len()]));
    let packages: Vec<_> = packages.filter(|(_, package)| is_from_an_index(package)).collect();
    let names: Vec<_> = packages.iter().map(|(_, package)| package.name.as_str()).collect();
    let answers = releases::on_indexes(&session.context, &inputs.pip, &names)?;
    let unanswered: Vec<_> =
        names.iter().zip(&answers).filter(|(_, answer)| answer.is_none()).map(|(name, _)| name).collect();
    if !unanswered.is_empty() {
        session.reporter().warn(&format!("not checked, since the index gave no answer: {}", text::some_of(unanswered)));
    }
    let python = locked.python_version().unwrap_or_default();
    let newer = |((place, package), releases): ((Place, &PypiPackage), Option<Vec<Release>>)| {
        let own = package.version.as_ref()?.parse::<pep440_rs::Version>().ok()?.without_local();
        let newest = releases?.into_iter().rfind(Release::is_regular).filter(|release| release.version > own)?;
        let suits_python = !newest.has_wheels() || newest.has_wheel_for(&python, *platform);
        Some((place, Newest { version: newest.version.to_string(), suits_python }))
    };
    Ok(packages.into_iter().zip(answers).filter_map(newer).collect())
}
