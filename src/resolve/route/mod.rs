//! One platform by one route: conda first, then PyPI on top of it.

mod conda_half;
mod pypi_half;

use jiff::Timestamp;
use rattler_conda_types::Subdir;

use super::own;
use crate::{
    catalog::{Recipe, Template},
    context::Context,
    error::{Error, Result},
    lock::{Locked, Note, PypiPackage},
    packages::names,
    settings::Sources,
    spec::{self, Spec, pip::Input},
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
    /// True while resolving the environment for build scripts, which cannot have one in turn.
    pub is_for_builds: bool,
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
}

fn left_out(name: &str, recipe: &Recipe) -> Note {
    Note::new(
        "companion-missing",
        format!("{name} is left out: the {} route has no build of it that matches", recipe.route),
    )
}
