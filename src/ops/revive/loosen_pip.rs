//! Changes a pip pin only when it cannot be met: to the same version from conda, else to the nearest that can be.

use indexmap::IndexMap;

use crate::{
    discover::{foreign_file::Revived, input_files, repairs},
    model::{
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::{conflict::Conflict, solve::Trouble},
        framework,
        inputs::Inputs,
        lock::Locked,
        manifest::Manifest,
        package_names,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        version::Version,
    },
    resolve::{
        releases::{self, Release},
        resolution::Update,
        resolver::Resolver,
    },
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
    let mut trials = Trials { resolver, manifest: revived.manifest.clone(), local_code };
    let mut lines = written.clone();
    let mut reasons = IndexMap::new();
    let mut steps = 0;
    let mut solution = loop {
        let error = match trials.solve(&lines) {
            Ok(solution) => break solution,
            Err(error) => error,
        };
        steps += 1;
        let Some((index, looser)) = next_step(&error, &lines, revived.is_export).filter(|_| steps <= MOST_STEPS) else {
            return Err(error);
        };
        if !reasons.contains_key(&index)
            && lacks_a_wheel(&error)
            && let Some(in_conda) = trials.move_to_conda(&mut lines, index)?
        {
            revived.repairs.add(format!("{} -> conda's {in_conda}", revived.manifest.pip[index]), reason(&error));
            revived.manifest.conda.push(in_conda);
            continue;
        }
        reasons.entry(index).or_insert_with(|| reason(&error));
        lines[index] = looser.map(PipLine::Requirement);
    };
    // A pin that gave way early may fit after all, now that the real culprit has.
    if reasons.len() > 1 {
        for index in reasons.keys().copied() {
            let loosened = std::mem::replace(&mut lines[index], written[index].clone());
            match trials.solve(&lines) {
                Ok(solved) => solution = solved,
                Err(_) => lines[index] = loosened,
            }
        }
    }

    reasons.retain(|index, _| lines[*index] != written[*index]);
    for (index, reason) in reasons {
        let original = &revived.manifest.pip[index];
        let aim = original.requirement().and_then(|asked| Some(Version::of(asked.versions()?.first()?.version())));
        if let Some(aim) = &aim {
            trials.narrow(&mut lines, index, aim, &mut solution)?;
        }
        let taken = solution.distribution_version(&original.identity());
        revived.repairs.replace(original, lines[index].as_ref(), repairs::with_caution(&reason, aim.zip(taken)));
    }
    revived.manifest.pip = lines.into_iter().flatten().collect();
    Ok(())
}

struct Trials<'a> {
    resolver: &'a Resolver<'a>,
    manifest: Manifest,
    local_code: LocalCode,
}

impl Trials<'_> {
    fn inputs(&self, lines: &Lines) -> Result<Inputs> {
        let is_tried = |line: &&PipLine| {
            self.local_code == LocalCode::MayRun || !line.requirement().is_some_and(PipRequirement::is_direct)
        };
        let pip = lines.iter().flatten().filter(is_tried).cloned().collect();
        input_files::read(Manifest { pip, platforms: vec![self.resolver.default_platform], ..self.manifest.clone() })
    }

    fn solve(&self, lines: &Lines) -> Result<Locked> {
        let resolution = self.resolver.resolve(&self.inputs(lines)?, None, &Update::Nothing)?;
        Ok(resolution.lock.platform(self.resolver.default_platform)?.clone())
    }

    /// If the channels have the pinned version, and it goes with the other conda packages.
    fn move_to_conda(&mut self, lines: &mut Lines, index: usize) -> Result<Option<CondaRequirement>> {
        let Some(asked) = lines[index].as_ref().and_then(PipLine::requirement).cloned() else { return Ok(None) };
        let Some(pin) = asked.pin().filter(|_| !asked.has_marker()) else { return Ok(None) };
        for name in package_names::conda_names(asked.identity()) {
            let Ok(in_conda) = CondaRequirement::parse(&format!("{name}=={pin}")) else { continue };
            let mut inputs = self.inputs(lines)?;
            inputs.manifest.conda.push(in_conda.clone());
            inputs.pip.requirements.retain(|other| *other != asked);
            if self
                .resolver
                .try_conda(&inputs)
                .is_ok_and(|solution| solution.conda_provider(asked.identity()).is_some())
            {
                self.manifest.conda.push(in_conda.clone());
                lines[index] = (!asked.extras().is_empty())
                    .then(|| asked.with_versions(""))
                    .transpose()?
                    .map(PipLine::Requirement);
                return Ok(Some(in_conda));
            }
        }
        Ok(None)
    }

    /// Pins a loosened line to the release nearest to `aim` that has a solution. The solver took the newest.
    fn narrow(&self, lines: &mut Lines, index: usize, aim: &Version, solution: &mut Locked) -> Result<()> {
        let Some(loose) = lines[index].as_ref().and_then(PipLine::requirement).cloned() else { return Ok(()) };
        let Some(newest) = solution.distribution_version(loose.identity()).filter(|_| loose.pin().is_none()) else {
            return Ok(());
        };
        let python = solution.python_version().unwrap_or_default();
        let is_between = |release: &Release| {
            (aim.clone()..newest.clone()).contains(&Version::of(&release.version))
                && release.is_regular()
                && (release.has_wheel_for(&python, self.resolver.default_platform) || !release.has_wheels())
        };
        let mut between = releases::of_project(self.resolver.context, &self.inputs(lines)?.pip, loose.identity())?;
        between.retain(is_between);

        let mut best = loose.with_versions(&format!("=={}", newest.public()))?;
        // By halves: what rules out one release mostly rules out all before it.
        let mut open = &between[..];
        while !open.is_empty() {
            let middle = (open.len() - 1) / 2;
            let candidate = loose.with_versions(&format!("=={}", open[middle].version))?;
            lines[index] = Some(PipLine::Requirement(candidate.clone()));
            open = match self.solve(lines) {
                Ok(solved) => {
                    *solution = solved;
                    best = candidate;
                    &open[..middle]
                }
                Err(_) => &open[middle + 1..],
            };
        }
        // A version that only conda has cannot be asked of pip.
        let is_pinnable = solution.pypi_package(loose.identity()).is_some();
        lines[index] = Some(PipLine::Requirement(if is_pinnable { best } else { loose }));
        Ok(())
    }
}

fn lacks_a_wheel(error: &Error) -> bool {
    match error.conflict() {
        Some(Conflict::Pypi { report, .. }) => report.is_about_python || report.lacks_a_release,
        Some(_) => false,
        None => true,
    }
}

/// The line to change for this error, and what it becomes.
fn next_step(error: &Error, lines: &Lines, is_export: bool) -> Option<(usize, Option<PipRequirement>)> {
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
        return is_export.then_some((*index, None));
    }
    let blamed = culprits(error).into_iter().filter(|name| !framework::is_part(name));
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
    requirement.with_versions(&next.unwrap_or_default()).ok()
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
