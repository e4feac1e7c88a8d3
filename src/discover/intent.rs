//! The framework and the CUDA that a file's author meant, and the templates that honour them.

use std::cmp::Reverse;

use jiff::civil::Date;
use rattler_conda_types::{ParseStrictness, Subdir, VersionSpec};
use serde::Serialize;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    discover::formats::declared::Declared,
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::Result,
        errors::solve::SolveError,
        framework::{self, Framework},
        inference::Asked,
        pip_requirement::PipRequirement,
        route::Route,
        template::{Recipe, Template},
        version::Version,
    },
    regex,
};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Intent {
    pub framework: Option<&'static str>,
    /// As written, such as `1.12.*` or `>=2.5.0`.
    pub version: Option<String>,
    pub cuda: Option<CudaVersion>,
    pub python: Option<String>,
    /// What in the file tells the CUDA.
    pub cuda_from: Option<String>,
    #[serde(skip)]
    pub is_from_pip: bool,
    #[serde(skip)]
    pub wants_cpu: bool,
}

fn pip_version(asked: &PipRequirement) -> Option<String> {
    if let Some(pin) = asked.pin() {
        return Some(pin.clone().without_local().to_string());
    }
    match asked.versions() {
        Some(range) if !range.is_empty() => Some(range.to_string().replace(' ', "").trim_start_matches("==").into()),
        _ => Some(regex!(r"/[a-z_]+-([0-9][0-9.]*[0-9])[^/]*\.whl").captures(asked.as_str())?[1].into()),
    }
}

impl Intent {
    pub fn of(declared: &Declared, platform: Subdir) -> Self {
        let asked = declared.asked(platform);
        let stated_range = declared.python_range.clone().filter(|range| !range.trim().is_empty());
        let python = asked.in_conda(&["python"]).and_then(CondaRequirement::versions).or(stated_range);
        let (cuda, cuda_from) = asked.likely_cuda().map(|clue| (clue.cuda, clue.source)).unzip();
        let mut intent = Self { python, cuda, cuda_from, ..Self::default() };
        let mut says_cpu = asked.in_conda(&["cpuonly"]).is_some();
        if let Some(entry) = asked.framework() {
            intent.framework = Some(entry.name);
            intent.version = if entry.pip_decides() {
                entry.pip.and_then(pip_version)
            } else {
                entry.conda.and_then(CondaRequirement::versions)
            };
            intent.is_from_pip = entry.pip_decides() && entry.conda.is_none();
            says_cpu |= entry.conda.is_some_and(CondaRequirement::is_cpu_build);
            says_cpu |=
                entry.pip.is_some_and(|asked| asked.as_str().contains("+cpu") || asked.is_named("tensorflow-cpu"));
        }
        // An export shows what the author got, which need not be what they wanted.
        intent.wants_cpu = says_cpu && cuda.is_none() && !declared.is_export;
        intent
    }

    /// The framework and the version that the file's range starts with.
    pub fn release(&self) -> Option<Framework> {
        let version = self.version.as_deref().unwrap_or_default().trim_start_matches(['>', '=', '<', '~']);
        Some(Framework::new(self.framework?, Version::of(version)))
    }

    fn allows_version(&self, version: &Version) -> bool {
        match self.version.as_deref() {
            None => true,
            Some(exact) if exact.starts_with(|c: char| c.is_ascii_digit()) && !exact.contains(['*', ',', '|']) => {
                Version::of(exact) == *version
            }
            Some(range) => allows(range, version.as_str()),
        }
    }

    /// Only torch is built once for each CUDA; the others take any of their major version.
    fn allows_cuda(&self, built_for: CudaVersion) -> bool {
        self.cuda.is_none_or(|cuda| {
            if self.framework == Some(framework::TORCH) {
                cuda.includes(built_for)
            } else {
                cuda.major() == built_for.major()
            }
        })
    }

    pub fn refuse_nightly(&self, catalog: &Catalog) -> Result<()> {
        let is_nightly =
            self.version.as_ref().is_some_and(|version| regex!(r"^[0-9.]+?\.?(dev|a0)[0-9]*").is_match(version));
        if !is_nightly {
            return Ok(());
        }
        let Some(release) = self.release() else { return Ok(()) };
        let nearest = catalog.nearest_to(&release, self.cuda).into_iter().next();
        let hint = match nearest {
            Some(template) => format!(
                "the nearest release is {}: run the command again with --template {}",
                template.summary(),
                template.name
            ),
            None => "ask for a release".into(),
        };
        Err(SolveError::NightlyGone {
            build: release.to_string(),
            nearest: nearest.map(|template| template.name.clone()),
            hint,
        }
        .into())
    }

    /// The templates of an allowed version and CUDA, the likeliest first.
    pub fn templates(&self, asked: Asked, fit: &Fit) -> Vec<Template> {
        let mut allowed = fit.catalog.of_framework(self.framework.unwrap_or_default());
        allowed.retain(|(template, version)| {
            self.allows_version(version)
                && template.cuda.is_some_and(|cuda| self.allows_cuda(cuda))
                && template.recipes(fit.platform).next().is_some()
        });
        let pins = pins_of(asked);
        allowed.sort_by_cached_key(|(template, version)| {
            let wheels = template.recipe(fit.platform, Route::Wheels);
            let is_usual = if self.is_from_pip {
                wheels.is_some_and(Recipe::is_on_pypi)
            } else {
                fit.catalog.has_default_cuda(template)
            };
            Rank {
                contradicts_a_companion: wheels.is_some_and(|recipe| contradicts_a_companion(recipe, &pins))
                    || (template.is_of(framework::JAX)
                        && pins.iter().any(|(name, pin)| name == "jaxlib" && !version.starts_with(pin))),
                lacks_the_python: self
                    .python
                    .as_ref()
                    .is_some_and(|asked| !template.pythons.iter().any(|python| allows_python(asked, python))),
                is_lts: template
                    .routes
                    .iter()
                    .flat_map(|recipe| &recipe.channels)
                    .any(|channel| channel.ends_with("lts")),
                released_too_late: template
                    .released
                    .filter(|day| asked.manifest.as_of.is_some_and(|limit| *day > limit)),
                is_misfit: !fit.accepts(template),
                version: Reverse((*version).clone()),
                is_unusual: !is_usual,
                cuda: Reverse(template.cuda),
            }
        });
        allowed.into_iter().map(|(template, _)| template.clone()).collect()
    }
}

/// What speaks against a template, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    contradicts_a_companion: bool,
    lacks_the_python: bool,
    is_lts: bool,
    /// Of those after `as-of`, the earliest is the nearest.
    released_too_late: Option<Date>,
    is_misfit: bool,
    version: Reverse<Version>,
    is_unusual: bool,
    cuda: Reverse<Option<CudaVersion>>,
}

/// The name and the version of each requirement that allows only one.
pub fn pins_of(asked: Asked) -> Vec<(String, Version)> {
    let in_pip = asked.of_pip().filter_map(|asked| Some((asked.name()?.into(), Version::of(asked.pin()?))));
    let in_conda = asked.manifest.conda.iter().filter_map(|asked| Some((asked.name().into(), asked.pin()?)));
    in_pip.chain(in_conda).collect()
}

fn contradicts_a_companion(recipe: &Recipe, pins: &[(String, Version)]) -> bool {
    let mut companions = recipe.wheels.iter().filter(|wheel| wheel.companion);
    companions.any(|wheel| pins.iter().any(|(name, pin)| *name == wheel.name && !wheel.version.starts_with(pin)))
}

/// conda's ranges and pip's are alike enough for plain release numbers.
fn allows(range: &str, version: &str) -> bool {
    match (VersionSpec::from_str(range, ParseStrictness::Lenient), version.parse()) {
        (Ok(range), Ok(version)) => range.matches(&version),
        _ => false,
    }
}

/// Whether what a file says of Python allows some release of a minor version.
pub fn allows_python(asked: &str, series: &Version) -> bool {
    let is_plain = asked.starts_with(|c: char| c.is_ascii_digit()) && asked.contains('.') && !asked.starts_with("3.*");
    if is_plain {
        return Version::of(asked).series() == *series;
    }
    [0, 99].iter().any(|patch| allows(asked, &format!("{series}.{patch}")))
}
