//! `export`.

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
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        pypi_package::{IndexKind, Location, PypiPackage},
    },
    ops::{project_lock, session::Session},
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
    let environment = session.environment(name)?;
    let (manifest, lock) = project_lock::locked_files(session, &environment)?;
    let platform = platform.map_or_else(|| session.default_platform(), Ok)?;
    let locked = lock.platform(platform)?;
    let pip = locked.pypi.iter().map(|package| requirement(package, &environment)).collect::<Result<Vec<_>, _>>()?;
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
            requirements_file(locked, platform, &pip)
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

fn requirements_file(locked: &Locked, platform: Subdir, pip: &[PipRequirement]) -> String {
    let as_pin = |record: &RepoDataRecord| {
        let name =
            package_names::provided_by(&record.package_record).into_iter().next().filter(|name| name != "pip")?;
        Some(format!("{name}=={}", record.package_record.version))
    };
    let from_conda = text::join(locked.conda.iter().filter_map(as_pin), "\n");
    let python = locked.python_version().unwrap_or_default();
    format!("# For Python {python} on {platform}\n{}\n# These came from conda\n{from_conda}\n", text::join(pip, "\n"))
}
