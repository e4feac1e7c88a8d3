//! What to change when a package cannot be built from source.

use crate::{
    discover::{formats::setup_py, input_files},
    model::{
        code::Code,
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::{install::InstallError, solve::Trouble},
        finding::{CheckId, Finding},
        framework, package_names,
        pip_requirement::PipRequirement,
    },
    ops::{
        mend::{draft::Draft, moving, other_release},
        session::Session,
    },
    util::text_file,
};

pub struct FailedBuild {
    /// uv does not know a local project's name before its setup.py has run.
    package: Option<String>,
    version: Option<String>,
    lacks_nvcc: bool,
}

pub fn failed_build(error: &Error) -> Option<FailedBuild> {
    let failed =
        |package: &String, lacks_nvcc| Some(FailedBuild { package: Some(package.clone()), version: None, lacks_nvcc });
    match error.root() {
        Error::Install(InstallError::NeedsToolchain { package, .. }) => failed(package, true),
        Error::Install(
            InstallError::BuildFailed { package, .. } | InstallError::BuildNeedsEnvironment { package, .. },
        ) => failed(package, false),
        Error::Pypi(failure)
            if matches!(failure.trouble, Trouble::BuildFailed | Trouble::NeedsCompiler | Trouble::NeedsEnvironment) =>
        {
            Some(FailedBuild {
                package: failure.building.clone(),
                version: failure.building_version.clone(),
                lacks_nvcc: failure.trouble == Trouble::NeedsCompiler,
            })
        }
        _ => None,
    }
}

/// Says whether the draft has changed.
pub fn give_way(session: &Session, draft: &mut Draft, error: &Error) -> Result<bool> {
    if let Error::Install(InstallError::ToolchainMissing { cuda, hint }) = error.root() {
        let why = format!("no nvcc for CUDA {cuda} is available");
        return Ok(move_to_a_cuda_with_nvcc(session, draft, &why)? || compile_for_the_cpu(draft, &why, hint));
    }
    let Some(FailedBuild { package, version, lacks_nvcc }) = failed_build(error) else { return Ok(false) };
    let own = own_package(session, draft, package.as_deref(), version.is_some())?;
    let name = package.or(own.as_ref().map(ToString::to_string)).unwrap_or_default();
    if lacks_nvcc
        && own.is_none()
        && !draft.is_imported(&name)
        && draft.leave_out(&name, "it needs nvcc, and the entry points do without it")
    {
        return Ok(true);
    }
    if lacks_nvcc && draft.compiles.is_none() && !draft.manifest.toolchain {
        add_toolchain(draft, &format!("{name} has CUDA code to compile"));
        draft.compiles = Some(name);
        return Ok(true);
    }
    if draft.compiles.as_ref() == Some(&name)
        && compile_for_the_cpu(draft, "it fails with this nvcc", &error.hint().unwrap_or_default())
    {
        return Ok(true);
    }
    let why = format!("{name} does not build here");
    if let Some(own) = own {
        if has_extensions(draft, &own) && draft.may_leave_out() {
            let finding = Finding::warning(
                CheckId::Project,
                Code::RequirementLeftOut,
                format!("the compiled parts of {own} are left out"),
            );
            draft.losses.push(finding.evidence(error.root()).advice(error.hint().unwrap_or_default()));
        }
        return Ok(draft.put_on_path(&own, &why));
    }
    if name.is_empty() || framework::is_part(&name) {
        return Ok(false);
    }
    let is_direct = draft.in_pip(&name).is_some_and(PipRequirement::is_direct);
    let is_built_elsewhere = !is_direct
        && !lacks_nvcc
        && (from_conda(session, draft, &name, &why)?
            || other_release::with_a_wheel(session, draft, &name, &why)?
            || later_sources(draft, &name, version.as_deref(), &why)?);
    let requested = error.pypi_failure().map(|failure| &failure.requested[..]).unwrap_or_default();
    Ok(is_built_elsewhere || [name.clone()].iter().chain(requested).any(|name| draft.leave_out(name, &why)))
}

pub fn add_toolchain(draft: &mut Draft, why: &str) -> bool {
    if draft.manifest.toolchain {
        return false;
    }
    draft.manifest.toolchain = true;
    draft.repairs.add("toolchain: true", why);
    draft.origins.insert("toolchain".into(), why.into());
    true
}

/// conda-forge has nvcc from CUDA 12 on.
fn move_to_a_cuda_with_nvcc(session: &Session, draft: &mut Draft, why: &str) -> Result<bool> {
    let mut builds = std::mem::take(&mut draft.other_builds);
    builds.retain(|build| build.cuda.is_some_and(|cuda| cuda.major() >= 12));
    builds.sort_by_key(|build| build.released);
    let why = format!("the oldest that the repository allows and that has an nvcc; {why}");
    match moving::to_first_available(session, draft, &builds, None, &why) {
        Err(error) if error.is_unavailable() => Ok(false),
        moved => Ok(moved?.is_some()),
    }
}

/// The code then starts, but the environment is not what was wanted, so this is an error.
fn compile_for_the_cpu(draft: &mut Draft, why: &str, hint: &str) -> bool {
    let Some(package) = draft.compiles.clone().filter(|_| draft.may_leave_out() && draft.manifest.toolchain) else {
        return false;
    };
    draft.manifest.toolchain = false;
    draft.manifest.variables.insert("FORCE_CUDA".into(), "0".into());
    draft.repairs.add("toolchain: true -> FORCE_CUDA=0", why);
    draft.origins.insert("variables".into(), format!("extensions are built for the CPU alone: {why}"));
    let message = format!("{package} and any other extension cannot be compiled for the GPU: {why}");
    let finding = Finding::error(CheckId::Project, Code::NvccNeeded, message).advice(hint);
    draft.losses.push(finding.advice("then take FORCE_CUDA out of cuenv.yaml, and run `cuenv add --toolchain`"));
    true
}

pub fn has_extensions(draft: &Draft, own: &PipRequirement) -> bool {
    let script = own.local_path().map(|(path, _)| draft.manifest.base.join(path).join("setup.py"));
    script.and_then(|script| text_file::read(&script).ok()).is_some_and(|text| setup_py::has_extensions(&text))
}

/// The repository's package that this is, if any.
fn own_package(
    session: &Session,
    draft: &Draft,
    name: Option<&str>,
    is_from_an_index: bool,
) -> Result<Option<PipRequirement>> {
    let own = draft.own_packages();
    let Some(name) = name else { return Ok(own.into_iter().next().filter(|_| !is_from_an_index)) };
    for package in own {
        let names: Vec<_> =
            draft.declared_by(session, &package)?.into_iter().filter_map(|declared| declared.manifest.name).collect();
        let may_be_it = names.is_empty() && !is_from_an_index && draft.in_pip(name).is_none();
        if may_be_it || names.iter().any(|own| package_names::normalize(own) == name) {
            return Ok(Some(package));
        }
    }
    Ok(None)
}

/// A later release often declares what its build needs. This is tried once, and never against the repository's word.
fn later_sources(draft: &mut Draft, name: &str, failed: Option<&str>, why: &str) -> Result<bool> {
    let is_open = draft.in_pip(name).is_none_or(|asked| asked.range().is_empty());
    let Some(failed) = failed.filter(|_| is_open) else { return Ok(false) };
    Ok(draft.set_pip(PipRequirement::parse(&format!("{name}>{failed}"))?, why))
}

/// conda-forge has compiled much that PyPI has only the sources of.
fn from_conda(session: &Session, draft: &mut Draft, name: &str, why: &str) -> Result<bool> {
    if draft.in_conda(name).is_some() {
        return Ok(false);
    }
    let range = draft.in_pip(name).map(|asked| asked.range().replace(' ', ""));
    for conda_name in package_names::conda_names(name) {
        let Ok(asked) = CondaRequirement::parse(&format!("{conda_name}{}", range.as_deref().unwrap_or_default()))
        else {
            continue;
        };
        let mut trial = draft.clone();
        trial.set_conda(asked, &format!("{why}, and conda-forge has it built"));
        let solution = session.resolver()?.try_conda(&input_files::read(trial.manifest.clone())?);
        if solution.is_ok_and(|solution| solution.conda_provider(name).is_some()) {
            *draft = trial;
            return Ok(true);
        }
    }
    Ok(false)
}
