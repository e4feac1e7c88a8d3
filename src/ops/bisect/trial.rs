//! Installs one step in a candidate of its own, runs the command there, and deletes the candidate.

use std::{ffi::OsString, io};

use serde::Serialize;

use crate::{
    model::{
        error::{Error, Result},
        package_list::PackageSummary,
        variant,
        version::Version,
    },
    ops::{
        bisect::{halving::Verdict, steps::Step},
        change::{
            candidate::Candidate,
            held::Held,
            planning,
            request::{ChangeOptions, LockSource, Request},
        },
        mend::{
            draft::Draft,
            rounds,
            solving::{self, Solver},
        },
        project_lock::Resolved,
    },
    util::{interrupt, os, redact},
};

/// As for `git bisect run`.
const CANNOT_TELL: u8 = 125;
const STOP_FROM: u8 = 128;

pub struct Prepared {
    draft: Draft,
    resolution: Resolved,
    pub packages: Vec<PackageSummary>,
}

#[derive(Clone, Serialize)]
pub struct Trial {
    pub step: String,
    pub verdict: Verdict,
    /// The command's, if it ran.
    pub status: Option<u8>,
    /// Why it did not.
    pub reason: Option<String>,
    #[serde(skip)]
    pub packages: Vec<PackageSummary>,
}

pub struct Laboratory<'a> {
    /// Not the user's environment, but one that never gets a current generation.
    pub held: &'a Held<'a>,
    pub solver: Solver<'a>,
    pub base: Draft,
    pub python: Option<Version>,
    pub command: &'a [OsString],
    pub trials: Vec<Trial>,
}

impl Laboratory<'_> {
    pub fn prepare(&self, step: &Step) -> Result<Prepared> {
        let session = self.held.session;
        let mut draft = step.draft(session, &self.base, self.python.as_ref())?;
        let resolution = self.solver.solve(&mut draft)?;
        let packages = resolution.locks.variant(variant::DEFAULT)?.platform(session.platform()?)?.packages();
        Ok(Prepared { draft, resolution, packages })
    }

    pub fn download_bytes(&self, prepared: &Prepared) -> Result<u64> {
        let (_, estimate) = self.solver.preview(&prepared.draft, &prepared.resolution.locks, variant::DEFAULT)?;
        Ok(estimate.download_bytes)
    }

    pub fn judge(&mut self, step: &Step, prepared: Result<Prepared>) -> Result<Trial> {
        let trial = match prepared.and_then(|prepared| self.run(step, prepared)) {
            Err(error) if rounds::is_a_dead_end(&error) || error.is_unavailable() && !error.is_source_unreachable() => {
                let reason = Some(redact::text(&solving::summary(&error)));
                Trial { step: step.to_string(), verdict: Verdict::Skip, status: None, reason, packages: Vec::new() }
            }
            other => other?,
        };
        let outcome = match trial.verdict {
            Verdict::Good => "good".into(),
            Verdict::Bad => "bad".into(),
            Verdict::Skip => format!("skipped: {}", trial.reason.as_deref().unwrap_or("the command cannot tell")),
        };
        self.held.session.reporter().inform(&format!("{step}: {outcome}"));
        self.trials.push(trial.clone());
        Ok(trial)
    }

    fn run(&self, step: &Step, Prepared { draft, resolution, packages }: Prepared) -> Result<Trial> {
        // On most days nothing comes out that this environment has.
        if let Some(same) = self.trials.iter().find(|trial| trial.status.is_some() && trial.packages == packages) {
            return Ok(Trial { step: step.to_string(), ..same.clone() });
        }
        let request = Request::new(&draft.text()?, LockSource::Resolved(resolution), ChangeOptions::default());
        let candidate = Candidate::stage(self.held, planning::plan(self.held, request)?)?;
        let Some((program, arguments)) = self.command.split_first() else {
            unreachable!("the parser requires a command")
        };
        let ran = candidate.command(program)?.args(arguments).stdout(io::stderr()).status();
        interrupt::check()?;
        let cannot_start = |reason| Error::BisectFailed {
            problem: format!("cannot start `{}`: {reason}", program.display()),
            hint: "give a program of the environment or on PATH; run a script as `python FILE`",
        };
        let status = os::exit_code(ran.map_err(cannot_start)?);
        let verdict = match status {
            0 => Verdict::Good,
            CANNOT_TELL => Verdict::Skip,
            STOP_FROM.. => {
                return Err(Error::BisectFailed {
                    problem: format!("the command ended with status {status} on {step}, which stops the search"),
                    hint: "to count a crash as bad, run it as: sh -c 'CMD || exit 1'",
                });
            }
            _ => Verdict::Bad,
        };
        Ok(Trial { step: step.to_string(), verdict, status: Some(status), reason: None, packages })
    }
}
