//! One platform by one route: conda first, then PyPI on top of it.

use jiff::Timestamp;
use rattler_conda_types::{RepoDataRecord, Subdir};
use url::Url;

use super::{conda, own, prebuilt, pypi, toolchain, uv, wheels};
use crate::{
    catalog::{Recipe, Template},
    context::{Context, host_platform},
    error::{Error, Result},
    lock::{Locked, Note, PypiPackage},
    packages::{names, wheel_name::WheelTarget},
    prefix::guards::PINNED,
    settings::{Sources, channel_label},
    spec::{self, Spec, conda::name_in, pip::Input},
    support::version::dotted,
    toolchain::Toolchain,
};

/// How often conda is solved again to make room for a version that pip needs.
const NEGOTIATIONS: usize = 3;

pub struct Attempt<'a> {
    pub context: &'a Context,
    pub sources: &'a Sources,
    pub spec: &'a Spec,
    pub input: &'a Input,
    pub template: Option<&'a Template>,
    pub recipe: &'a Recipe,
    pub platform: Subdir,
    pub previous: &'a Locked,
}

impl Attempt<'_> {
    pub fn resolve(&self) -> Result<Locked> {
        // Before any solve: a route whose index is turned off is passed over at once.
        if self.recipe.wheels.iter().any(|pin| pin.index.is_some()) {
            self.sources.torch_mirror()?;
        }
        let (mut notes, input) = (Vec::new(), self.pip_input()?);
        let mut problem = self.conda_problem(&input, &mut notes)?;
        if self.spec.toolchain {
            problem = self.with_toolchain(problem, &mut notes)?;
        }
        for _ in 0..NEGOTIATIONS {
            let mut notes = notes.clone();
            let records = self.solve_conda(&problem, &mut notes)?;
            let mut locked = Locked {
                route: self.template.map(|_| self.recipe.route),
                virtual_packages: problem.virtual_packages.clone(),
                channels: problem.channels.clone(),
                conda: records,
                pypi: Vec::new(),
                notes,
            };
            if input.requirements.is_empty() && self.recipe.wheels.is_empty() {
                return Ok(locked);
            }
            self.solve_pypi(&input, &mut locked)?;
            let twice = |package: &PypiPackage| {
                let record = locked
                    .conda
                    .iter()
                    .find(|record| names::provided_by(&record.package_record).contains(&package.name))?;
                Some((
                    record.package_record.name.as_normalized().to_string(),
                    package.version.clone().unwrap_or_else(|| record.package_record.version.to_string()),
                ))
            };
            let for_pip: Vec<_> = locked.pypi.iter().filter_map(twice).collect();
            if for_pip.is_empty() {
                return Ok(locked);
            }
            problem.from_pip.extend(for_pip);
        }
        Err(Error::failed("unsolvable", "conda and PyPI keep wanting different versions of the same packages")
            .hint("take those packages from one of the two"))
    }

    /// Whether the conda half alone has a solution.
    pub fn try_conda(&self) -> Result<()> {
        let problem = self.conda_problem(&self.pip_input()?, &mut Vec::new())?;
        self.solve_conda(&problem, &mut Vec::new()).map(drop)
    }

    fn cuda(&self) -> Option<String> {
        self.template.map(|template| template.cuda.clone()).or_else(|| own::cuda_of(self.spec, self.input))
    }

    /// The problem with the first toolchain that can be had beside its packages.
    fn with_toolchain(&self, problem: conda::Problem, notes: &mut Vec<Note>) -> Result<conda::Problem> {
        let cuda = self.cuda().ok_or_else(|| {
            Error::usage("invalid-file", "a toolchain needs a CUDA version")
                .hint("add `template:` or `cuda:` to the spec")
        })?;
        let mut outcome = Ok(problem.clone());
        for choice in toolchain::choices(&cuda, self.platform, &self.glibc()) {
            let channel = choice.channel.as_ref().map(|name| self.sources.canonical_channel(name)).transpose()?;
            let trial = conda::Problem {
                channels: channel.into_iter().chain(problem.channels.clone()).collect(),
                specs: [&problem.specs[..], &choice.specs].concat(),
                ..problem.clone()
            };
            outcome = conda::solve(self.context, self.sources, &conda::Problem { as_of: None, ..trial.clone() })
                .map(|_| trial);
            if !outcome.as_ref().is_err_and(Error::passes_route_over) {
                notes.extend(choice.note);
                break;
            }
        }
        outcome
    }

    /// The makers' wheels for the extensions that are asked for by name.
    fn prebuilt(&self, input: &Input, target: &WheelTarget, locked: &mut Locked) -> Result<Vec<wheels::Picked>> {
        let in_conda = locked
            .conda_package("pytorch")
            .filter(|torch| channel_label(&torch.url) != "conda-forge")
            .map(|torch| torch.package_record.version.to_string());
        let version =
            self.recipe.wheels.iter().find(|pin| pin.name == "torch").map(|pin| pin.version.clone()).or(in_conda);
        let Some((version, cuda)) = version.zip(self.cuda()) else { return Ok(Vec::new()) };
        let finder = prebuilt::Finder {
            context: self.context,
            sources: self.sources,
            torch: prebuilt::Torch { version, cuda },
            target,
        };
        let mut picked = Vec::new();
        for requirement in input
            .requirements
            .iter()
            .filter(|asked| !input.is_from_source(asked.name.as_deref().unwrap_or_default()))
            .cloned()
        {
            let name = requirement.name.clone().unwrap_or_default();
            // A locked version stays for as long as the requirement allows it.
            let kept = self
                .previous
                .pypi
                .iter()
                .find(|old| old.name == name)
                .and_then(|old| old.version.as_ref()?.parse::<pep440_rs::Version>().ok());
            let kept = kept
                .filter(|version| requirement.versions.as_ref().is_some_and(|range| range.contains(version)))
                .and_then(|version| format!("=={}", version.without_local()).parse().ok());
            let first_try = kept
                .map(|range| finder.find(&spec::pip::Requirement { versions: Some(range), ..requirement.clone() }))
                .transpose()?
                .flatten()
                .filter(Result::is_ok);
            match first_try.map_or_else(|| finder.find(&requirement), |found| Ok(Some(found)))? {
                Some(Ok(wheel)) => picked.push(wheel),
                Some(Err(reason)) => {
                    locked.notes.push(Note::new("no-prebuilt-wheel", format!("{name} is taken from PyPI: {reason}")))
                }
                None => {}
            }
        }
        Ok(picked)
    }

    fn glibc(&self) -> String {
        self.spec
            .glibc
            .clone()
            .or(self.template.map(|template| template.glibc.clone()))
            .unwrap_or_else(Template::default_glibc)
    }

    fn as_of(&self) -> Option<Timestamp> {
        Some(self.spec.as_of?.at(23, 59, 59, 0).to_zoned(jiff::tz::TimeZone::UTC).ok()?.timestamp())
    }

    /// The user's pip lines and the recipe's, less what concerns the PyTorch wheel index.
    fn pip_input(&self) -> Result<Input> {
        let mut input = own::without_torch_index(self.input.clone());
        input.requirements.retain(|requirement| requirement.applies_on(self.platform));
        // Only that index writes the CUDA into a version; the same build from elsewhere does not.
        let cuda = self.cuda();
        for requirement in &mut input.requirements {
            let is_family = requirement.versions.is_some()
                && requirement.name.as_deref().is_some_and(|name| own::TORCH_FAMILY.contains(&name));
            if is_family && own::cuda_in_tag(&requirement.text) == cuda {
                *requirement = spec::pip::parse_requirement(
                    &crate::regex!(r"\+cu[0-9]+").replace(&requirement.text, "").replace("===", "=="),
                    false,
                )?;
            }
        }
        for text in &self.recipe.pip {
            input.requirements.push(spec::pip::parse_requirement(text, false)?);
        }
        Ok(input)
    }

    fn channels(&self, specs: &[String], notes: &mut Vec<Note>) -> Result<Vec<Url>> {
        let canonical = |name: &str| self.sources.canonical_channel(&self.context.variables.expand(name));
        let mut channels = self.recipe.channels.iter().map(|name| canonical(name)).collect::<Result<Vec<_>>>()?;
        for name in self.spec.channels.iter().filter(|name| *name != "nodefaults") {
            let url = canonical(name)?;
            match self.sources.effective_conda_url(&url) {
                Ok(_) => channels.push(url),
                Err(refusal) => notes
                    .push(Note::new("channel-skipped", format!("{} was not searched: {refusal}", channel_label(&url)))),
            }
        }
        channels.push(canonical("conda-forge")?);
        for name in specs.iter().filter_map(|text| spec::conda::parse(text).ok()?.channel) {
            channels.push(canonical(&name)?);
        }
        Ok(channels.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect())
    }

    fn conda_problem(&self, input: &Input, notes: &mut Vec<Note>) -> Result<conda::Problem> {
        let asked = |name: &str| self.spec.conda.iter().any(|text| name_in(text) == name);
        let mut specs: Vec<_> = self.recipe.conda.iter().chain(&self.spec.conda).cloned().collect();
        // A bare `python` names no version, so the template's still holds.
        if let Some(template) = self
            .template
            .filter(|_| !self.spec.conda.iter().any(|text| name_in(text) == "python" && text.trim() != "python"))
        {
            specs.push(format!("python {}.*", template.python));
        }
        if self.template.is_some() || asked("python") || !input.requirements.is_empty() {
            specs.push("pip".into());
        }
        let mut from_pip: Vec<_> = self
            .recipe
            .wheels
            .iter()
            .map(|pin| (names::conda_name(&pin.name).to_string(), pin.version.clone()))
            .collect();
        for requirement in &input.requirements {
            if let (Some(name), Some(version)) = (requirement.name.as_deref(), requirement.pin())
                && !asked(names::conda_name(name))
                && !(PINNED.contains(&name) && self.template.is_some())
                && !requirement.text.contains(';')
                && !["python", "pip"].contains(&name)
                && !from_pip.iter().any(|(known, _)| known == names::conda_name(name))
            {
                from_pip.push((names::conda_name(name).into(), version.to_string()));
            }
        }
        let cuda = self.cuda().unwrap_or_else(own::newest_cuda);
        Ok(conda::Problem {
            platform: self.platform,
            channels: self.channels(&specs, notes)?,
            specs,
            constraints: self.spec.unpinned(&self.recipe.bounds.conda)?,
            virtual_packages: conda::virtual_packages(self.platform, &cuda, &self.glibc()),
            preferred: self.previous.conda.clone(),
            from_pip,
            allow_cpu: own::asks_for_cpu(self.spec),
            as_of: self.as_of(),
        })
    }

    fn solve_conda(&self, problem: &conda::Problem, notes: &mut Vec<Note>) -> Result<Vec<RepoDataRecord>> {
        let solve = |specs: Vec<String>, as_of| {
            conda::solve(self.context, self.sources, &conda::Problem { specs, as_of, ..problem.clone() })
        };
        let is_unsolvable = |result: &Result<_>| result.as_ref().is_err_and(|error| error.code == "unsolvable");
        let with = |companions: &[String]| [&problem.specs[..], companions].concat();
        let mut companions = self.recipe.companions.clone();
        let mut solved = solve(with(&companions), problem.as_of);
        if is_unsolvable(&solved) && !companions.is_empty() {
            // Judged without the user's other packages, or one of those could push a companion out unnoticed.
            let base: Vec<_> = problem
                .specs
                .iter()
                .filter(|text| !self.spec.conda.contains(text) || name_in(text) == "python")
                .cloned()
                .collect();
            solve(base.clone(), None)?;
            companions.retain(|companion| {
                let fits = !is_unsolvable(&solve([&base[..], std::slice::from_ref(companion)].concat(), None));
                notes.extend((!fits).then(|| left_out(&name_in(companion), self.recipe)));
                fits
            });
            solved = solve(with(&companions), problem.as_of);
        }
        if is_unsolvable(&solved) && problem.as_of.is_some() {
            solved = solve(with(&companions), None);
            notes.push(Note::new(
                "as-of-relaxed",
                "the channels no longer have a set of conda packages as old as `as-of`, so later ones were taken",
            ));
        }
        solved
    }

    fn solve_pypi(&self, input: &Input, locked: &mut Locked) -> Result<()> {
        let version = locked.python_version().ok_or_else(|| {
            Error::failed("unsolvable", "PyPI packages need Python").hint("add `python` to the dependencies")
        })?;
        let target = WheelTarget { python: dotted(&version), platform: self.platform, glibc: dotted(&self.glibc()) };
        let mut picked = self.prebuilt(input, &target, locked)?;
        let python = || uv::python(self.context, &target.python, &locked.conda);
        for pin in &self.recipe.wheels {
            match wheels::pick(self.context, self.sources, pin, &target, || {
                uv::default_torch_index(self.context, &python()?)
            }) {
                Ok(wheel) => picked.push(wheel),
                Err(error) if pin.companion && matches!(error.code, "unsolvable" | "source-missing") => {
                    locked.notes.push(left_out(&pin.name, self.recipe))
                }
                Err(error) => return Err(error),
            }
        }
        let mut input = input.clone();
        // A `.post` release stands for its version, which `==` does not allow.
        input.requirements.retain(|asked| {
            !picked.iter().any(|wheel| {
                asked.name.as_ref() == Some(&wheel.pin.name)
                    && asked.pin().is_some_and(|pin| pin.to_string() == wheel.pin.version)
            })
        });
        let bounds = self.spec.unpinned(&self.recipe.bounds.pip)?;
        let mut problem = pypi::Problem {
            base: &self.spec.base,
            input,
            python: python()?,
            variables: self.context.variables.clone(),
            target,
            wheels: &picked,
            provided: self.provided(&locked.conda, false),
            bounds: &bounds,
            preferred: &self.previous.pypi,
            as_of: self.as_of(),
            unisolated: Vec::new(),
        };

        let mut solved = self.solve_building(&mut problem, locked);
        let is_unsolvable = |result: &Result<_>| result.as_ref().is_err_and(|error| error.code == "unsolvable");
        for (negotiable, dated) in [(true, true), (false, false), (true, false)] {
            if is_unsolvable(&solved) && (dated || self.as_of().is_some()) {
                (problem.provided, problem.as_of) =
                    (self.provided(&locked.conda, negotiable), self.as_of().filter(|_| dated));
                solved = self.solve_building(&mut problem, locked);
            }
        }
        if problem.as_of != self.as_of() {
            locked.notes.push(Note::new(
                "as-of-relaxed",
                "the pinned PyPI packages need ones published after `as-of`, so later ones were taken",
            ));
        }
        locked.pypi = solved?;
        Ok(())
    }

    /// Resolves; a build script that imports torch gets an environment that has it, and another try.
    fn solve_building(&self, problem: &mut pypi::Problem, locked: &Locked) -> Result<Vec<PypiPackage>> {
        loop {
            let error = match pypi::solve(self.context, self.sources, problem) {
                Err(error) if error.code == "build-needs-torch" => error,
                other => return other,
            };
            let name = error.data.as_ref().and_then(|data| data["building"].as_str()).unwrap_or_default().to_string();
            if problem.unisolated.contains(&name) {
                return Err(error);
            }
            if problem.unisolated.is_empty() {
                self.context
                    .reporter
                    .step("A package's build script needs the environment, so the rest is installed first");
                let platform = host_platform()?;
                let is_build_tool = |name: &str| {
                    ["torch", "torchvision", "numpy", "cython", "packaging", "ninja", "tensorflow", "tensorflow-gpu"]
                        .contains(&name)
                };
                let mut input = self.input.clone();
                input.requirements.retain(|requirement| requirement.name.as_deref().is_some_and(is_build_tool));
                for tool in ["setuptools<80", "wheel", "numpy", "packaging"] {
                    input.requirements.push(spec::pip::parse_requirement(tool, false)?);
                }
                let recipe = self
                    .template
                    .and_then(|template| template.recipe(platform, self.recipe.route))
                    .unwrap_or(self.recipe);
                let base = Attempt {
                    input: &input,
                    platform,
                    recipe,
                    previous: &Locked { conda: locked.conda.clone(), ..self.previous.clone() },
                    ..*self
                }
                .resolve()?;
                let folder = uv::build_environment(self.context, self.sources, &base, &self.spec.base)?;
                problem
                    .variables
                    .set_paths("PATH", &[vec![folder.join("bin")], problem.variables.paths("PATH")].concat());
                if self.spec.toolchain {
                    Toolchain::of(&base, &self.context.variables)?
                        .aimed_at(&[75], false)
                        .apply(&folder, &mut problem.variables);
                }
                problem.python = folder.join("bin/python");
            }
            problem.unisolated.push(name);
        }
    }

    fn provided(&self, records: &[RepoDataRecord], negotiating: bool) -> Vec<pypi::Provided> {
        let mut provided: Vec<pypi::Provided> = Vec::new();
        for package in records.iter().map(|record| &record.package_record) {
            let Ok(version) = package.version.to_string().parse::<pep440_rs::Version>() else { continue };
            let is_asked = self.spec.conda.iter().any(|text| name_in(text) == package.name.as_normalized());
            for name in names::provided_by(package) {
                // The user may well want their own checkout of a package that conda would only pull in.
                let is_direct = self
                    .input
                    .requirements
                    .iter()
                    .any(|asked| asked.name.as_ref() == Some(&name) && asked.versions.is_none());
                let negotiable = (negotiating || is_direct) && !is_asked && !PINNED.contains(&name.as_str());
                if !provided.iter().any(|known| known.name == name) {
                    provided.push(pypi::Provided { name, version: version.to_string(), negotiable });
                }
            }
        }
        provided
    }
}

fn left_out(name: &str, recipe: &Recipe) -> Note {
    Note::new(
        "companion-missing",
        format!("{name} is left out: the {} route has no build of it that matches", recipe.route),
    )
}
