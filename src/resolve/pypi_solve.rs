//! Has uv resolve a `PypiProblem`.

use std::{path::Path, process::Command};

use rattler_conda_types::Subdir;
use url::Url;

use crate::{
    discover::installed,
    model::{
        error::{Error, Result},
        errors::{conflict::Conflict, usage::UsageError},
        pip_line::PipOption,
        pip_requirement::PipRequirement,
        pypi_package::PypiPackage,
        target::Target,
    },
    resolve::{
        local_index, pylock, pypi_entry,
        pypi_problem::{PypiProblem, Unisolated},
        uv,
        uv_output::{UvOutput, Verdict},
        wheel_choice::PickedWheel,
    },
    sources::cache::artifact::Artifact,
    util::{paths, redact, text},
};

/// Wheels first, then what has to be built, in the order that it was asked for.
pub fn solve(problem: &PypiProblem) -> Result<Vec<PypiPackage>> {
    let scratch = problem.toolbox.context.folders.scratch()?;
    let folder = scratch.path();
    let index = folder.join("index");
    write_inputs(problem, folder)?;
    write_index(problem, &index)?;
    if let Err(output) = uv::run(command(problem, &index)?.current_dir(folder), "uv")? {
        return Err(failure(problem, &output));
    }

    let is_stub = |package: &PypiPackage| {
        package.is_local() && paths::normalize(&problem.base.join(package.location.as_str())).starts_with(&index)
    };
    let mut packages = Vec::new();
    for resolved in pylock::read(&folder.join("pylock.toml"), problem.base, &problem.target, &problem.input)? {
        let package = problem.picked(&resolved.name).map_or(resolved, PickedWheel::package);
        if !is_stub(&package) {
            packages.push(pypi_entry::complete(problem, package)?);
        }
    }
    packages.sort_by_cached_key(|package| (!package.is_wheel()).then(|| problem.position_of(package)));
    tracing::info!("uv chose {}", text::count(packages.len(), "package"));
    Ok(packages)
}

fn write_inputs(problem: &PypiProblem, folder: &Path) -> Result<()> {
    let requirements = requirement_lines(problem)?.join("\n");
    let shown = redact::urls_in(&requirements).replace('\n', ", ");
    tracing::info!("solving with uv for Python {}: {shown}", problem.target.python);
    let mut constraints: Vec<_> =
        problem.input.constraints.iter().chain(&problem.bounds).map(|bound| bound.as_str().to_string()).collect();
    let mut build_constraints = vec![uv::NO_TORCH.to_string()];
    for provided in &problem.provided {
        build_constraints.push(format!("{}!={}", provided.name, provided.stub_version()));
        if !provided.may_change {
            constraints.push(format!("{}=={}", provided.name, provided.stub_version()));
        }
    }
    fs_err::write(folder.join("constraints.txt"), constraints.join("\n"))?;
    fs_err::write(folder.join("build.txt"), build_constraints.join("\n"))?;
    fs_err::write(folder.join("pylock.toml"), pylock::preferences(problem.preferred, &requirements))?;
    Ok(fs_err::write(folder.join("requirements.txt"), requirements)?)
}

fn requirement_lines(problem: &PypiProblem) -> Result<Vec<String>> {
    let variables = &problem.toolbox.context.variables;
    let file_url = |path: &str| {
        Url::from_file_path(paths::normalize(&problem.base.join(path))).map(String::from).unwrap_or_default()
    };
    let mut lines: Vec<_> = problem.wheels.iter().map(|wheel| format!("{}=={}", wheel.name, wheel.version)).collect();
    // Never as editable: the metadata is the same, and old setuptools cannot give it that way.
    for requirement in &problem.input.requirements {
        lines.push(match requirement.local_path() {
            Some((path, _)) if !problem.base.join(path).exists() => {
                return Err(UsageError::PathMissing {
                    requirement: requirement.to_string(),
                    line: requirement.line.clone(),
                }
                .into());
            }
            Some((path, extras)) => format!("{}{extras}", file_url(path)),
            None => variables.expand(requirement.as_str()),
        });
    }
    for place in &problem.input.find_links {
        let address = if place.contains("://") { variables.expand(place) } else { file_url(place) };
        lines.push(format!("--find-links {address}"));
    }
    Ok(lines)
}

fn write_index(problem: &PypiProblem, index: &Path) -> Result<()> {
    fs_err::create_dir_all(index)?;
    for provided in &problem.provided {
        local_index::add_stub(index, &provided.name, &provided.stub_version(), None)?;
    }
    for wheel in &problem.wheels {
        match cached_metadata(problem, wheel)? {
            Some(metadata) => local_index::add_stub(index, &wheel.name, &wheel.version, Some(&metadata))?,
            None => local_index::add_file(index, &wheel.name, &wheel.file)?,
        }
    }
    Ok(())
}

/// A wheel that is in the cache tells its requirements without the network.
fn cached_metadata(problem: &PypiProblem, wheel: &PickedWheel) -> Result<Option<String>> {
    // An index that gives no hash leaves nothing to find it by.
    let Ok(Some(artifact)) = Artifact::pypi(&wheel.package(), problem.base) else { return Ok(None) };
    for found in installed::distributions_in(&artifact.entry(&problem.toolbox.context.folders))? {
        if let Some(metadata) = found.read("METADATA")? {
            return Ok(Some(metadata));
        }
    }
    Ok(None)
}

fn command(problem: &PypiProblem, index: &Path) -> Result<Command> {
    let mut command = uv::command(
        problem.toolbox,
        problem.sources,
        &problem.variables,
        &problem.input,
        Some(&local_index::url(index)?),
    )?;
    command.args(["pip", "compile", "requirements.txt", "-c", "constraints.txt", "-b", "build.txt"]);
    command.args(["-o", "pylock.toml", "--no-header", "--python"]).arg(&problem.python);
    command.args(["--python-version", problem.target.python.release().as_str()]);
    command.args(["--python-platform", &uv_platform(&problem.target.machine)]);
    for option in &problem.input.options {
        match option {
            // It would hide the local index too.
            PipOption::NoIndex => continue,
            PipOption::Pre => command.arg("--prerelease=allow"),
            other => command.args(other.words()),
        };
    }
    if let Some(moment) = problem.as_of {
        command.arg(format!("--exclude-newer={moment}"));
        let pinned = problem.input.requirements.iter().filter(|requirement| requirement.pin().is_some());
        command
            .args(pinned.filter_map(PipRequirement::name).map(|name| format!("--exclude-newer-package={name}=false")));
    }
    for script in &problem.unisolated {
        match script {
            Unisolated::Package(name) => command.arg(format!("--no-build-isolation-package={name}")),
            Unisolated::All => command.arg("--no-build-isolation"),
        };
    }
    Ok(command)
}

/// uv has names for only some versions of glibc.
fn uv_platform(target: &Target) -> String {
    let glibc = match target.glibc.minor() {
        ..28 => 17,
        28..31 => 28,
        minor => minor.min(40),
    };
    match target.platform {
        Subdir::Win64 => "x86_64-pc-windows-msvc".into(),
        Subdir::LinuxAarch64 => format!("aarch64-manylinux_2_{glibc}"),
        _ => format!("x86_64-manylinux_2_{glibc}"),
    }
}

fn failure(problem: &PypiProblem, output: &UvOutput) -> Error {
    let requested: Vec<_> = problem.input.requirements.iter().filter_map(PipRequirement::name).collect();
    let report = match output.verdict(&requested, problem.toolbox.context.is_offline) {
        Verdict::Failed(failure) => return failure.into(),
        Verdict::NoSolution(report) => report,
    };
    let from_conda = problem.provided.iter().filter(|provided| !provided.may_change && output.mentions(&provided.name));
    let mut fixed: Vec<_> =
        from_conda.map(|provided| format!("{} {} from conda", provided.name, provided.version)).collect();
    let wheels = problem.wheels.iter().filter(|wheel| output.mentions(&wheel.name));
    fixed.extend(wheels.map(|wheel| format!("{} {}", wheel.name, wheel.version)));
    let hint = if fixed.is_empty() {
        "check the names, or loosen one of them".into()
    } else {
        format!("the environment has {}; ask for versions that go with that", fixed.join(", "))
    };
    Conflict::Pypi { python: problem.target.python.series(), report, hint }.into()
}
