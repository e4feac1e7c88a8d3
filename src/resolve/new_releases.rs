//! Makes a template for a release that the catalogue lacks, from what the indexes show of it.
//!
//! Its GPU code is not known beforehand. The checks read that from the installed files.

use rattler_conda_types::Subdir;

use crate::{
    catalog::embedded,
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::Result,
        framework::{self, Framework},
        inputs::Inputs,
        lock::Locked,
        pip_input::PipInput,
        pip_requirement::PipRequirement,
        route::Route,
        template::{Recipe, Template, WheelPin},
        template_name::TemplateName,
        version::Version,
    },
    regex,
    resolve::{
        attempt::Attempt,
        one_route,
        releases::{self, Release},
        toolbox::Toolbox,
        uv, wheel_choice,
    },
};

/// The release and the CUDA in a name such as `torch-2.17`, `torch217` or `torch-2.17.1-cu134`.
pub fn named_by(name: &TemplateName) -> Option<(Framework, Option<CudaVersion>)> {
    let name = regex!(r"^torch([0-9])([0-9]+)$").replace(&name.as_str().to_lowercase(), "torch-$1.$2").into_owned();
    let parts = regex!(r"^(torch|tensorflow|jax)-([0-9]+\.[0-9.]+)(?:-cu([0-9]+))?$").captures(&name)?;
    let cuda = match parts.get(3) {
        Some(digits) => Some(CudaVersion::in_name(&format!("cuda{}", digits.as_str()))?),
        None => None,
    };
    Some((Framework::new(&parts[1], Version::parse(&parts[2])?), cuda))
}

/// `wanted` may name a series, for its newest patch release. `None` where no index has it for that CUDA.
pub fn learn(
    toolbox: Toolbox,
    platform: Subdir,
    wanted: &Framework,
    cuda: Option<CudaVersion>,
) -> Result<Option<Template>> {
    let catalog = &toolbox.context.catalog;
    let mut earlier = catalog.of_framework(&wanted.name);
    earlier.retain(|(build, version)| **version <= wanted.version && build.recipe(platform, Route::Wheels).is_some());
    let is_alike = |build: &Template| {
        cuda.map_or(catalog.has_default_cuda(build), |cuda| Some(cuda.major()) == build.cuda.map(CudaVersion::major))
    };
    let Some((model, _)) = earlier.into_iter().max_by_key(|(build, version)| (version.series(), is_alike(build)))
    else {
        return Ok(None);
    };
    let learner = Learner { toolbox, platform, wanted, model };

    let on_pypi = learner.newest_of(releases::of_project(toolbox.context, &PipInput::default(), &wanted.name)?);
    let solution = on_pypi.as_ref().map(|release| learner.solution_on_pypi(release)).transpose()?.unwrap_or_default();
    let cuda_on_pypi = solution
        .cuda_of_wheels()
        .filter(|_| !wanted.is_torch() || framework::has_cuda_on_pypi(&wanted.version, platform));
    if let (Some(release), Some(found)) = (&on_pypi, cuda_on_pypi)
        && cuda.is_none_or(|cuda| cuda.includes(found))
    {
        return Ok(learner.template(release, found, None, &solution));
    }
    if !wanted.is_torch() {
        return Ok(None);
    }
    let mut candidates = Vec::from_iter(cuda.or(solution.cuda_of_wheels()));
    if candidates.is_empty() {
        candidates.extend(
            catalog.cuda.versions().filter(|cuda| model.cuda.is_some_and(|last| cuda.major() + 1 >= last.major())),
        );
    }
    for cuda in candidates.into_iter().rev() {
        let folder = format!("cu{}", cuda.compact());
        if let Some(release) = learner.on_torch_index(&folder)? {
            return Ok(learner.template(&release, cuda, Some(folder), &solution));
        }
    }
    Ok(None)
}

struct Learner<'a> {
    toolbox: Toolbox<'a>,
    platform: Subdir,
    wanted: &'a Framework,
    /// The nearest earlier build, which gives all that an index does not tell.
    model: &'a Template,
}

impl Learner<'_> {
    fn newest_of(&self, releases: Vec<Release>) -> Option<Release> {
        let is_wanted =
            |release: &Release| release.is_regular() && Version::of(&release.version).starts_with(&self.wanted.version);
        releases.into_iter().rfind(is_wanted)
    }

    fn on_torch_index(&self, folder: &str) -> Result<Option<Release>> {
        let context = self.toolbox.context;
        let default_index = || uv::default_torch_index_by_any_python(self.toolbox);
        match wheel_choice::on_torch_index(context, context.sources()?, folder, framework::TORCH, default_index) {
            Ok(listed) => Ok(self.newest_of(releases::among(listed))),
            Err(error) if error.allows_another_route() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn model_recipe(&self) -> Recipe {
        self.model.recipe(self.platform, Route::Wheels).cloned().unwrap_or_default()
    }

    /// The Pythons that it has wheels for, and the one to use.
    fn pythons(&self, release: &Release, platform: Subdir) -> Option<(Vec<Version>, Version)> {
        let mut pythons = embedded::python_range("3.6-3.30");
        pythons.retain(|python| release.has_wheel_for(python, platform));
        let usual = pythons.iter().min_by_key(|python| python.minor().abs_diff(self.model.python.minor()))?.clone();
        Some((pythons, usual))
    }

    /// What `pip install` gives on Linux, which shows its CUDA and its companions. Empty where that has no solution.
    fn solution_on_pypi(&self, release: &Release) -> Result<Locked> {
        let Some((_, python)) = self.pythons(release, Subdir::Linux64) else { return Ok(Locked::default()) };
        let recipe = self.model_recipe();
        let mut inputs = Inputs::default();
        inputs.manifest.base = self.toolbox.context.directory.clone();
        inputs.manifest.conda.push(CondaRequirement::python(&python)?);
        inputs.pip.requirements.push(PipRequirement::parse(&format!("{}=={}", self.wanted.name, release.version))?);
        inputs.pip.requirements.extend(recipe.pip);
        let companions = recipe.wheels.iter().filter(|pin| pin.companion);
        inputs
            .pip
            .requirements
            .extend(companions.map(|pin| PipRequirement::built_in(&format!("{}>={}", pin.name, pin.version))));
        loop {
            let attempt = Attempt {
                toolbox: self.toolbox,
                sources: self.toolbox.context.sources()?,
                inputs: &inputs,
                template: None,
                recipe: &Recipe::default(),
                platform: Subdir::Linux64,
                previous: &Locked::default(),
                only_pip_changed: false,
                sibling: &Locked::default(),
            };
            match one_route::lock_without_builds(&attempt) {
                Err(error) if error.is_conflict() => {}
                solved => return solved,
            }
            // It may have no companion yet.
            if inputs.pip.requirements.pop_if(|last| framework::COMPANIONS.contains(&last.identity())).is_none() {
                return Ok(Locked::default());
            }
        }
    }

    fn template(
        &self,
        release: &Release,
        cuda: CudaVersion,
        index: Option<String>,
        on_pypi: &Locked,
    ) -> Option<Template> {
        let (pythons, python) = self.pythons(release, self.platform)?;
        let framework = Framework::new(&self.wanted.name, Version::of(&release.version).release());
        let pin = |name: &str, version| WheelPin {
            name: name.into(),
            version,
            index: index.clone(),
            companion: name != framework.name,
        };
        let companions =
            framework::COMPANIONS.into_iter().filter_map(|name| Some(pin(name, on_pypi.distribution_version(name)?)));
        let wheels = [pin(&framework.name, framework.version.clone())].into_iter().chain(companions).collect();
        Some(Template {
            name: TemplateName::new(format!("{}-{}-cu{}", framework.name, framework.version, cuda.compact())),
            aliases: Vec::new(),
            released: release.uploaded().map(|time| time.to_zoned(jiff::tz::TimeZone::UTC).date()),
            framework: Some(framework),
            cuda: Some(cuda),
            cudnn: None,
            python,
            pythons,
            routes: vec![Recipe { wheels, code: None, ..self.model_recipe() }],
            ..self.model.clone()
        })
    }
}
