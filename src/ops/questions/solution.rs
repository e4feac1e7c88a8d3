//! One platform's locked packages, with who asked for them.

use std::collections::BTreeMap;

use rattler_conda_types::Subdir;

use crate::{
    discover::input_files,
    env::store::generation::Generation,
    model::{
        dependency_graph::{Graph, Need, Place},
        error::Result,
        errors::usage::UsageError,
        groups::Dependencies,
        inputs::Inputs,
        lock::{Lock, Locked},
        manifest::{self, Manifest},
        pip_requirement::PipRequirement,
        template::Recipe,
    },
    ops::{project_lock, session::Session, variants::view},
    util::text,
};

pub struct Solution {
    pub platform: Subdir,
    pub locked: Locked,
    /// The manifest's own dependencies.
    pub inputs: Inputs,
    groups: Vec<(String, Inputs)>,
    /// The template's name, and its recipe.
    template: Option<(String, Recipe)>,
}

/// A requirement that is no package's.
pub struct Root {
    /// Such as `cuenv.yaml` or `the group dev`.
    pub origin: String,
    pub need: Need,
}

impl Solution {
    /// From the lock, so a project need not be installed.
    pub fn of(session: &Session, name: Option<&str>) -> Result<Self> {
        let environment = session.environment(name)?;
        let (project, locks) = project_lock::manifest_and_locks(session, &environment)?;
        let installed = session.groups.among(project.groups.keys())?;
        let lock = locks.variant(environment.variant_name())?.clone().less_unwanted_groups(&installed);
        let mut manifest = view::manifest_of(&project, environment.variant_name(), &lock);
        manifest.groups.retain(|name, _| installed[name]);
        let mut solution = Self::new(session, manifest, &lock)?;
        if solution.locked.requires.is_none() && !solution.locked.pypi.is_empty() {
            match Generation::current(&environment)? {
                Some(current) => solution.locked.requires = Some(requirements_on_disk(&current, &solution)?),
                None => session
                    .reporter()
                    .warn("this lock does not say what PyPI packages require; after `cuenv sync` they do themselves"),
            }
        }
        Ok(solution)
    }

    pub fn new(session: &Session, manifest: Manifest, lock: &Lock) -> Result<Self> {
        let platform = if lock.platforms.len() == 1 { lock.platforms.keys().copied().next() } else { None };
        let platform = platform.map_or_else(|| session.platform_in(lock), Ok)?;
        let read =
            |(name, group): (&String, &Dependencies)| Ok((name.clone(), input_files::read(group.alone(&manifest))?));
        let groups = manifest.groups.iter().map(read).collect::<Result<_>>()?;
        let template =
            lock.template.as_ref().map(|template| template.name.to_string()).zip(lock.recipe(platform).cloned());
        // The lock holds the whole template, so its file may be gone.
        let inputs = input_files::read(Manifest { template: None, ..manifest.merging_groups(|_| false) })?;
        Ok(Self { platform, locked: lock.platform(platform)?.clone(), inputs, groups, template })
    }

    pub fn roots(&self, graph: &Graph) -> Vec<Root> {
        let mut roots = Vec::new();
        let mut add = |origin: String, needs: Vec<Need>| {
            roots.extend(needs.into_iter().map(|need| Root { origin: origin.clone(), need }))
        };
        add(manifest::FILE_NAME.into(), graph.listed_in(&self.inputs));
        for (name, inputs) in &self.groups {
            add(format!("the group {name}"), graph.listed_in(inputs));
        }
        if let Some((name, recipe)) = &self.template {
            add(format!("the template {name}"), graph.listed_by(recipe));
        }
        roots
    }

    /// What limits a package without asking for it, each with its origin.
    pub fn bounds(&self, graph: &Graph) -> Vec<Root> {
        let mut bounds = Vec::new();
        let mut add =
            |origin: &str, need: Option<Need>| bounds.extend(need.map(|need| Root { origin: origin.into(), need }));
        for constraint in &self.inputs.pip.constraints {
            add("a constraints file", graph.pip_need(constraint.as_str()));
        }
        for package in self.locked.conda.iter().map(|record| &record.package_record) {
            let origin = format!("{} {}", package.name.as_normalized(), package.version);
            for text in &package.constrains {
                add(&origin, graph.conda_need(text));
            }
        }
        if let Some((name, recipe)) = &self.template {
            let origin = format!("the template {name}");
            let own = self.inputs.bounds_to_apply(&recipe.bounds);
            for bound in &own.conda {
                add(&origin, graph.conda_need(bound.as_str()).filter(|need| !graph.is_from_pypi(need.target)));
            }
            for bound in &own.pip {
                add(&origin, graph.pip_need(bound.as_str()).filter(|need| graph.is_from_pypi(need.target)));
            }
        }
        bounds
    }
}

/// The packages of that name, or an error with the nearest name.
pub fn places_of(graph: &Graph, name: &str) -> Result<Vec<Place>, UsageError> {
    let places = graph.find(name);
    if places.is_empty() {
        let known = graph.packages.iter().map(|package| package.name.as_str());
        return Err(UsageError::NotLocked {
            name: name.into(),
            hint: text::suggest(name, known, "`cuenv tree` shows them all"),
        });
    }
    Ok(places)
}

/// For a lock of format 1. What an extra requires counts if it is locked.
fn requirements_on_disk(generation: &Generation, solution: &Solution) -> Result<BTreeMap<String, Vec<String>>> {
    let python = solution.locked.python_version();
    let mut requires = BTreeMap::new();
    for found in generation.distributions()?.iter().filter(|found| solution.locked.pypi_package(&found.name).is_some())
    {
        let written = found.metadata("Requires-Dist")?;
        let applying = written
            .iter()
            .filter_map(|text| PipRequirement::parse(text).ok())
            .filter(|asked| asked.applies_on(solution.platform, python.as_ref()));
        let plain = |asked: PipRequirement| Some(format!("{}{}", asked.name()?, asked.versions()?));
        requires.insert(found.name.clone(), applying.filter_map(plain).collect());
    }
    Ok(requires)
}
