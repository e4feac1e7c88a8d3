//! Stages a draft, checks it and mends it, again and again. Only the best result is committed.

use std::time::{Duration, Instant};

use crate::{
    diagnose::{checks::Status, probes::gather::Scope},
    discover::repairs::Repairs,
    model::{
        error::{Error, Result},
        errors::install::InstallError,
        finding::CheckId,
    },
    ops::{
        change::{
            candidate::Candidate,
            checking::Checked,
            held::Held,
            planning,
            request::{ChangeOptions, LockSource, Outcome, Request},
        },
        mend::{
            after_build,
            after_check::Fixer,
            draft::Draft,
            solving::{self, Solver},
        },
        project_lock::Resolved,
        report::{Overall, Report},
    },
    util::text,
};

/// No round starts beyond these. One that has started is finished.
const MOST_ROUNDS: usize = 10;
const MOST_TIME: Duration = Duration::from_secs(30 * 60);
const MOST_DOWNLOADED: u64 = 20_000_000_000;
/// Each is another package that does not build.
const MOST_FAILED_BUILDS: usize = 12;

pub struct Mending<'a> {
    pub held: &'a Held<'a>,
    pub solver: Solver<'a>,
    pub options: ChangeOptions,
    pub scope: Scope,
    /// False where the user has named the template.
    pub may_move: bool,
}

pub struct Mended {
    pub outcome: Outcome,
    pub repairs: Repairs,
    pub rounds: usize,
    /// Why it stopped, if the result still fails.
    pub gave_up: Option<String>,
}

impl Mended {
    pub fn without_mending(outcome: Outcome) -> Self {
        Self { outcome, repairs: Repairs::default(), rounds: 1, gave_up: None }
    }
}

/// What is wrong with a result, the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Badness {
    failed_checks_of_the_framework: usize,
    names_not_found: usize,
    errors: usize,
    losses: usize,
}

struct Round {
    draft: Draft,
    resolution: Resolved,
    checked: Checked,
    badness: Badness,
}

impl<'a> Mending<'a> {
    /// If not even the first round installs, `draft` is left as far as it got.
    pub fn run(&self, draft: &mut Draft) -> Result<Mended> {
        let started = Instant::now();
        let mut downloaded = 0;
        let (candidate, mut best) = self.round(draft, &mut downloaded)?;
        let mut fixer = Fixer::new(self.held.session, draft, self.may_move && self.held.environment.variant.is_none())?;
        let mut staged_best = Some(candidate);
        let mut latest: Option<Round> = None;
        let mut rounds = 1;
        let gave_up = loop {
            if best.checked.report.overall() != Overall::Fail {
                break None;
            } else if rounds == MOST_ROUNDS || started.elapsed() > MOST_TIME || downloaded > MOST_DOWNLOADED {
                let minutes = MOST_TIME.as_secs() / 60;
                let bytes = text::bytes(MOST_DOWNLOADED);
                break Some(format!(
                    "it has reached a limit: {MOST_ROUNDS} rounds, {minutes} minutes or {bytes} downloaded"
                ));
            }
            // A fix may only uncover the next fault, so a round that is no better is followed up all the same.
            let mut next = None;
            if let Some(latest) = latest.take() {
                next = self.announced(&mut fixer, &latest)?;
            }
            if next.is_none() {
                next = self.announced(&mut fixer, &best)?;
            }
            let Some(mut next) = next else { break Some("no fix is left to try".into()) };
            staged_best = None;
            rounds += 1;
            match self.round(&mut next, &mut downloaded) {
                Ok((candidate, round))
                    if round.badness < best.badness || round.checked.report.overall() != Overall::Fail =>
                {
                    staged_best = Some(candidate);
                    best = round;
                }
                Ok((_, round)) => latest = Some(round),
                Err(error) if is_a_dead_end(&error) => tracing::info!("that fix does not install: {error}"),
                Err(error) => return Err(error),
            }
        };
        self.commit(staged_best, best, rounds, gave_up)
    }

    fn announced(&self, fixer: &mut Fixer, round: &Round) -> Result<Option<Draft>> {
        let next = fixer.mended(&round.draft, &round.checked.report)?;
        for repair in next.iter().flat_map(|next| &next.repairs.0[round.draft.repairs.0.len()..]) {
            self.held.session.reporter().step(&format!("Mending: {} ({})", repair.change, repair.reason));
        }
        Ok(next)
    }

    fn round(&self, draft: &mut Draft, downloaded: &mut u64) -> Result<(Candidate<'a>, Round)> {
        let session = self.held.session;
        let mut failed_builds = 0;
        let (candidate, resolution) = loop {
            let resolution = self.solver.solve(draft)?;
            let (_, estimate) = self.solver.preview(draft, &resolution.locks, self.held.environment.variant_name())?;
            *downloaded += estimate.download_bytes;
            match self.stage(draft, &resolution) {
                Ok(candidate) => break (candidate, resolution),
                Err(error) if failed_builds < MOST_FAILED_BUILDS && after_build::give_way(session, draft, &error)? => {
                    tracing::info!("the candidate does not install: {error}");
                    failed_builds += 1;
                }
                Err(error) => return Err(error),
            }
        };
        let checked = candidate.check_with(&self.scope)?;
        let badness = Badness::of(&checked.report, draft);
        Ok((candidate, Round { draft: draft.clone(), resolution, checked, badness }))
    }

    fn stage(&self, draft: &Draft, resolution: &Resolved) -> Result<Candidate<'a>> {
        let request = Request::new(&draft.text()?, LockSource::Resolved(resolution.clone()), self.options);
        Candidate::stage(self.held, planning::plan(self.held, request)?)
    }

    fn commit(&self, staged: Option<Candidate>, best: Round, rounds: usize, gave_up: Option<String>) -> Result<Mended> {
        let (candidate, mut checked) = match staged {
            Some(candidate) => (candidate, best.checked),
            None => {
                self.held.session.reporter().step("Going back to the best result");
                let candidate = self.stage(&best.draft, &best.resolution)?;
                let checked = candidate.check_with(&self.scope)?;
                (candidate, checked)
            }
        };
        for loss in best.draft.losses {
            checked.report.add(loss);
        }
        Ok(Mended { outcome: candidate.commit(checked)?, repairs: best.draft.repairs, rounds, gave_up })
    }
}

impl Badness {
    fn of(report: &Report, draft: &Draft) -> Self {
        let failed = report.with_status(Status::Fail);
        let project = report.facts.project.as_ref();
        Self {
            failed_checks_of_the_framework: failed
                .iter()
                .filter(|id| !matches!(id, CheckId::Packages | CheckId::Project))
                .count(),
            names_not_found: project.map_or(0, |run| run.wanted.saturating_sub(run.found.unwrap_or(0))),
            errors: report.findings.iter().filter(|finding| finding.is_error()).count(),
            losses: draft.losses.len(),
        }
    }
}

/// The draft cannot be installed, though another may be.
pub fn is_a_dead_end(error: &Error) -> bool {
    solving::is_about_requirements(error)
        || matches!(error.root(), Error::Misfit(_) | Error::Install(InstallError::ToolchainMissing { .. }))
}
