//! Runs the checks on a staged generation, and tells whether it is worse than the current one.

use std::sync::Arc;

use crate::{
    diagnose::{
        checks::Status,
        diagnosis::Diagnosis,
        probes::{answers::Answers, gather::Scope},
    },
    env::store::{
        footprint::{Footprint, Side},
        generation::Generation,
    },
    model::{
        code::Code,
        error::Result,
        finding::{CheckId, Finding},
        fix::Action,
        lock::Note,
    },
    ops::{
        change::{
            held::Held,
            planning::{Plan, Wanted, Work},
            request::{self, ByHand, Motive},
        },
        report::Report,
    },
};

/// What the checks need to know of a candidate.
pub(super) struct Checker<'a> {
    pub held: &'a Held<'a>,
    pub plan: &'a Plan,
    pub generation: &'a Generation,
    /// What installing skipped.
    pub install_notes: &'a [Note],
    /// Whether it holds anything that was done by hand.
    pub has_users_work: bool,
}

pub struct Checked {
    pub report: Report,
    /// Whether the candidate fails a check that the current generation passes.
    pub is_regression: bool,
    /// To be stored with the generation.
    pub(super) answers: Option<Arc<Answers>>,
}

impl Checker<'_> {
    pub fn check(&self, scope: &Scope) -> Result<Checked> {
        let options = self.plan.options;
        let report_only = |report| Checked { report, is_regression: false, answers: None };
        let unchecked = |reason| report_only(Report::unchecked(self.generation, reason));
        let wanted = match &self.plan.work {
            Work::Return(_) => return Ok(unchecked("a rollback runs no checks")),
            Work::Keep(..) if !options.require_gpu && !options.always_check => {
                return Ok(unchecked(request::NOTHING_CHANGED));
            }
            Work::Keep(..) => return Ok(report_only(Report::of(self.diagnose(self.generation, scope)?))),
            Work::Reuse(_, wanted) | Work::Build { wanted, .. } => wanted,
        };
        let mut checked = if options.skip_checks {
            unchecked("--no-check was given")
        } else {
            self.held.session.reporter().step("Checking");
            let answers = self.answers(wanted)?.map(Arc::new);
            let diagnosis = self.diagnose(self.generation, &Scope { answers: answers.clone(), ..scope.clone() })?;
            Checked {
                is_regression: !options.keep_failed && self.is_regression(&diagnosis, scope)?,
                report: Report::of(diagnosis),
                answers,
            }
        };
        if matches!(self.plan.work, Work::Build { motive: Motive::Repair, .. }) {
            for finding in &mut checked.report.findings {
                finding.rule_out(
                    &Action::Repair,
                    "every file is as its package has it, so the fault is in what is locked",
                );
            }
        }
        let notes = self.notes(wanted)?.into_iter();
        checked.report.findings.extend(notes.map(|note| Finding::note(CheckId::Build, note.code, note.message)));
        Ok(checked)
    }

    /// The earlier answers that may stand for this generation. `None` where its own could not be trusted later.
    fn answers(&self, wanted: &Wanted) -> Result<Option<Answers>> {
        // What was done by hand is in no lock, and Windows names one file in too many ways.
        if self.has_users_work || cfg!(windows) {
            return Ok(None);
        }
        let options = self.plan.options;
        let runs_all = options.require_gpu || options.always_check || options.by_hand != ByHand::Carry;
        let candidate = self.generation;
        Ok(Some(match (&self.plan.work, &self.held.current) {
            _ if runs_all => Answers::none_yet(candidate),
            (Work::Reuse(..), _) => Answers::inherited(candidate, candidate, &Footprint::nothing()),
            (Work::Build { motive: Motive::Change, .. }, Some(current)) if current.is_complete() => {
                let old = Side { generation: current, lock: &current.lock()? };
                let footprint = Footprint::between(old, Side { generation: candidate, lock: &wanted.view.lock })?;
                Answers::inherited(candidate, current, &footprint)
            }
            _ => Answers::none_yet(candidate),
        }))
    }

    fn diagnose(&self, generation: &Generation, scope: &Scope) -> Result<Diagnosis> {
        let session = self.held.session;
        let mut subject = session.subject(generation)?;
        if let (Some(wanted), Some(managed)) = (self.plan.work.wanted(), &mut subject.managed)
            && generation.number == self.generation.number
        {
            managed.listed = wanted.view.lock.listed();
        }
        if let Some(wanted) = self.plan.work.wanted() {
            subject.set_entries(&wanted.view.inputs.manifest.entry);
        }
        Diagnosis::of(&subject, scope, &session.context)
    }

    fn is_regression(&self, diagnosis: &Diagnosis, scope: &Scope) -> Result<bool> {
        let failed = diagnosis.with_status(Status::Fail);
        match &self.held.current {
            Some(current) if !failed.is_empty() && current.is_complete() => Ok(self
                .diagnose(current, scope)?
                .with_status(Status::Pass)
                .iter()
                .any(|passed| failed.contains(passed))),
            _ => Ok(false),
        }
    }

    fn notes(&self, wanted: &Wanted) -> Result<Vec<Note>> {
        let mut notes = wanted.view.lock.platform(self.held.session.platform()?)?.notes.clone();
        notes.extend_from_slice(self.install_notes);
        let record = &self.generation.record;
        if let (Some(runtime), Some(built_with)) = (record.cuda_runtime(), record.built_with_cuda()) {
            let message =
                format!("this build was compiled with CUDA {built_with}, and runs on the environment's {runtime}");
            notes.push(Note::new(Code::BuiltWithOtherCuda, message));
        }
        Ok(notes)
    }
}
