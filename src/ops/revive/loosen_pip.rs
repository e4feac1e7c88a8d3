//! Loosens a pip pin only when it cannot be met, one step at a time: to its minor version, its major, then none.

use indexmap::IndexMap;

use crate::{
    discover::{foreign_file::Revived, input_files},
    model::{
        error::{Error, Result},
        errors::{conflict::Conflict, solve::Trouble},
        framework,
        manifest::Manifest,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        version::Version,
    },
    resolve::{resolution::Update, resolver::Resolver},
};

/// Stops a file whose every line is wrong from taking hours.
const MOST_STEPS: usize = 120;

/// Whether local trees and repositories take part in the trial solves, which runs their build scripts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LocalCode {
    MayRun,
    NeverRuns,
}

/// pip's lines in their places; `None` for one that is dropped.
type Lines = Vec<Option<PipLine>>;

pub fn loosen(resolver: &Resolver, revived: &mut Revived, local_code: LocalCode) -> Result<()> {
    let written: Lines = revived.manifest.pip.iter().cloned().map(Some).collect();
    let solve = |lines: &Lines| {
        let is_tried = |line: &&PipLine| {
            local_code == LocalCode::MayRun || !line.requirement().is_some_and(PipRequirement::is_direct)
        };
        let pip = lines.iter().flatten().filter(is_tried).cloned().collect();
        let manifest = Manifest { pip, platforms: vec![resolver.default_platform], ..revived.manifest.clone() };
        resolver.resolve(&input_files::read(manifest)?, None, &Update::Nothing)
    };

    let mut lines = written.clone();
    let mut reasons = IndexMap::new();
    let mut steps = 0;
    while let Err(error) = solve(&lines) {
        steps += 1;
        if steps > MOST_STEPS {
            return Err(error);
        }
        let Some((index, looser)) = next_step(&error, &lines, revived) else { return Err(error) };
        reasons.entry(index).or_insert_with(|| reason(&error));
        lines[index] = looser.map(PipLine::Requirement);
    }
    // A pin that gave way early may fit after all, now that the real culprit has.
    if reasons.len() > 1 {
        for index in reasons.keys().copied() {
            let loosened = std::mem::replace(&mut lines[index], written[index].clone());
            if solve(&lines).is_err() {
                lines[index] = loosened;
            }
        }
    }

    for (index, reason) in reasons.into_iter().filter(|(index, _)| lines[*index] != written[*index]) {
        revived.repairs.replace(&revived.manifest.pip[index], lines[index].as_ref(), reason);
    }
    revived.manifest.pip = lines.into_iter().flatten().collect();
    Ok(())
}

/// The line to change for this error, and what it becomes.
fn next_step(error: &Error, lines: &Lines, revived: &Revived) -> Option<(usize, Option<PipRequirement>)> {
    let asking_for = |name: &str| -> Vec<(usize, &PipRequirement)> {
        let requirements =
            lines.iter().enumerate().filter_map(|(index, line)| Some((index, line.as_ref()?.requirement()?)));
        requirements.filter(|(_, requirement)| requirement.is_named(name)).collect()
    };
    // An export lists whatever was installed, from anywhere. In any other file, such a name is a mistake to report.
    if let Some(Conflict::Pypi { report, .. }) = error.conflict()
        && let Some(unknown) = &report.unknown_package
        && let Some((index, _)) = asking_for(unknown).first()
    {
        return revived.is_export.then_some((*index, None));
    }
    let framework = framework::packages_of(revived.intent.framework.unwrap_or_default());
    let blamed = culprits(error).into_iter().filter(|name| !framework.contains(&name.as_str()));
    blamed.flat_map(|name| asking_for(&name)).find_map(|(index, requirement)| Some((index, Some(looser(requirement)?))))
}

/// The packages that an error blames, the likeliest first.
fn culprits(error: &Error) -> Vec<String> {
    match (error.root(), error.conflict()) {
        (_, Some(Conflict::Pypi { report, .. })) => report.culprits.clone(),
        // A pip pin that stands in for a conda package can be what conda trips over.
        (_, Some(Conflict::Conda { culprits, .. })) => culprits.clone(),
        (Error::Pypi(failure), _) => {
            let has_failed_to_build = matches!(failure.trouble, Trouble::BuildFailed | Trouble::NeedsCompiler);
            let requested = if has_failed_to_build { &failure.requested[..] } else { &[] };
            failure.building.iter().chain(requested).cloned().collect()
        }
        _ => Vec::new(),
    }
}

fn reason(error: &Error) -> String {
    match error.conflict() {
        Some(Conflict::Pypi { report, .. }) => report.summary.clone(),
        Some(_) => "it conflicts with a conda package".into(),
        None => "that version has no wheel for this Python, and does not build".into(),
    }
}

/// The next looser form of a requirement, if it has one.
fn looser(requirement: &PipRequirement) -> Option<PipRequirement> {
    let versions = requirement.versions().filter(|versions| !versions.is_empty())?.to_string();
    let any_of = |version: &Version| format!("=={version}.*");
    let next = match (requirement.pin(), versions.strip_prefix("==").and_then(|rest| rest.strip_suffix(".*"))) {
        (Some(pin), _) if pin.is_local() => Some(format!("=={}", pin.clone().without_local())),
        (Some(pin), _) => Version::of(format!("{pin}.0")).wider().first().map(any_of),
        (None, Some(series)) => Version::of(series).wider().last().map(any_of),
        (None, None) => None,
    };
    // The name, the extras and the marker stay as their author spelt them.
    let text = requirement.as_str();
    let (head, marker) = text.split_at(text.find(';').unwrap_or(text.len()));
    let name = head[..head.find(['=', '<', '>', '!', '~', '('])?].trim();
    requirement.rewritten(&format!("{name}{}{marker}", next.unwrap_or_default())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_widens_one_step_at_a_time() {
        let steps = std::iter::successors(PipRequirement::parse("a[x]==1.2.3+cu113; os_name=='posix'").ok(), looser);
        let steps: Vec<_> = steps.map(|step| step.as_str().replace("; os_name=='posix'", ";")).collect();
        assert_eq!(steps, ["a[x]==1.2.3+cu113;", "a[x]==1.2.3;", "a[x]==1.2.*;", "a[x]==1.*;", "a[x];"]);
    }
}
