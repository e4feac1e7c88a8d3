//! What needs what in a lock, across conda and PyPI.

use std::collections::{BTreeSet, HashMap};

use crate::model::{
    conda_requirement::CondaRequirement,
    framework,
    inputs::Inputs,
    lock::Locked,
    package_list::{self, PackageSummary},
    package_names,
    pip_requirement::PipRequirement,
    template::Recipe,
    version::Version,
};

/// A package's place in `Graph::packages`.
pub type Place = usize;

pub struct Graph<'a> {
    locked: &'a Locked,
    /// conda's, then PyPI's.
    pub packages: Vec<PackageSummary>,
    /// What each of them needs.
    pub needs: Vec<Vec<Need>>,
    in_conda: HashMap<String, Place>,
    /// By the name on PyPI, whichever half installs it.
    distributions: HashMap<String, Place>,
}

/// A requirement, and the package that meets it.
#[derive(Debug, Clone)]
pub struct Need {
    pub target: Place,
    pub text: String,
    is_conda: bool,
}

impl Need {
    /// One that cannot be read allows anything.
    pub fn allows(&self, version: &Version) -> bool {
        if self.is_conda {
            CondaRequirement::parse(&self.text).map_or(true, |asked| asked.allows(version.public()))
        } else {
            PipRequirement::parse(&self.text).map_or(true, |asked| asked.is_direct() || asked.allows(version))
        }
    }
}

impl<'a> Graph<'a> {
    pub fn of(locked: &'a Locked) -> Self {
        let packages =
            locked.conda.iter().map(PackageSummary::from).chain(locked.pypi.iter().map(PackageSummary::from));
        let mut graph = Self {
            locked,
            packages: packages.collect(),
            needs: Vec::new(),
            in_conda: HashMap::new(),
            distributions: HashMap::new(),
        };
        for (place, record) in locked.conda.iter().map(|record| &record.package_record).enumerate() {
            graph.in_conda.insert(record.name.as_normalized().into(), place);
            for name in package_names::provided_by(record) {
                graph.distributions.entry(name).or_insert(place);
            }
        }
        graph.distributions.extend(locked.pypi.iter().map(|package| package.name.clone()).zip(locked.conda.len()..));

        if let Some(place) =
            framework::OTHER_TENSORFLOWS.iter().find_map(|name| graph.distributions.get(*name).copied())
        {
            graph.distributions.entry(framework::TENSORFLOW.into()).or_insert(place);
        }

        let mut needs = vec![Vec::new(); graph.packages.len()];
        for (place, record) in locked.conda.iter().enumerate() {
            needs[place].extend(record.package_record.depends.iter().filter_map(|text| graph.conda_need(text)));
        }
        for (name, requirements) in locked.requires.iter().flatten() {
            if let Some(place) = graph.distributions.get(name) {
                // A lock lists a file once, with what it requires on other platforms too.
                let applies = |need: &Need| {
                    let version = &graph.packages[need.target].version;
                    version.is_empty() || need.allows(&Version::of(version))
                };
                let all: Vec<_> = requirements.iter().filter_map(|text| graph.pip_need(text)).collect();
                let is_outdone = |need: &Need| {
                    !applies(need) && all.iter().any(|other| other.target == need.target && applies(other))
                };
                needs[*place].extend(all.iter().filter(|need| !is_outdone(need)).cloned());
            }
        }
        Self { needs, ..graph }
    }

    /// A wheel may stand in for the conda package.
    pub fn conda_need(&self, text: &str) -> Option<Need> {
        let name = package_names::leading_name(text);
        let wheel = || {
            package_names::pypi_names(&name)
                .iter()
                .filter_map(|name| self.distributions.get(name))
                .find(|place| self.is_from_pypi(**place))
        };
        Some(Need { target: *self.in_conda.get(&name).or_else(wheel)?, text: text.into(), is_conda: true })
    }

    pub fn pip_need(&self, text: &str) -> Option<Need> {
        let target = *self.distributions.get(&package_names::normalize(&package_names::leading_name(text)))?;
        Some(Need { target, text: text.into(), is_conda: false })
    }

    pub fn is_from_pypi(&self, place: Place) -> bool {
        self.packages[place].source == package_list::PYPI
    }

    /// By its name in conda or on PyPI. Each half may have one of that name.
    pub fn find(&self, name: &str) -> Vec<Place> {
        let name = package_names::normalize(name);
        let named =
            (0..self.packages.len()).filter(|place| package_names::normalize(&self.packages[*place].name) == name);
        let mut places: BTreeSet<_> = named.chain(self.distributions.get(&name).copied()).collect();
        if places.is_empty() {
            places.extend(self.conda_need(&name).map(|need| need.target));
        }
        places.into_iter().collect()
    }

    /// What a manifest and the files that it includes list.
    pub fn listed_in(&self, inputs: &Inputs) -> Vec<Need> {
        let of_pip = |asked: &PipRequirement| {
            let wheel = self.locked.pypi.iter().position(|package| package.answers(asked, inputs.base()));
            let target = wheel
                .map(|index| self.locked.conda.len() + index)
                .or_else(|| self.distributions.get(asked.identity()).copied())?;
            Some(Need { target, text: asked.clone().without_credentials().to_string(), is_conda: false })
        };
        let of_conda =
            inputs.manifest.conda.iter().filter_map(|asked| self.conda_need(asked.without_channel().as_str()));
        of_conda.chain(inputs.pip.requirements.iter().filter_map(of_pip)).collect()
    }

    pub fn listed_by(&self, recipe: &Recipe) -> Vec<Need> {
        let conda = recipe
            .conda
            .iter()
            .chain(&recipe.companions)
            .filter_map(|asked| self.conda_need(asked.without_channel().as_str()));
        let wheels = recipe.wheels.iter().filter_map(|pin| self.pip_need(&format!("{}=={}", pin.name, pin.version)));
        conda.chain(wheels).chain(recipe.pip.iter().filter_map(|asked| self.pip_need(asked.as_str()))).collect()
    }

    /// Each package that needs this one, with its requirement.
    pub fn dependents(&self, target: Place) -> Vec<(Place, &Need)> {
        let all = self.needs.iter().enumerate().flat_map(|(place, needs)| needs.iter().map(move |need| (place, need)));
        all.filter(|(place, need)| need.target == target && *place != target).collect()
    }

    /// These, and all that they need.
    pub fn closure(&self, starts: impl IntoIterator<Item = Place>) -> BTreeSet<Place> {
        let mut reached = BTreeSet::new();
        let mut left = Vec::from_iter(starts);
        while let Some(place) = left.pop() {
            if reached.insert(place) {
                left.extend(self.needs[place].iter().map(|need| need.target));
            }
        }
        reached
    }
}
