//! The last step of every solve: the solution meets each requirement that the user wrote, or the solve fails.

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::Result,
        errors::conflict::Conflict,
        framework,
        lock::Locked,
        package_names,
        pip_input::PipInput,
        pip_requirement::PipRequirement,
        source_line::{self, SourceLine},
        version::Version,
    },
    resolve::{attempt::Attempt, extensions::Extensions},
    util::redact,
};

/// `pip` is what was asked of PyPI.
pub fn check(attempt: &Attempt, pip: &PipInput, locked: &Locked) -> Result<()> {
    for name in framework::COMPANIONS {
        if locked.notes.contains(&attempt.left_out_note(name)) && is_needed(attempt, name, locked) {
            return Err(Conflict::NoCompanion { name: name.into(), route: attempt.recipe.route }.into());
        }
    }
    let not_met = |asked: &str, line: &Option<SourceLine>, found: Option<Version>| Conflict::NotMet {
        requirement: format!("`{}`{}", redact::urls_in(asked), source_line::cite(line)),
        found: found.map_or("no such package".into(), |version| format!("version {version}")),
    };
    if let Some(asked) = attempt.manifest().conda.iter().find(|asked| !meets_conda(locked, asked)) {
        return Err(not_met(asked.as_str(), &asked.line, version_for_conda(locked, asked.name())).into());
    }
    let python = locked.python_version().unwrap_or_default();
    let mut applying = pip.requirements.iter().filter(|asked| asked.surely_applies_on(attempt.platform, &python));
    if let Some(asked) = applying.find(|asked| !meets_pip(attempt, locked, asked)) {
        return Err(not_met(asked.as_str(), &asked.line, locked.distribution_version(asked.identity())).into());
    }
    if let Some(asked) = attempt.asked().of_pip().find(|asked| has_lost_its_cuda(attempt, locked, asked)) {
        return Err(not_met(asked.as_str(), &asked.line, locked.distribution_version(asked.identity())).into());
    }
    check_cuda(attempt, locked)
}

/// A `+cu118` is not passed on, since that build may be elsewhere under a plain version. It is for PyTorch's own torch.
fn has_lost_its_cuda(attempt: &Attempt, locked: &Locked, asked: &PipRequirement) -> bool {
    asked.pin().is_some_and(|pin| CudaVersion::in_tag(&pin.to_string()).is_some())
        && locked.pypi_package(asked.identity()).is_some_and(|package| package.is_as_on_pypi(&attempt.inputs.pip))
        && Extensions::of(attempt, locked).is_none()
}

/// `cuda:` steers conda and torch. Where neither has a CUDA, other wheels must not have brought a different one.
fn check_cuda(attempt: &Attempt, locked: &Locked) -> Result<()> {
    let is_steered = !attempt.recipe.wheels.is_empty()
        || attempt.recipe.pip.iter().any(|added| added.identity().starts_with("nvidia-cuda-runtime"))
        || framework::CUDA_RUNTIMES.iter().any(|name| locked.conda_package(name).is_some());
    match attempt.manifest().cuda.as_ref().zip(locked.cuda_of_wheels()) {
        Some((stated, found)) if !is_steered && stated.value.major() != found.major() => {
            let stated = format!("`cuda: {}`{}", stated.value, source_line::cite(&stated.line));
            Err(Conflict::WheelsOfOtherCuda { stated, found }.into())
        }
        _ => Ok(()),
    }
}

/// Of a companion that was left out: whatever build came in its place does not match torch, unless it is the user's own.
fn is_needed(attempt: &Attempt, name: &str, locked: &Locked) -> bool {
    let is_users_own = attempt.asked().in_pip(&[name]).is_some_and(PipRequirement::is_direct);
    let mut needs = locked.conda.iter().flat_map(|record| &record.package_record.depends);
    !is_users_own
        && (locked.distribution_version(name).is_some()
            || needs.any(|needed| package_names::leading_name(needed) == name))
}

fn version_for_conda(locked: &Locked, name: &str) -> Option<Version> {
    let from_pip = || package_names::pypi_names(name).iter().find_map(|name| locked.distribution_version(name));
    locked.conda_version(name).or_else(from_pip)
}

fn meets_conda(locked: &Locked, asked: &CondaRequirement) -> bool {
    if let Some(record) = locked.conda_package(asked.name()) {
        return asked.matches(&record.package_record);
    }
    // A wheel stands in for it. That has no conda build, and a `.post` release counts as its version.
    let Some(version) = version_for_conda(locked, asked.name()) else { return false };
    asked.allows(version.public()) || asked.allows(version.release().as_str())
}

fn meets_pip(attempt: &Attempt, locked: &Locked, asked: &PipRequirement) -> bool {
    if asked.is_direct() {
        // A bare address of a source archive does not say what it holds, and its `#egg=` may be wrong.
        let is_nameless =
            (asked.likely_name().is_none() || asked.as_str().contains("egg=")) && asked.local_path().is_none();
        return is_nameless || locked.pypi.iter().any(|package| package.answers(asked, attempt.inputs.base()));
    }
    let name = asked.identity();
    let by_other_name = || {
        framework::OTHER_TENSORFLOWS
            .iter()
            .filter(|_| name == framework::TENSORFLOW)
            .find_map(|other| locked.distribution_version(other))
    };
    let Some(version) = locked.distribution_version(name).or_else(by_other_name) else {
        // A local tree's version is not locked.
        return locked.pypi_package(name).is_some();
    };
    asked.allows(&version) || attempt.recipe.wheels.iter().any(|pin| pin.name == name && asked.allows(&pin.version))
}
