//! Packages that are compiled for one torch and one CUDA. Their wheels are on the makers' sites and the PyTorch index.

use std::collections::BTreeMap;

use pep440_rs::VersionSpecifiers;

use crate::{
    model::{
        code::Code,
        cuda::CudaVersion,
        error::Result,
        errors::conflict::Conflict,
        framework::{self, Framework},
        lock::{Locked, Note},
        pypi_package::{IndexKind, PypiPackage},
        route::Route,
        version::Version,
    },
    resolve::{
        attempt::Attempt,
        implied,
        prebuilt::Finder,
        pypi_problem::PypiProblem,
        pypi_solve::Answer,
        uv,
        wheel_choice::{self, PickedWheel},
    },
};

/// The version of an empty package that only reserves a name on PyPI.
const PLACEHOLDER: &str = "0.0.0";

pub struct Extensions<'a> {
    attempt: &'a Attempt<'a>,
    torch: Version,
    cuda: CudaVersion,
    /// The CUDA of this torch's wheel on PyPI, and so of its extensions there.
    cuda_on_pypi: Option<CudaVersion>,
    /// Each package that was looked for, and why none of the wheels may be taken.
    searched: BTreeMap<String, String>,
}

impl<'a> Extensions<'a> {
    /// `None` unless torch is one of PyTorch's own builds, which is what makers compile against.
    pub fn of(attempt: &'a Attempt<'a>, locked: &Locked) -> Option<Self> {
        let wheel = attempt.recipe.wheels.iter().find(|pin| pin.name == framework::TORCH);
        let torch = match wheel {
            _ if attempt.is_without_cuda() => return None,
            Some(pin) if pin.index.as_deref() == Some("cpu") => return None,
            Some(pin) => pin.version.clone(),
            None => {
                let in_conda = Framework::new(framework::TORCH, locked.conda_version("pytorch")?);
                (implied::route(&in_conda, locked) == Route::Channels).then_some(in_conda.version)?
            }
        };
        let on_pypi = attempt.context().catalog.build_on_pypi(&Framework::new(framework::TORCH, torch.clone()));
        let cuda_on_pypi = on_pypi.and_then(|template| template.cuda);
        let in_wheel = wheel.and_then(|pin| pin.index.as_deref().map_or(cuda_on_pypi, CudaVersion::in_tag));
        let cuda = in_wheel.or(attempt.cuda())?;
        let is_pypis = wheel.is_some_and(|pin| pin.index.is_none());
        Some(Self {
            attempt,
            torch,
            cuda,
            cuda_on_pypi: if is_pypis { Some(cuda) } else { cuda_on_pypi },
            searched: BTreeMap::new(),
        })
    }

    /// For those that the user names.
    pub fn offer_requested(&mut self, problem: &mut PypiProblem) -> Result<()> {
        for asked in problem.input.requirements.clone() {
            if let (Some(name), Some(versions)) = (asked.name(), asked.versions()) {
                self.offer(problem, name, versions, None)?;
            }
        }
        Ok(())
    }

    /// For those that something else needs, which only a solve shows. Says whether there are new offers.
    pub fn offer_needed(&mut self, problem: &mut PypiProblem, solved: &Result<Answer>) -> Result<bool> {
        let needed: Vec<_> = match solved {
            Ok(answer) => {
                answer.packages.iter().map(|package| (package.name.clone(), package.version.clone())).collect()
            }
            Err(error) => {
                let failure = error.pypi_failure();
                Vec::from_iter(
                    failure.and_then(|failure| Some((failure.building.clone()?, failure.building_version.clone()))),
                )
            }
        };
        let known = problem.offers.len();
        for (name, version) in needed {
            self.offer(problem, &name, &VersionSpecifiers::empty(), version.and_then(|version| version.parse().ok()))?;
        }
        Ok(problem.offers.len() > known)
    }

    fn offer(
        &mut self,
        problem: &mut PypiProblem,
        name: &str,
        versions: &VersionSpecifiers,
        chosen: Option<pep440_rs::Version>,
    ) -> Result<()> {
        let is_decided = problem.wheels.iter().any(|wheel| wheel.name == name)
            || problem.input.requirements.iter().any(|asked| asked.is_named(name) && asked.is_direct())
            || problem.input.is_from_source(name);
        if is_decided || self.searched.contains_key(name) {
            return Ok(());
        }
        let locked = self.attempt.previous.distribution_version(name).and_then(|version| version.public().parse().ok());
        let Some(found) = self.search(problem, name, versions, locked.or(chosen).as_ref()) else { return Ok(()) };
        let reason = match found {
            Ok(wheels) => {
                problem.offers.extend(wheels);
                let python = problem.target.python.series();
                format!(
                    "its maker has no wheel that suits for torch {}, CUDA {} and Python {python}",
                    self.torch, self.cuda
                )
            }
            Err(error) if error.allows_another_route() => error.to_string(),
            Err(error) => return Err(error),
        };
        self.searched.insert(name.into(), reason);
        Ok(())
    }

    /// `None` for a package that is no extension, or whose wheel on PyPI is the right one.
    fn search(
        &self,
        problem: &PypiProblem,
        name: &str,
        versions: &VersionSpecifiers,
        likely: Option<&pep440_rs::Version>,
    ) -> Option<Result<Vec<PickedWheel>>> {
        let context = self.attempt.context();
        let target = &problem.target;
        if let Some(maker) = context.catalog.makers.of_package(name) {
            let finder =
                Finder { context, sources: problem.sources, torch: self.torch.clone(), cuda: self.cuda, target };
            return Some(finder.wheels(maker, name, versions, likely));
        }
        let is_per_cuda = framework::BOUND_TO_CUDA.contains(&name) || framework::BETTER_WITH_CUDA.contains(&name);
        let pypi_has_it = self.cuda_on_pypi == Some(self.cuda)
            && framework::follows_torch_on_pypi(name, &self.torch)
            && !target.machine.platform.is_windows();
        if (!is_per_cuda || pypi_has_it) && CudaVersion::in_tag(&versions.to_string()) != Some(self.cuda) {
            return None;
        }
        let folder = format!("cu{}", self.cuda.compact());
        let default_index = || uv::default_torch_index(problem.toolbox, &problem.python);
        let listed = wheel_choice::on_torch_index(context, problem.sources, &folder, name, default_index);
        Some(listed.map(|listed| wheel_choice::suiting(listed, name, versions, target, &IndexKind::Torch(folder))))
    }

    /// About those that come from PyPI after all. One that cannot load beside this CUDA is an error.
    pub fn notes(&self, packages: &[PypiPackage]) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for package in packages.iter().filter(|package| package.is_as_on_pypi(&self.attempt.inputs.pip)) {
            let name = &package.name;
            let Some(reason) = self.searched.get(name) else { continue };
            let is_compiled = package.is_wheel() && !package.file_name().ends_with("-any.whl");
            let version = Version::of(package.version.clone().unwrap_or_default());
            if version.as_str() == PLACEHOLDER {
                return Err(Conflict::Placeholder { name: name.clone(), reason: reason.clone() }.into());
            }
            let as_torch = self.cuda_on_pypi.filter(|_| framework::BOUND_TO_CUDA.contains(&name.as_str()));
            if let Some(built_for) = framework::own_cuda_on_pypi(name, &version).or(as_torch)
                && built_for.major() != self.cuda.major()
                && is_compiled
            {
                return Err(Conflict::OtherCuda {
                    name: name.clone(),
                    built_for,
                    cuda: self.cuda,
                    reason: reason.clone(),
                }
                .into());
            }
            notes.push(Note::new(Code::NoPrebuiltWheel, format!("{name} is taken from PyPI: {reason}")));
        }
        Ok(notes)
    }
}
