//! `export`.

use std::collections::BTreeMap;

use rattler_conda_types::{PackageRecord, RepoDataRecord, Subdir};
use url::Url;

use crate::{
    env::store::environment::Environment,
    model::{
        channel,
        conda_requirement::CondaRequirement,
        error::Result,
        errors::usage::UsageError,
        lock::Locked,
        manifest::Manifest,
        package_names,
        pip_input::PipInput,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        pypi_package::{IndexKind, Location, PypiPackage},
        version::Version,
    },
    ops::{project_lock, session::Session},
    resolve::releases::{self, Release},
    util::{redact, text},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExportFormat {
    Environment,
    Explicit,
    Requirements,
}

pub struct Exported {
    pub name: String,
    pub platform: Subdir,
    pub contents: String,
}

pub fn export(
    session: &Session,
    name: Option<&str>,
    format: ExportFormat,
    platform: Option<Subdir>,
) -> Result<Exported> {
    let environment = session.environment_on(name, platform.map_or_else(|| session.platform(), Ok)?)?;
    session.explain_variant();
    let (manifest, lock) = project_lock::locked_files(session, &environment)?;
    let platform = platform.map_or_else(|| session.platform_in(&lock), Ok)?;
    let locked = lock.platform(platform)?;
    let pip = locked.pypi.iter().map(|package| requirement(package, &environment)).collect::<Result<Vec<_>, _>>()?;
    if !manifest.patches.is_empty() {
        session
            .reporter()
            .warn(&format!("no export can hold the patches of {}", text::join(manifest.patches.keys(), ", ")));
    }
    let contents = match format {
        ExportFormat::Environment => environment_file(&environment, &manifest, locked, pip),
        ExportFormat::Explicit => {
            if !pip.is_empty() {
                session.reporter().warn(&format!(
                    "this format cannot hold {}; export requirements.txt too",
                    text::count(pip.len(), "PyPI package")
                ));
            }
            explicit_file(locked, platform)
        }
        ExportFormat::Requirements => {
            if locked.conda_package("pytorch").is_some() {
                session
                    .reporter()
                    .warn("torch came from conda here; PyPI's build of the same version may be for another CUDA");
            }
            requirements_file(session, locked, platform, &pip)?
        }
    };
    Ok(Exported { name: environment.name, platform, contents })
}

fn requirement(package: &PypiPackage, environment: &Environment) -> Result<PipRequirement, UsageError> {
    let name = &package.name;
    let text = match (&package.location, &package.version) {
        (Location::Archive(_), Some(version)) if package.index == Some(IndexKind::Pypi) => format!("{name}=={version}"),
        (Location::Archive(url), _) => format!(
            "{name} @ {url}{}",
            package.sha256.as_ref().map(|hash| format!("#sha256={hash}")).unwrap_or_default()
        ),
        (Location::Git(url), _) if package.is_editable => {
            format!("{url}{}egg={name}", if url.fragment().is_some() { '&' } else { '#' })
        }
        (Location::Git(url), _) => format!("{name} @ {url}"),
        (Location::Path(path), _) if environment.project.is_some() => path.clone(),
        // A named environment's paths start from the root.
        (Location::Path(path), _) => path.trim_start_matches('.').into(),
    };
    if package.is_editable { PipRequirement::parse_editable(&text) } else { PipRequirement::parse(&text) }
}

fn environment_file(
    environment: &Environment,
    manifest: &Manifest,
    locked: &Locked,
    pip: Vec<PipRequirement>,
) -> String {
    let is_used = |channel: &&Url| locked.conda.iter().any(|record| record.url.as_str().starts_with(channel.as_str()));
    let mut channels: Vec<_> =
        locked.channels.iter().filter(is_used).map(|url| channel::label(&redact::url(url))).collect();
    let pin = |record: &RepoDataRecord| {
        let package = &record.package_record;
        let channel = if channels.len() > 1 { format!("{}::", channel::label(&record.url)) } else { String::new() };
        CondaRequirement::built_in(format!(
            "{channel}{}={}={}",
            package.name.as_normalized(),
            package.version,
            package.build
        ))
    };
    let conda = locked.conda.iter().map(pin).collect();
    channels.push("nodefaults".into());
    let file = Manifest {
        name: Some(manifest.name.as_ref().unwrap_or(&environment.name).clone()),
        channels,
        conda,
        pip: pip.into_iter().map(PipLine::Requirement).collect(),
        variables: manifest.variables.clone(),
        ..Manifest::default()
    };

    let needs_driver = locked
        .conda
        .iter()
        .flat_map(|record| &record.package_record.depends)
        .any(|needed| needed.starts_with("__cuda"));
    match locked.cuda() {
        Some(cuda) if needs_driver => {
            format!("# On a machine with no NVIDIA driver, set CONDA_OVERRIDE_CUDA={cuda}\n{}", file.render())
        }
        _ => file.render(),
    }
}

fn explicit_file(locked: &Locked, platform: Subdir) -> String {
    let mut file = format!("# platform: {platform}\n@EXPLICIT\n");
    for record in PackageRecord::sort_topologically(locked.conda.clone()) {
        let hash = record.package_record.md5.map(|hash| format!("#{}", hex::encode(hash)));
        file += &format!("{}{}\n", record.url, hash.unwrap_or_default());
    }
    file
}

fn requirements_file(session: &Session, locked: &Locked, platform: Subdir, pip: &[PipRequirement]) -> Result<String> {
    let mut from_conda = BTreeMap::new();
    for package in locked.conda.iter().map(|record| &record.package_record) {
        let name = package_names::provided_by(package).into_iter().next().filter(|name| name != "pip");
        from_conda.extend(name.map(|name| (name, Version::of(&package.version))));
    }
    let names: Vec<_> = from_conda.keys().map(String::as_str).collect();
    let on_pypi = releases::on_indexes(&session.context, &PipInput::default(), &names)?;
    if on_pypi.iter().any(Option::is_none) {
        session.reporter().warn("PyPI gave no answer for some packages from conda, so they keep conda's versions");
    }
    let line = |((name, version), releases): ((&String, &Version), &Option<Vec<Release>>)| {
        let Some(releases) = releases else { return format!("{name}=={version}") };
        match counterpart(version, releases) {
            Some(release) => format!("{name}=={}", release.version),
            None => format!("# {name} {version} is not on PyPI"),
        }
    };
    let from_conda = text::join(from_conda.iter().zip(&on_pypi).map(line), "\n");
    let python = locked.python_version().unwrap_or_default();
    Ok(format!(
        "# For Python {python} on {platform}\n{}\n# These came from conda\n{from_conda}\n",
        text::join(pip, "\n")
    ))
}

/// The same version, or one with a further number, as OpenCV's have.
fn counterpart<'a>(version: &Version, releases: &'a [Release]) -> Option<&'a Release> {
    let same = releases.iter().find(|release| version.as_str().parse().as_ref() == Ok(&release.version));
    same.or_else(|| releases.iter().rfind(|release| release.version.to_string().starts_with(&format!("{version}."))))
}
