//! Has uv resolve a `PypiProblem`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use indexmap::IndexMap;
use jiff::Timestamp;
use rattler_conda_types::Subdir;

use crate::{
    discover::{build_inputs, input_files, installed},
    model::{
        error::{Error, Result},
        errors::{
            conflict::{Conflict, DateTrouble},
            source::SourceError,
            usage::UsageError,
        },
        framework,
        pip_line::PipOption,
        pip_requirement::PipRequirement,
        pypi_package::{IndexKind, Location, PypiPackage},
        target,
        target::Target,
        version::Version,
    },
    resolve::{
        local_index, pylock,
        pypi_problem::{PypiProblem, Unisolated},
        uv, uv_cache,
        uv_output::{MissingExtra, UvOutput, Verdict},
        wheel_choice::PickedWheel,
    },
    sources::{cache::artifact::Artifact, net::index_page},
    util::{digest, files, os, paths, process, redact, text},
};

const LINKS: &str = "links";

pub struct Answer {
    /// Wheels first, then what has to be built, in the order that it was asked for. Not yet fit for a lock.
    pub packages: Vec<PypiPackage>,
    /// By name and version.
    pub uploaded: BTreeMap<(String, String), Option<Timestamp>>,
    pub missing_extras: Vec<MissingExtra>,
    pub dates: DateTrouble,
    /// As in `Locked`.
    pub requires: BTreeMap<String, Vec<String>>,
}

pub fn solve(problem: &PypiProblem) -> Result<Answer> {
    let scratch = problem.toolbox.context.folders.scratch()?;
    let folder = scratch.path();
    let index = folder.join("index");
    write_inputs(problem, folder)?;
    write_index(problem, &index)?;
    let output =
        uv::run(command(problem, &index)?.current_dir(folder), "uv")?.map_err(|output| failure(problem, &output))?;

    let is_stub = |package: &PypiPackage| {
        package.is_local() && paths::normalize(&problem.base.join(package.location.as_str())).starts_with(&index)
    };
    let mut packages = Vec::new();
    let mut uploaded = BTreeMap::new();
    let logged = output.requirements(|name| {
        problem.input.constraints.iter().chain(&problem.bounds).any(|bound| bound.is_named(name))
            || (plain_tensorflow(problem).is_some() && name == framework::TENSORFLOW)
    });
    let mut requires = BTreeMap::<_, Vec<_>>::new();
    for resolved in pylock::read(&folder.join("pylock.toml"), problem.base, &problem.target, &problem.input)? {
        // A source tree has no version in the answer, and only one in the log.
        let is_chosen = |(name, version): &(String, String)| {
            *name == resolved.package.name && resolved.package.version.as_ref().is_none_or(|chosen| chosen == version)
        };
        for ((name, _), needed) in logged.iter().filter(|(release, _)| is_chosen(release)) {
            requires.entry(name.clone()).or_default().extend(needed.iter().cloned());
        }
        let mut package = problem.picked(&resolved.package).map_or(resolved.package, PickedWheel::package);
        package.location = behind_link(package.location, folder, problem.base);
        if !is_stub(&package) {
            uploaded.insert((package.name.clone(), package.version.clone().unwrap_or_default()), resolved.uploaded);
            packages.push(package);
        }
    }
    packages.sort_by_cached_key(|package| (!package.is_wheel()).then(|| problem.position_of(package)));
    tracing::info!("uv chose {}", text::count(packages.len(), "package"));
    Ok(Answer { requires, packages, uploaded, missing_extras: output.missing_extras(), dates: output.date_trouble() })
}

fn write_inputs(problem: &PypiProblem, folder: &Path) -> Result<()> {
    let requirements = requirement_lines(problem, folder)?.join("\n");
    let shown = requirements.replace('\n', ", ");
    tracing::info!("solving with uv for Python {}: {}", problem.target.python, redact::urls_in(&shown));
    let mut constraints: Vec<_> =
        problem.input.constraints.iter().chain(&problem.bounds).map(|bound| bound.as_str().to_string()).collect();
    let mut build_constraints: Vec<_> = problem.build_tools.constraints().into_iter().map(String::from).collect();
    for provided in &problem.provided {
        build_constraints.push(format!("{}!={}", provided.name, provided.stub_version()));
        if !problem.may_change(provided) {
            constraints.push(format!("{}=={}", provided.name, provided.stub_version()));
        }
    }
    constraints.extend(plain_tensorflow(problem).map(|version| format!("{}=={version}", framework::TENSORFLOW)));
    fs_err::write(folder.join("constraints.txt"), constraints.join("\n"))?;
    fs_err::write(folder.join("build.txt"), build_constraints.join("\n"))?;
    fs_err::write(folder.join("pylock.toml"), pylock::preferences(&preferences(problem), &requirements))?;
    Ok(fs_err::write(folder.join("requirements.txt"), requirements)?)
}

/// What conda has, then what was locked, then the newest wheel that is built for this torch, then what another variant has.
fn preferences(problem: &PypiProblem) -> Vec<PypiPackage> {
    let unplaced = |name: &str, version: String| PypiPackage::new(name, Some(version), Location::Path(String::new()));
    let from_conda = problem.provided.iter().map(|provided| unplaced(&provided.name, provided.stub_version()));
    // Until the framework is chosen it is looked up on PyPI, whose versions name no CUDA.
    let locked = problem.preferred.iter().map(|package| match (&package.index, &package.version) {
        (Some(IndexKind::Torch(_)), Some(version)) if !problem.offers.iter().any(|wheel| wheel.version == *version) => {
            unplaced(&package.name, Version::of(version).public().into())
        }
        _ => package.clone(),
    });
    let mut by_name = IndexMap::new();
    let shared = problem.shared.iter().map(|(name, version)| unplaced(name, version.to_string()));
    for package in from_conda.chain(locked).chain(problem.offers.iter().map(PickedWheel::package)).chain(shared) {
        by_name.entry(package.name.clone()).or_insert(package);
    }
    by_name.into_values().collect()
}

fn requirement_lines(problem: &PypiProblem, folder: &Path) -> Result<Vec<String>> {
    let variables = &problem.toolbox.context.variables;
    // `==` would also match another index's build of the same release.
    let mut lines: Vec<_> = problem.wheels.iter().map(|wheel| format!("{}==={}", wheel.name, wheel.version)).collect();
    // uv decides in this order, and the others are not to go back in time for the newest framework.
    let mut requirements: Vec<_> = problem.input.requirements.iter().collect();
    requirements.sort_by_key(|asked| {
        asked.name().is_some_and(|name| framework::is_part(name) || framework::is_on_torch_index(name))
    });
    // Never as editable: the metadata is the same, and old setuptools cannot give it that way.
    for requirement in requirements {
        lines.push(match requirement.local_path() {
            Some((path, _)) if !problem.base.join(path).exists() => {
                return Err(UsageError::PathMissing {
                    requirement: requirement.to_string(),
                    line: requirement.line.clone(),
                }
                .into());
            }
            Some((path, rest)) => {
                let path = without_hash_sign(&paths::normalize(&problem.base.join(path)), folder)?;
                format!(
                    "{}{}",
                    uv::address_of(&path.to_string_lossy(), problem.base, variables),
                    rest.replace(';', " ;")
                )
            }
            None => variables.expand(requirement.as_str()),
        });
    }
    for place in &problem.input.find_links {
        lines.push(format!("--find-links {}", uv::address_of(place, problem.base, variables)));
    }
    Ok(lines)
}

/// uv cuts the URL of a requirement with no name at an escaped `#` too, so it is given a link in `folder`.
fn without_hash_sign(path: &Path, folder: &Path) -> Result<PathBuf> {
    let Some(last) = path.ancestors().find(|part| paths::file_name(part).contains('#')) else { return Ok(path.into()) };
    let link = folder.join(LINKS).join(digest::of_path(last));
    files::make_room(&link)?;
    os::symlink(last, &link)?;
    Ok(paths::normalize(&link.join(paths::relative_to(path, last))))
}

/// Undoes `without_hash_sign`.
fn behind_link(location: Location, folder: &Path, base: &Path) -> Location {
    let Location::Path(path) = &location else { return location };
    let path = paths::normalize(&base.join(path));
    let link = path.ancestors().find(|part| part.parent() == Some(&folder.join(LINKS)));
    let real = link.and_then(|link| Some(link.read_link().ok()?.join(paths::relative_to(&path, link))));
    real.map_or(location, |real| Location::Path(paths::relative_text(&real, base)))
}

/// The version of a stub for `tensorflow`, where the template has it under another name.
/// The real one would overwrite those files.
fn plain_tensorflow(problem: &PypiProblem) -> Option<String> {
    let wheel = problem.wheels.iter().find(|wheel| framework::OTHER_TENSORFLOWS.contains(&wheel.name.as_str()))?;
    Some(format!("{}+stub", wheel.release))
}

fn write_index(problem: &PypiProblem, index: &Path) -> Result<()> {
    fs_err::create_dir_all(index)?;
    for offered in problem.offers.chunk_by(|a, b| a.name == b.name) {
        local_index::add_files(index, &offered[0].name, &offered.iter().map(|wheel| &wheel.file).collect::<Vec<_>>())?;
    }
    for provided in &problem.provided {
        local_index::add_stub(
            index,
            &provided.name,
            &provided.stub_version(),
            provided.extras.as_deref().unwrap_or_default(),
        )?;
    }
    if let Some(version) = plain_tensorflow(problem) {
        local_index::add_stub(index, framework::TENSORFLOW, &version, "")?;
    }
    for wheel in &problem.wheels {
        match cached_requirements(problem, wheel)? {
            Some(requirements) => local_index::add_stub(index, &wheel.name, &wheel.version, &requirements)?,
            None => local_index::add_files(index, &wheel.name, &[&wheel.file])?,
        }
    }
    Ok(())
}

/// A wheel that is in the cache tells its requirements without the network.
fn cached_requirements(problem: &PypiProblem, wheel: &PickedWheel) -> Result<Option<String>> {
    // An index that gives no hash leaves nothing to find it by.
    let Ok(Some(artifact)) = Artifact::pypi(&wheel.package(), problem.base) else { return Ok(None) };
    let Some(found) = installed::distributions_in(&artifact.entry(&problem.toolbox.context.folders))?.pop() else {
        return Ok(None);
    };
    let mut lines = String::new();
    for header in ["Requires-Python", "Provides-Extra", "Requires-Dist"] {
        lines.extend(found.metadata(header)?.iter().map(|value| format!("{header}: {value}\n")));
    }
    Ok(Some(lines))
}

fn command(problem: &PypiProblem, index: &Path) -> Result<Command> {
    let mut command = uv::command(
        problem.toolbox,
        problem.sources,
        &problem.variables,
        &problem.input,
        Some(&local_index::url(index)?),
    )?;
    let builds = if process::is_logging() { ",uv_build_frontend=debug" } else { "" };
    command.env("RUST_LOG", format!("uv_resolver::resolver=debug{builds}"));
    command.args(["pip", "compile", "requirements.txt", "-c", "constraints.txt", "-b", "build.txt"]);
    command.args(["-o", "pylock.toml", "--no-header", "--python"]).arg(&problem.python);
    command.args(["--python-version", problem.target.python.release().as_str()]);
    command.args(["--python-platform", &uv_platform(&problem.target.machine)]);
    if problem.target.machine.platform.is_osx() {
        command.env("MACOSX_DEPLOYMENT_TARGET", format!("{}.0", target::OLDEST_MACOS));
    }
    for option in &problem.input.options {
        match option {
            // `uv::command` has seen to it.
            PipOption::NoIndex => continue,
            PipOption::Pre => command.arg("--prerelease=allow"),
            other => command.args(other.words()),
        };
    }
    // uv keeps a local project's requirements until one of its project files changes.
    if input_files::local_trees(&problem.input, problem.base).iter().any(|tree| !build_inputs::of(tree).is_empty()) {
        if problem.toolbox.context.is_offline {
            uv_cache::forget_local_projects(&problem.toolbox.context.folders)?;
        } else {
            command.arg("--refresh");
        }
    }
    command.args(problem.dates.uv_arguments());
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
        Subdir::OsxArm64 => "aarch64-apple-darwin".into(),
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
    if let Some(refusal) = report.unknown_package.as_ref().and_then(|name| refused_login(problem, name)) {
        return refusal;
    }
    let from_conda =
        problem.provided.iter().filter(|provided| !problem.may_change(provided) && output.mentions(&provided.name));
    let mut fixed: Vec<_> =
        from_conda.map(|provided| format!("{} {} from conda", provided.name, provided.version)).collect();
    let wheels = problem.wheels.iter().filter(|wheel| output.mentions(&wheel.name));
    fixed.extend(wheels.map(|wheel| format!("{} {}", wheel.name, wheel.version)));
    let bounds = problem.bounds.iter().filter(|bound| output.mentions(bound.identity()));
    fixed.extend(bounds.map(|bound| format!("the bound `{bound}`, which only an exact pin overrides")));
    let hint = if let Some(name) = output.lacking_local_build() {
        format!(
            "that build of {name} is only on its maker's site: add the address with `-f` or `--extra-index-url`, or see `cuenv templates`"
        )
    } else if fixed.is_empty() {
        "check the names, or loosen one of them".into()
    } else {
        format!("the environment has {}; ask for versions that go with that", fixed.join(", "))
    };
    Conflict::Pypi { python: problem.target.python.series(), report, hint }.into()
}

/// uv takes an index that refuses the login for one that lacks the package.
fn refused_login(problem: &PypiProblem, package: &str) -> Option<Error> {
    if problem.input.has_no_index() {
        return None;
    }
    let context = problem.toolbox.context;
    let main = problem.input.index.clone().unwrap_or_else(|| problem.sources.pypi().to_string());
    problem.input.extra_indexes.iter().chain([&main]).find_map(|address| {
        let page = index_page::of_project(&index_page::named(context, address)?, package).ok()?;
        let what = format!("the index {}", redact::urls_in(address));
        let error = context.block_on(index_page::list_files(context, &page, &what)).err()?;
        matches!(error, Error::Source(SourceError::Unauthorized { .. })).then_some(error)
    })
}
