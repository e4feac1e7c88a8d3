//! Packages that someone installed by hand: finding them, and what becomes of them in a change.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use rattler_conda_types::Subdir;

use crate::{
    discover::installed::{self, Distribution},
    env::store::{
        generation::Generation,
        inventory::{Differences, Inventory},
    },
    model::{
        conda_requirement::CondaRequirement, error::Result, errors::environment::EnvironmentError, framework,
        lock::Locked, package_names,
    },
    sources::cache::cache_entry,
    util::{digest, files, os, paths},
};

/// No script that `setup.py develop` writes is larger.
const DEVELOP_SCRIPT_LIMIT: u64 = 4096;

#[derive(Debug, Clone, Default)]
pub struct Unmanaged {
    pub distributions: Vec<Distribution>,
    /// conda was pointed at the prefix.
    pub conda: Vec<CondaRequirement>,
}

/// The names of locked Python packages that are no longer as the lock has them.
#[derive(Debug, Default)]
pub struct Drift {
    pub uninstalled: Vec<String>,
    pub replaced: Vec<String>,
}

impl Drift {
    /// It reads no lock, to stay fast.
    pub fn of(generation: &Generation, differences: &Differences) -> Result<Self> {
        let present = generation.distributions()?;
        let is_as_locked = |folder: &&String| {
            present.iter().any(|found| found.path.ends_with(folder))
                && !differences.changed.iter().any(|file| file.ends_with(Path::new(folder).join("RECORD")))
        };
        let gone = generation.record.distributions.iter().filter(|folder| !is_as_locked(folder));
        let names = gone.filter_map(|folder| Some(Distribution::at(folder.into())?.name));
        let (replaced, uninstalled) = names.partition(|name| present.iter().any(|found| found.name == *name));
        Ok(Self { uninstalled, replaced })
    }

    /// Takes out the files of what pip replaced, which are bound to be changed or gone.
    pub fn leave_out_replaced(&self, generation: &Generation, differences: &mut Differences) -> Result<()> {
        if self.replaced.is_empty() {
            return Ok(());
        }
        let Some(site) = &generation.record.site_packages else { return Ok(()) };
        let mut of_others = HashSet::new();
        for found in generation.distributions()?.iter().filter(|found| !self.replaced.contains(&found.name)) {
            of_others.extend(files_of(found, generation)?);
        }
        let is_of_others =
            |file: &PathBuf| of_others.contains(file) || !(file.starts_with(site) || file.starts_with(os::SCRIPTS));
        differences.changed.retain(is_of_others);
        differences.missing.retain(is_of_others);
        Ok(())
    }
}

/// Empty for a local tree, which has none in a lock.
fn locked_version(locked: &Locked, name: &str) -> Option<String> {
    match locked.conda_provider(name) {
        Some(package) => Some(package.version.to_string()),
        None => Some(locked.pypi_package(name)?.version.clone().unwrap_or_default()),
    }
}

pub(super) fn dependencies_of(distributions: &[Distribution]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for found in distributions {
        let required = found.metadata("Requires-Dist")?.into_iter().filter(|line| !line.contains("extra =="));
        names.extend(required.map(|line| package_names::normalize(&package_names::leading_name(&line))));
    }
    Ok(names)
}

impl Unmanaged {
    pub fn in_generation(generation: &Generation, platform: Subdir) -> Result<Self> {
        let locked = generation.locked(platform)?;
        let mut unmanaged = Self::default();
        for record in installed::conda_records(&generation.prefix())? {
            let stem = record.file_stem().unwrap_or_default().to_string_lossy();
            let [build, version, name] = stem.rsplitn(3, '-').collect::<Vec<_>>()[..] else { continue };
            let package = locked.conda_package(name).map(|record| &record.package_record);
            if !package.is_some_and(|package| package.version.to_string() == version && package.build.as_ref() == build)
            {
                unmanaged.conda.push(CondaRequirement::parse(&format!("{name}={version}"))?);
            }
        }
        unmanaged.distributions = distributions_in(generation, &Inventory::of_wheel_records(generation)?)?;
        Ok(unmanaged)
    }

    pub fn is_empty(&self) -> bool {
        self.distributions.is_empty() && self.conda.is_empty()
    }

    /// Each with its version.
    pub fn names(&self) -> Vec<String> {
        self.distributions.iter().map(label).chain(self.conda.iter().map(ToString::to_string)).collect()
    }

    /// Those to carry from the generation `old` into one of the packages `new`; an error if one cannot be.
    pub fn to_carry(mut self, old: &Generation, old_packages: &Locked, new: &Locked) -> Result<Self> {
        // One that the new lock asks for anew gives way to it.
        self.distributions.retain(|found| {
            locked_version(new, &found.name)
                .is_none_or(|version| locked_version(old_packages, &found.name) == Some(version))
        });
        self.conda.retain(|pin| new.conda_package(pin.name()).is_none());
        self.add_dependencies(old, new)?;

        let series = |locked: &Locked| locked.python_version().map(|version| version.series());
        let mut stuck = Vec::new();
        for found in &self.distributions {
            let obstacle = if series(old_packages) != series(new) {
                "Python changes"
            } else if framework::PINNED.contains(&found.name.as_str()) && locked_version(new, &found.name).is_some() {
                "it replaced the locked build"
            } else {
                continue;
            };
            stuck.push(format!("{} ({obstacle})", found.name));
        }
        stuck.extend(self.conda.iter().map(|pin| format!("{pin} (installed by conda)")));
        if stuck.is_empty() {
            Ok(self)
        } else {
            Err(EnvironmentError::UnmanagedPackages { stuck, selector: old.environment.selector() }.into())
        }
    }

    /// What they need stays too, even if the manifest no longer asks for it.
    fn add_dependencies(&mut self, old: &Generation, new: &Locked) -> Result<()> {
        let mut needed = dependencies_of(&self.distributions)?;
        let mut leaving = old.distributions()?;
        leaving.retain(|found| !self.distributions.contains(found) && locked_version(new, &found.name).is_none());
        while let Some(position) = leaving.iter().position(|found| needed.contains(&found.name)) {
            let found = leaving.remove(position);
            if !found.recorded_files()?.is_empty() {
                needed.extend(dependencies_of(std::slice::from_ref(&found))?);
                self.distributions.push(found);
            }
        }
        Ok(())
    }

    /// Those that are not among `others`.
    pub fn without(&self, others: &Self) -> Self {
        let mut rest = self.clone();
        rest.distributions.retain(|found| !others.distributions.contains(found));
        rest.conda.retain(|pin| !others.conda.iter().any(|other| other.name() == pin.name()));
        rest
    }

    /// Relative to the prefix.
    pub fn files(&self, generation: &Generation) -> Result<HashSet<PathBuf>> {
        let mut files = self.files_from_conda(generation)?;
        for found in &self.distributions {
            files.extend(files_of(found, generation)?);
        }
        Ok(files)
    }

    /// Those of `files` that installing the packages again would give.
    pub fn reinstallable_files(&self, generation: &Generation) -> Result<HashSet<PathBuf>> {
        let mut files = self.files_from_conda(generation)?;
        for found in &self.distributions {
            let source = found.direct_url()?.and_then(|origin| origin.url.to_file_path().ok());
            if has_unknown_origin(found)? || source.is_some_and(|path| !path.exists()) {
                continue;
            }
            files.extend(files_of(found, generation)?);
            for file in found.recorded_files()? {
                if file.sha256.is_some_and(|hash| !was_installed_with(&file.path, &hash, generation)) {
                    files.remove(&paths::relative_to(&file.path, &generation.prefix()));
                }
            }
        }
        Ok(files)
    }

    fn files_from_conda(&self, generation: &Generation) -> Result<HashSet<PathBuf>> {
        if self.conda.is_empty() {
            return Ok(HashSet::new());
        }
        let mut packages = installed::conda_packages(&generation.prefix())?;
        packages.retain(|package| self.conda.iter().any(|pin| pin.name() == package.name));
        Ok(packages.into_iter().flat_map(|package| package.files).map(PathBuf::from).collect())
    }
}

/// The Python packages that the lock did not give. A fork may have the very name and version of one that it did.
pub fn distributions_in(generation: &Generation, inventory: &Inventory) -> Result<Vec<Distribution>> {
    let mut by_hand = Vec::new();
    for found in generation.distributions()? {
        let list = found.path.join("RECORD");
        let is_locked = generation.record.distributions.contains(&found.folder_name())
            && (!list.exists() || inventory.has_unchanged(&paths::relative_to(&list, &generation.prefix())));
        if !is_locked && found.installer()? != "conda" {
            by_hand.push(found);
        }
    }
    Ok(by_hand)
}

pub fn label(found: &Distribution) -> String {
    format!("{} {}", found.name, found.version).trim().into()
}

/// `setup.py install` keeps no list of files, and does not say where it was run.
pub fn has_unknown_origin(found: &Distribution) -> Result<bool> {
    Ok(!found.is_egg_link() && found.recorded_files()?.is_empty())
}

/// Those that are known to be this package's, relative to the prefix.
pub fn files_of(found: &Distribution, generation: &Generation) -> Result<Vec<PathBuf>> {
    let prefix = generation.prefix();
    // With a list that cannot be read, its files count as any others of the user's.
    let mut all: Vec<_> = found.recorded_files().unwrap_or_default().into_iter().map(|file| file.path).collect();
    all.extend(files::files_under(&found.path)?);
    if found.is_egg_link() {
        let scripts = files::entries(&prefix.join(os::SCRIPTS))?;
        all.extend(scripts.into_iter().filter(|script| is_develop_script(script, &found.name)));
    }
    Ok(all.iter().filter_map(|path| Some(path.strip_prefix(&prefix).ok()?.into())).collect())
}

/// A script that was carried here names this generation, and its hash is from an earlier one.
fn was_installed_with(path: &Path, hash: &str, generation: &Generation) -> bool {
    let in_earlier = |script: String| {
        let spelling = |number| generation.environment.prefix(number).display().to_string();
        (1..generation.number)
            .any(|number| digest::sha256_hex(script.replace(&spelling(generation.number), &spelling(number))) == hash)
    };
    cache_entry::has_hash(path, hash) || std::fs::read_to_string(path).is_ok_and(in_earlier)
}

/// `setup.py develop` keeps no list of its scripts, but signs each.
fn is_develop_script(script: &Path, package: &str) -> bool {
    let is_signed = |text: String| {
        text.contains("EASY-INSTALL") && text.to_lowercase().replace('_', "-").contains(&format!("'{package}"))
    };
    script.metadata().is_ok_and(|about| about.len() < DEVELOP_SCRIPT_LIMIT)
        && std::fs::read_to_string(script).is_ok_and(is_signed)
}
