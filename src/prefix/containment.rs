//! Refuses conda packages that could write outside the prefix, by a path or through a link.

use std::{
    collections::HashSet,
    io,
    path::{Component, Path, PathBuf},
};

use rattler::install::PythonInfo;
use rattler_conda_types::{
    RepoDataRecord,
    package::{FileMode, IndexJson, PackageFile, PathType, PathsEntry, PathsJson},
};

use crate::{
    model::{
        error::Result,
        errors::{install::InstallError, usage::UsageError},
    },
    sources::{
        archive::file_writer::{self, escapes},
        cache::cache_entry,
    },
    util::paths::{self, stays_inside},
};

pub struct Contents {
    /// The package's folder in the cache.
    pub entry: PathBuf,
    pub index: IndexJson,
    pub paths: PathsJson,
    /// Where each path goes in the prefix.
    places: Vec<PathBuf>,
    /// Each link's place in the prefix, and its target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Contents {
    /// A package's file list, once it is known that they all stay inside the prefix and that its path fits them.
    pub fn read(record: &RepoDataRecord, entry: PathBuf, prefix: &Path, python: Option<&PythonInfo>) -> Result<Self> {
        let unreadable =
            |error: io::Error| file_writer::damaged(error).at(format!("{} is not a conda package", record.identifier));
        let index = IndexJson::from_package_directory(&entry).map_err(unreadable)?;
        // rattler names the package's record after these.
        let package = &record.package_record;
        if paths::is_path(&format!("{}{}", package.name.as_normalized(), package.build)) || package.name != index.name {
            let problem = format!("the name or the build that is given for {} is not its own", record.identifier);
            return Err(UsageError::InvalidLockEntry(problem).into());
        }
        let paths = PathsJson::from_package_directory_with_deprecated_fallback(&entry).map_err(unreadable)?;
        let regular_files: HashSet<_> = cache_entry::files_of(&entry)?.into_iter().map(|(path, _)| path).collect();
        let mut links = Vec::new();
        let mut places = Vec::new();
        for file in &paths.paths {
            let name = &file.relative_path;
            let place = match python {
                Some(python) if index.noarch.is_python() => python.get_python_noarch_target_path(name).into_owned(),
                _ => name.clone(),
            };
            // By what is really there: the package's own list may call a link a file.
            let is_regular = regular_files.contains(name);
            let is_behind_link =
                !is_regular && file.path_type != PathType::Directory && paths::is_behind_link(&entry, name);
            if !stays_inside(name) || !stays_inside(&place) || is_behind_link {
                return Err(escapes(format!("{} of {}", name.display(), record.identifier)));
            }
            if !is_regular && let Ok(target) = entry.join(name).read_link() {
                links.push((place.clone(), target));
            }
            places.push(place);
            require_room_for(prefix, file, record)?;
            require_quotable(prefix, file, record)?;
        }
        Ok(Self { entry, index, paths, places, links })
    }
}

/// In a binary file, the prefix must fit where the placeholder was.
fn require_room_for(prefix: &Path, file: &PathsEntry, record: &RepoDataRecord) -> Result<(), InstallError> {
    let length = prefix.as_os_str().len();
    match &file.prefix_placeholder {
        Some(holder) if cfg!(unix) && holder.file_mode == FileMode::Binary && holder.placeholder.len() < length => {
            Err(InstallError::PrefixTooLong {
                package: record.identifier.to_string(),
                length,
                room: holder.placeholder.len(),
            })
        }
        _ => Ok(()),
    }
}

/// The prefix goes into Python's own source as it is, between quotes.
fn require_quotable(prefix: &Path, file: &PathsEntry, record: &RepoDataRecord) -> Result<(), InstallError> {
    if cfg!(unix)
        && file.prefix_placeholder.is_some()
        && paths::has_extension(&file.relative_path, "py")
        && let Some(found) = prefix.to_string_lossy().chars().find(|letter| "'\"\\\n\r".contains(*letter))
    {
        let character = if found.is_control() { found.escape_debug().to_string() } else { found.into() };
        return Err(InstallError::PrefixUnusable {
            prefix: prefix.into(),
            character,
            package: record.identifier.to_string(),
        });
    }
    Ok(())
}

/// A link to a folder outside is a way out. One to a file is not, as long as files are replaced and never written into.
pub fn require_no_way_out(prefix: &Path, packages: &[Contents]) -> Result<()> {
    let all = || packages.iter().flat_map(|package| &package.links).map(|(place, target)| (prefix.join(place), target));
    let links: HashSet<_> = all().map(|(place, _)| place).collect();
    // Such a file could land on the link under another name, and be copied through it.
    let is_any_file_behind_a_link = || {
        let mut places = packages.iter().flat_map(|package| &package.places).map(|place| prefix.join(place));
        places.any(|place| place.ancestors().skip(1).any(|folder| links.contains(folder)))
    };
    for (place, target) in all() {
        let mut at = place.parent().unwrap_or(prefix).to_path_buf();
        // Past another link, there is no telling from the names where `..` leads.
        let mut is_past_link = at.ancestors().any(|folder| links.contains(folder));
        let mut is_unknown = false;
        for component in target.components() {
            match component {
                Component::ParentDir => {
                    is_unknown |= is_past_link || at.is_symlink();
                    at.pop();
                }
                other => at.push(other),
            }
            is_past_link |= links.contains(&at);
        }
        if is_unknown || (!at.starts_with(prefix) && (at.is_dir() || is_any_file_behind_a_link())) {
            let shown = place.strip_prefix(prefix).unwrap_or(&place).display();
            return Err(escapes(format_args!("what is behind the link {shown} -> {}", target.display())));
        }
    }
    Ok(())
}
