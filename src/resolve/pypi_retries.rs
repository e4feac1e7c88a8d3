//! Runs uv until it has an answer, giving way a little each time.

use std::path::PathBuf;

use crate::{
    model::{
        error::{Error, Result},
        errors::{
            conflict::{Conflict, DateTrouble},
            solve::Trouble,
        },
    },
    resolve::{
        build_tools::BuildTools,
        pypi_problem::{PypiProblem, Unisolated},
        pypi_solve::{self, Answer},
    },
    util::variables::Variables,
};

/// A Python that has torch, and the variables to run build scripts under.
pub struct BuildEnvironment {
    pub python: PathBuf,
    pub variables: Variables,
}

/// Installs one; absent where no build script may have one.
pub type MakeEnvironment<'a> = Option<&'a dyn Fn() -> Result<BuildEnvironment>>;

/// With no solution, pip may take over what conda only pulled in; then packages may be later than `as-of`; then both.
pub fn solve(problem: &mut PypiProblem, make_environment: MakeEnvironment) -> Result<Answer> {
    let mut solved = with_undated(problem, make_environment);
    let mut trouble = date_trouble(&solved);
    if solved.as_ref().is_err_and(Error::is_conflict) && !problem.frees_pulled_in {
        tracing::info!("no solution on PyPI; trying again with conda's versions free");
        problem.frees_pulled_in = true;
        solved = with_undated(problem, make_environment);
        trouble.too_new.extend(date_trouble(&solved).too_new);
    }
    for frees_pulled_in in [false, true] {
        if solved.is_ok() || trouble.too_new.is_empty() {
            break;
        }
        problem.frees_pulled_in = frees_pulled_in;
        problem.dates.forget_later();
        solved = with_undated(problem, make_environment);
        while solved.is_err() && problem.dates.allow_later(&date_trouble(&solved)) {
            solved = with_undated(problem, make_environment);
        }
    }
    solved
}

fn date_trouble(solved: &Result<Answer>) -> DateTrouble {
    match solved {
        Ok(answer) => answer.dates.clone(),
        Err(error) => match (error.conflict(), error.pypi_failure()) {
            (Some(Conflict::Pypi { report, .. }), _) => report.dates.clone(),
            (_, Some(failure)) => failure.dates.clone(),
            _ => DateTrouble::default(),
        },
    }
}

/// Also after a success, since another index's dated namesake may have taken an undated package's place.
fn with_undated(problem: &mut PypiProblem, make_environment: MakeEnvironment) -> Result<Answer> {
    loop {
        let solved = with_builds(problem, make_environment);
        if !problem.dates.exempt_undated(&date_trouble(&solved)) {
            return solved;
        }
    }
}

struct FailedBuild {
    script: Unisolated,
    tools: BuildTools,
    error: Error,
}

/// A build script that imports torch gets an environment that has it, and one that fails gets older build tools.
fn with_builds(problem: &mut PypiProblem, make_environment: MakeEnvironment) -> Result<Answer> {
    let mut failed_builds: Vec<FailedBuild> = Vec::new();
    loop {
        let error = match pypi_solve::solve(problem) {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let Some(failure) = error.pypi_failure() else { return Err(error) };
        let script = failure.building.clone().map_or(Unisolated::All, Unisolated::Package);
        let is_isolated = !problem.unisolated.contains(&script);
        match (failure.trouble, make_environment) {
            (Trouble::NeedsEnvironment, Some(make_environment)) if is_isolated => {
                if problem.unisolated.is_empty() {
                    let environment = make_environment()?;
                    problem.python = environment.python;
                    problem.variables = environment.variables;
                }
                problem.unisolated.push(script);
            }
            (Trouble::BuildFailed, _) if is_isolated => {
                failed_builds.push(FailedBuild { script: script.clone(), tools: problem.build_tools, error });
                let has_failed =
                    |tools| failed_builds.iter().any(|failed| failed.script == script && failed.tools == tools);
                let untried = BuildTools::all_for(&problem.target.python).iter().find(|tools| !has_failed(**tools));
                problem.build_tools = untried.copied().unwrap_or_default();
                if untried.is_none() {
                    let first = failed_builds.iter().position(|failed| failed.script == script).unwrap_or_default();
                    return Err(failed_builds.swap_remove(first).error);
                }
            }
            _ => return Err(error),
        }
    }
}
