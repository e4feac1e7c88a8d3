//! Packages that someone installed by hand: finding them, and what becomes of them in a change.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    discover::installed::{self, Distribution},
    env::store::generation::Generation,
    model::{
        conda_requirement::CondaRequirement, error::Result, errors::environment::EnvironmentError, framework,
        lock::Locked, package_names,
    },
    util::{paths, redact},
};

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
    pub fn of(generation: &Generation) -> Result<Self> {
        let present = generation.distributions()?;
        let gone = generation
            .record
            .distributions
            .iter()
            .filter(|folder| !present.iter().any(|found| found.path.ends_with(folder)));
        let names = gone.filter_map(|folder| Some(Distribution::at(folder.into())?.name));
        let (replaced, uninstalled) = names.partition(|name| present.iter().any(|found| found.name == *name));
        Ok(Self { uninstalled, replaced })
    }
}

/// Empty for a local tree, which has none in a lock.
fn locked_version(locked: &Locked, name: &str) -> Option<String> {
    match locked.conda_provider(name) {
        Some(package) => Some(package.version.to_string()),
        None => Some(locked.pypi_package(name)?.version.clone().unwrap_or_default()),
    }
}

fn dependencies_of(distributions: &[Distribution]) -> Result<Vec<String>> {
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
        for found in generation.distributions()? {
            if !generation.record.distributions.contains(&found.folder_name()) && found.installer()? != "conda" {
                unmanaged.distributions.push(found);
            }
        }
        Ok(unmanaged)
    }

    pub fn is_empty(&self) -> bool {
        self.distributions.is_empty() && self.conda.is_empty()
    }

    /// Each with its version.
    pub fn names(&self) -> Vec<String> {
        let in_pip =
            self.distributions.iter().map(|found| format!("{} {}", found.name, found.version).trim().to_string());
        in_pip.chain(self.conda.iter().map(ToString::to_string)).collect()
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
            } else if found.recorded_files()?.is_empty() && !found.is_egg_link() {
                "its installer kept no list of files"
            } else {
                continue;
            };
            stuck.push(format!("{} ({obstacle})", found.name));
        }
        stuck.extend(self.conda.iter().map(|pin| format!("{pin} (installed by conda)")));
        if stuck.is_empty() { Ok(self) } else { Err(EnvironmentError::UnmanagedPackages(stuck).into()) }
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

    /// The pip lines that would install them, leaving out those that another of them brings along.
    pub fn pip_lines(&self, base: &Path) -> Result<Vec<String>> {
        let needed = dependencies_of(&self.distributions)?;
        let mut lines = Vec::new();
        for found in &self.distributions {
            if !needed.contains(&found.name) || found.read("REQUESTED")?.is_some() {
                lines.push(pip_line_for(found, base)?);
            }
        }
        Ok(lines)
    }
}

fn pip_line_for(found: &Distribution, base: &Path) -> Result<String> {
    if found.is_egg_link()
        && let Some(tree) = found.editable_tree()?
    {
        return Ok(format!("-e {}", paths::relative_text(&tree, base)));
    }
    let Some(origin) = found.direct_url()? else { return Ok(format!("{}=={}", found.name, found.version)) };
    let url = redact::url(&origin.url);
    Ok(match (origin.commit, url.to_file_path()) {
        (Some(commit), _) => format!("{} @ git+{url}@{commit}", found.name),
        (None, Ok(path)) if url.scheme() == "file" => {
            format!("{}{}", if origin.is_editable { "-e " } else { "" }, paths::relative_text(&path, base))
        }
        (None, _) => format!("{} @ {url}", found.name),
    })
}
