//! Where nothing names a Python, takes the newest that the PyPI requirements have wheels for.

use jiff::Timestamp;

use crate::{
    discover::intent,
    model::{
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        errors::{conflict::Conflict, solve::Trouble},
        lock::Locked,
        pip_requirement::PipRequirement,
        version::Version,
    },
    resolve::{
        attempt::Attempt,
        one_route,
        releases::{self, Release},
    },
};

/// Each costs a solve, and perhaps a download of that Python.
const PYTHONS_TRIED: usize = 4;
pub const OLDEST_MINOR: u32 = 6;
/// 3.12 dropped distutils, and with it many old `setup.py` files.
const LAST_MINOR_WITH_DISTUTILS: u32 = 11;
/// 2 October 2023.
const RELEASE_OF_3_12: Timestamp = Timestamp::constant(1_696_204_800, 0);

/// Runs `lock` with the best Python; again with another, if the result shows more of what is needed.
pub fn lock_with_best(attempt: &Attempt, lock: impl Fn(&Attempt) -> Result<Locked>) -> Result<Locked> {
    if !is_open(attempt) {
        return lock(attempt);
    }
    let Some(newest) = one_route::try_conda(attempt)?.python_version() else { return lock(attempt) };
    let mut choice = Choice::among_those_up_to(attempt, &newest)?;
    let mut outcomes = Vec::new();
    while let Some(python) = choice.best().filter(|_| outcomes.len() < PYTHONS_TRIED) {
        let mut recipe = attempt.recipe.clone();
        recipe.conda.push(CondaRequirement::built_in(format!("python {python}.*")));
        let outcome = lock(&Attempt { recipe: &recipe, ..*attempt });
        let is_settled = choice.learn(&python, &outcome)?;
        outcomes.push(outcome);
        if is_settled {
            break;
        }
    }
    if outcomes.is_empty() {
        return lock(attempt);
    }
    // The last solution has the most wheels; with none, the first failure is about the likeliest Python.
    let position = outcomes.iter().rposition(Result::is_ok).unwrap_or(0);
    outcomes.swap_remove(position)
}

fn is_open(attempt: &Attempt) -> bool {
    let names_a_series = attempt.manifest().python_pin().is_some_and(|pin| pin.numbers().len() > 1);
    attempt.template.is_none()
        && !names_a_series
        && attempt.previous.python_version().is_none()
        && !attempt.inputs.pip.requirements.is_empty()
}

struct Choice<'a> {
    attempt: &'a Attempt<'a>,
    /// Those that are left, the oldest first.
    pythons: Vec<Version>,
    /// For each package that has wheels, the releases that may be taken, the oldest first.
    needs: Vec<Vec<Release>>,
    /// Whether a pinned release has only sources, from before 3.12. Those may build on a later Python, and then not import.
    has_old_sources: bool,
}

impl<'a> Choice<'a> {
    fn among_those_up_to(attempt: &'a Attempt<'a>, newest: &Version) -> Result<Self> {
        let range = attempt.asked().in_conda(&["python"]).and_then(CondaRequirement::versions);
        let pythons = (OLDEST_MINOR..=newest.minor()).map(|minor| Version::from_numbers(&[newest.major(), minor]));
        let allowed = pythons.filter(|python| range.as_ref().is_none_or(|range| intent::allows_python(range, python)));
        let mut choice = Self { attempt, pythons: allowed.collect(), needs: Vec::new(), has_old_sources: false };
        let named: Vec<_> =
            attempt.asked().of_pip().filter(|asked| !asked.is_direct() && !asked.has_marker()).cloned().collect();
        for (asked, releases) in named.iter().zip(choice.releases_of(&named)?) {
            choice.has_old_sources |= asked.pin().is_some() && releases.iter().any(is_old_source);
            choice.add_need(releases);
        }
        Ok(choice)
    }

    fn add_need(&mut self, releases: Vec<Release>) {
        if releases.last().is_some_and(Release::has_wheels) {
            self.needs.push(releases);
        }
    }

    fn add_needs(&mut self, requirements: &[PipRequirement]) -> Result<()> {
        for releases in self.releases_of(requirements)? {
            self.add_need(releases);
        }
        Ok(())
    }

    /// Those that each requirement may take.
    fn releases_of(&self, requirements: &[PipRequirement]) -> Result<Vec<Vec<Release>>> {
        let as_of = self.attempt.manifest().cutoff();
        let names: Vec<_> = requirements.iter().map(PipRequirement::identity).collect();
        let listed = releases::on_indexes(self.attempt.context(), &self.attempt.inputs.pip, &names)?;
        let mut allowed = Vec::new();
        for (asked, releases) in requirements.iter().zip(listed) {
            let mut releases = releases.unwrap_or_default();
            releases.retain(|release| match asked.pin() {
                Some(pin) => pin.clone().without_local() == release.version,
                None => {
                    asked.versions().is_some_and(|range| range.contains(&release.version))
                        && release.is_regular()
                        && as_of.is_none_or(|as_of| release.uploaded() <= Some(as_of))
                }
            });
            allowed.push(releases);
        }
        Ok(allowed)
    }

    /// Most packages with any wheel; then a Python for old sources; then most with a wheel of their newest release; then the newest.
    fn best(&self) -> Option<Version> {
        let score = |python: &&Version| {
            let suits = |release: &Release| release.has_wheel_for(python, self.attempt.platform);
            let with_any = self.needs.iter().filter(|releases| releases.iter().any(suits)).count();
            let suits_sources = !self.has_old_sources || python.minor() <= LAST_MINOR_WITH_DISTUTILS;
            let with_newest = self.needs.iter().filter(|releases| releases.last().is_some_and(suits)).count();
            (with_any, suits_sources, with_newest)
        };
        self.pythons.iter().max_by_key(score).cloned()
    }

    /// Says whether this outcome stands.
    fn learn(&mut self, python: &Version, outcome: &Result<Locked>) -> Result<bool> {
        let as_pin = |name: &str, version: &Option<String>| {
            PipRequirement::parse(&format!("{name}=={}", version.as_ref()?)).ok()
        };
        let error = match outcome {
            Ok(locked) => {
                let built = locked
                    .pypi
                    .iter()
                    .filter(|package| !package.is_wheel() && package.is_as_on_pypi(&self.attempt.inputs.pip));
                self.add_needs(
                    &built.filter_map(|package| as_pin(&package.name, &package.version)).collect::<Vec<_>>(),
                )?;
                return Ok(self.best().as_ref() == Some(python));
            }
            Err(error) => error,
        };
        if let Some(failure) = error.pypi_failure().filter(|failure| failure.trouble == Trouble::BuildFailed) {
            self.add_needs(
                failure.building.as_ref().and_then(|name| as_pin(name, &failure.building_version)).as_slice(),
            )?;
            if self.best().as_ref() != Some(python) {
                return Ok(false);
            }
            self.pythons.retain(|other| other.minor() <= LAST_MINOR_WITH_DISTUTILS);
            return Ok(python.minor() <= LAST_MINOR_WITH_DISTUTILS);
        }
        self.pythons.retain(|other| other < python);
        Ok(!may_be_pythons_fault(error))
    }
}

fn is_old_source(release: &Release) -> bool {
    !release.has_wheels() && release.uploaded().is_some_and(|day| day < RELEASE_OF_3_12)
}

fn may_be_pythons_fault(error: &Error) -> bool {
    match error.conflict() {
        Some(Conflict::Pypi { report, .. }) => report.is_about_python,
        Some(
            Conflict::Conda { .. }
            | Conflict::CondaUnavailable { .. }
            | Conflict::NoWheel { .. }
            | Conflict::NoFile { .. },
        ) => true,
        _ => false,
    }
}
