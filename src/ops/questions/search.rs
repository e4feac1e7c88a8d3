//! `search`.

use std::collections::BTreeMap;

use rattler_conda_types::{Subdir, VersionWithSource};
use serde::Serialize;

use crate::{
    env::store::project,
    model::{channel, error::Result, errors::usage::UsageError, inputs::Inputs, package_list, package_names},
    ops::session::Session,
    regex,
    resolve::{
        conda_index::{CondaIndex, Reach},
        releases,
    },
    util::text,
};

/// What one source has of one package.
#[derive(Debug, Serialize)]
pub struct Found {
    pub name: String,
    /// A channel's name, or `pypi`.
    pub source: String,
    /// The newest first.
    pub versions: Vec<String>,
}

/// In `channels`, those of the project around the current folder, conda-forge and PyPI; under either half's name for it.
pub fn search(session: &Session, typed: &str, channels: &[String], platform: Option<Subdir>) -> Result<Vec<Found>> {
    let context = &session.context;
    if !regex!(r"^\w[\w.-]*$").is_match(typed) {
        return Err(UsageError::invalid_argument(
            format!("`{typed}` is not a package's name"),
            "give the name alone, such as `numpy`",
        )
        .into());
    }
    let name = typed.to_lowercase();
    let mut inputs = match session.project() {
        Ok(project) => project::read_inputs(&project, session.catalog())?,
        Err(_) => Inputs::default(),
    };
    inputs.manifest.channels.splice(..0, channels.iter().cloned());
    let sources = context.sources_for(&inputs)?;
    let mut allowed = Vec::new();
    for name in inputs
        .manifest
        .channels
        .iter()
        .map(String::as_str)
        .filter(|name| *name != "nodefaults")
        .chain([channel::CONDA_FORGE])
    {
        let url = sources.canonical_channel(&context.variables.expand(name))?;
        match sources.effective_conda_url(&url) {
            Ok(_) => allowed.push(url),
            Err(refusal) => session.reporter().warn(&format!("{} was not searched: {refusal}", channel::label(&url))),
        }
    }
    let platform = platform.map_or_else(|| session.platform(), Ok)?;
    let index = CondaIndex { context, sources: &sources, channels: &text::unique(allowed), platform };

    let mut found = in_channels(&index, &name)?;
    let on_pypi = text::unique([package_names::normalize(&name)].into_iter().chain(package_names::pypi_names(&name)));
    let answers = releases::on_indexes(context, &inputs.pip, &on_pypi.iter().map(String::as_str).collect::<Vec<_>>())?;
    for (name, answer) in on_pypi.into_iter().zip(answers) {
        let Some(releases) = answer else {
            session.reporter().warn(&format!("PyPI was not searched for {name}: it gave no answer"));
            continue;
        };
        let versions: Vec<_> = releases
            .iter()
            .rev()
            .filter(|release| release.is_regular())
            .map(|release| release.version.to_string())
            .collect();
        if !versions.is_empty() {
            found.push(Found { name, source: package_list::PYPI.into(), versions });
        }
    }
    if found.is_empty() {
        return Err(not_found(&index, &name)?.into());
    }
    Ok(found)
}

fn in_channels(index: &CondaIndex, name: &str) -> Result<Vec<Found>> {
    let names =
        text::unique([name.to_string()].into_iter().chain(package_names::conda_names(&package_names::normalize(name))));
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for record in index.records(&names.iter().map(String::as_str).collect::<Vec<_>>(), Reach::Named)? {
        let package = record.package_record;
        by_source
            .entry((channel::label(&record.url), package.name.as_normalized().to_string()))
            .or_default()
            .push(package.version);
    }
    let found = |((source, name), mut versions): ((String, String), Vec<VersionWithSource>)| {
        versions.sort();
        Found { name, source, versions: text::unique(versions.iter().rev().map(ToString::to_string)) }
    };
    Ok(by_source.into_iter().map(found).collect())
}

/// PyPI has no way to search by a part of a name.
fn not_found(index: &CondaIndex, name: &str) -> Result<UsageError> {
    let names = index.names()?;
    let mut longer: Vec<_> = names.iter().filter(|other| other.contains(name)).collect();
    longer.sort_by_key(|other| (other.len(), *other));
    let advice = if longer.is_empty() {
        "Check its spelling, or name its channel with -c".into()
    } else {
        format!("The channels have {}", text::some_of(longer))
    };
    Ok(UsageError::UnknownPackage {
        name: name.into(),
        hint: text::suggest(name, names.iter().map(String::as_str), &advice),
    })
}
