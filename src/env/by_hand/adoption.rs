//! `--adopt`: the lines that ask for what was installed by hand, from where it really came.

use std::path::Path;

use crate::{
    discover::installed::Distribution,
    env::{
        by_hand::unmanaged::{self, Unmanaged},
        store::{generation::Generation, inventory},
    },
    model::{error::Result, errors::environment::EnvironmentError},
    sources::cache::cache_entry,
    util::{paths, redact},
};

/// Each package's name and its line. One from an index that another of them brings along needs none.
pub fn pip_lines(adopted: &Unmanaged, base: &Path) -> Result<Vec<(String, String)>> {
    let needed = unmanaged::dependencies_of(&adopted.distributions)?;
    let mut lines = Vec::new();
    for found in &adopted.distributions {
        let line = match direct_line(found, base)? {
            Some(line) => line,
            None if needed.contains(&found.name) && found.read("REQUESTED")?.is_none() => continue,
            None => format!("{}=={}", found.name, found.version),
        };
        lines.push((found.name.clone(), line));
    }
    Ok(lines)
}

fn direct_line(found: &Distribution, base: &Path) -> Result<Option<String>> {
    if let Some(tree) = found.editable_tree()? {
        return Ok(Some(format!("-e {}", paths::relative_text(&tree, base))));
    }
    let Some(origin) = found.direct_url()? else { return Ok(None) };
    let url = redact::url(&origin.url);
    let inside = origin.subdirectory.map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
    Ok(Some(match (origin.commit, url.to_file_path()) {
        (Some((kind, commit)), _) => format!("{} @ {kind}+{url}@{commit}{inside}", found.name),
        (None, Ok(path)) if url.scheme() == "file" && inside.is_empty() => paths::relative_text(&path, base),
        (None, _) => format!("{} @ {url}{inside}", found.name),
    }))
}

/// A package that names no origin may be from `--find-links`, a private index or an old pip's local build. So what
/// the index gave for its name and version must be the same code.
pub fn require_same_code(adopted: &Unmanaged, old: &Generation, new: &Generation) -> Result<()> {
    let from_lock = new.distributions()?;
    // Wheels for two Pythons may differ in their generated modules.
    let is_same_python = old.record.site_packages == new.record.site_packages;
    let is_compared =
        |file: &Path| if is_same_python { paths::has_extension(file, "py") } else { file.ends_with("__init__.py") };
    for found in &adopted.distributions {
        let is_namesake = |other: &&Distribution| other.name == found.name && other.version == found.version;
        let Some(namesake) = from_lock.iter().find(is_namesake) else { continue };
        if direct_line(found, "/".as_ref())?.is_some() || namesake.installer()? == "conda" {
            continue;
        }
        for file in found.recorded_files()?.into_iter().filter(|file| is_compared(&file.path)) {
            let Ok(inside) = file.path.strip_prefix(found.site_packages()) else { continue };
            let hash = file.sha256.or_else(|| inventory::hash_of(&file.path));
            if hash.is_some_and(|hash| !cache_entry::has_hash(&namesake.site_packages().join(inside), &hash)) {
                return Err(EnvironmentError::OtherCode {
                    package: unmanaged::label(found),
                    file: inside.into(),
                    selector: old.environment.selector(),
                }
                .into());
            }
        }
    }
    Ok(())
}
