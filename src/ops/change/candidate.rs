//! A generation that can be run and checked, and that is not current until it is committed.

use std::{ffi::OsStr, path::PathBuf, process::Command, sync::Arc};

use jiff::Timestamp;

use crate::{
    diagnose::{
        checks::Status,
        diagnosis::Diagnosis,
        probes::{answers::Answers, gather::Scope},
    },
    env::{
        activation::activate,
        by_hand::{
            adoption,
            carry::{Carrier, Handover},
            retention,
        },
        install::{
            bytecode, describe,
            fill::{self, Filled},
        },
        store::{
            footprint::{Footprint, Side},
            generation::Generation,
            inventory::Inventory,
            journal, lifecycle,
            record::Record,
            stamp::Stamp,
            trust,
        },
    },
    model::{
        code::Code,
        error::Result,
        errors::install::InstallError,
        finding::{CheckId, Finding},
        fix::Action,
        lock::{Locked, Note},
        processor,
    },
    ops::{
        change::{
            by_hand, freshness,
            held::Held,
            planning::{Plan, Wanted, Work},
            request::{self, ByHand, Conclusion, Motive, Outcome},
        },
        report::{Overall, Report},
        session::Session,
    },
    sources::cache::{cache_entry::Scrutiny, fetch},
    util::{
        file_lock::{Access, FileLock},
        interrupt, redact,
    },
};

/// One that was built and never committed is deleted when this is dropped.
pub struct Candidate<'a> {
    held: &'a Held<'a>,
    plan: Plan,
    generation: Generation,
    /// On what installing skipped.
    notes: Vec<Note>,
    handover: Handover,
    _cache: Option<FileLock>,
}

pub struct Checked {
    pub report: Report,
    /// Whether the candidate fails a check that the current generation passes.
    pub is_regression: bool,
    /// To be stored with the generation.
    answers: Option<Arc<Answers>>,
}

impl<'a> Candidate<'a> {
    /// Builds it beside the current generation, where the plan takes a new one.
    pub fn stage(held: &'a Held<'a>, plan: Plan) -> Result<Self> {
        let session = held.session;
        let (generation, _cache) = match &plan.work {
            Work::Keep(generation, _) | Work::Return(generation) => (generation.clone(), None),
            Work::Reuse(generation, wanted) => {
                require_able_machine(session, wanted.view.lock.platform(session.platform()?)?)?;
                session.reporter().step(&format!("Generation {} has these packages already", generation.number));
                (generation.clone(), None)
            }
            Work::Build { wanted, motive, .. } => {
                let cache = fetch::lock_cache(&session.context, Access::Shared)?;
                (download_and_begin(held, wanted, *motive)?, Some(cache))
            }
        };
        let mut candidate = Self { held, plan, generation, notes: Vec::new(), handover: Handover::default(), _cache };
        candidate.fill()?;
        Ok(candidate)
    }

    fn fill(&mut self) -> Result<()> {
        let Work::Build { wanted, by_hand, adopted, motive } = &self.plan.work else { return Ok(()) };
        let session = self.held.session;
        let installation = session.installation(&wanted.view.inputs, &wanted.view.lock)?;
        let Filled { notes, inventory } = fill::generation(&installation, &mut self.generation)?;
        self.notes = notes;
        let Some(old) = self.held.current.as_ref().filter(|_| self.plan.options.by_hand != ByHand::Discard) else {
            return Ok(());
        };
        adoption::require_same_code(adopted, old, &self.generation)?;
        if !by_hand.carried.is_empty() {
            let names = by_hand.carried.names().join(", ");
            let selector = old.environment.selector();
            session.reporter().step(&format!(
                "Keeping what was installed by hand: {names} (`cuenv sync{selector} --adopt` adds it to the dependencies)"
            ));
        }
        let old_inventory = Inventory::of(old)?;
        let is_repair = *motive == Motive::Repair;
        if !is_repair {
            bytecode::hand_on(old, &old_inventory, &self.generation, &inventory);
        }
        let carrier = Carrier::new(old, old_inventory, &self.generation, inventory)?;
        self.handover = carrier.carry(by_hand, !is_repair)?;
        Ok(())
    }

    pub fn prefix(&self) -> PathBuf {
        self.generation.prefix()
    }

    /// A command that runs in it, as it would under `cuenv run`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        Ok(activate::for_own_use(&self.held.session.context, &self.generation)?.command(program))
    }

    pub fn check(&self) -> Result<Checked> {
        self.check_with(&Scope::default())
    }

    pub fn check_with(&self, scope: &Scope) -> Result<Checked> {
        let options = self.plan.options;
        let only = |report| Checked { report, is_regression: false, answers: None };
        let unchecked = |reason| only(Report::unchecked(&self.generation, reason));
        let wanted = match &self.plan.work {
            Work::Return(_) => return Ok(unchecked("a rollback runs no checks")),
            Work::Keep(..) if !options.require_gpu && !options.always_check => {
                return Ok(unchecked(request::NOTHING_CHANGED));
            }
            Work::Keep(..) => return Ok(only(Report::of(self.diagnose(&self.generation, scope)?))),
            Work::Reuse(_, wanted) | Work::Build { wanted, .. } => wanted,
        };
        let mut checked = if options.skip_checks {
            unchecked("--no-check was given")
        } else {
            self.held.session.reporter().step("Checking");
            let answers = self.answers(wanted)?.map(Arc::new);
            let diagnosis = self.diagnose(&self.generation, &Scope { answers: answers.clone(), ..scope.clone() })?;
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
        if self.handover.has_users_work || cfg!(windows) {
            return Ok(None);
        }
        let options = self.plan.options;
        let runs_all = options.require_gpu || options.always_check || options.by_hand != ByHand::Carry;
        let candidate = &self.generation;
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
        let mut notes = [&wanted.view.lock.platform(self.held.session.platform()?)?.notes[..], &self.notes].concat();
        let record = &self.generation.record;
        if let (Some(runtime), Some(built_with)) = (record.cuda_runtime(), record.built_with_cuda()) {
            let message =
                format!("this build was compiled with CUDA {built_with}, and runs on the environment's {runtime}");
            notes.push(Note::new(Code::BuiltWithOtherCuda, message));
        }
        Ok(notes)
    }

    /// Makes it current, unless it is a regression.
    pub fn commit(mut self, checked: Checked) -> Result<Outcome> {
        interrupt::check()?;
        let held = self.held;
        let (conclusion, generation) = match &held.current {
            Some(current) if checked.is_regression => (Conclusion::Refused, current.number),
            _ => (self.switch(&checked)?, self.generation.number),
        };
        Ok(Outcome {
            environment: held.environment.clone(),
            report: checked.report,
            conclusion,
            generation,
            passed_over: self.plan.passed_over.clone(),
            changes: self.plan.changes.clone(),
        })
    }

    fn switch(&mut self, checked: &Checked) -> Result<Conclusion> {
        let session = self.held.session;
        self.held.require_unedited()?;
        if matches!(self.plan.work, Work::Reuse(..)) {
            self.generation.record.reused_after = self.held.current.as_ref().map(|current| current.number);
        }
        if let Some(wanted) = self.plan.work.wanted() {
            if let Some(project) = &self.held.environment.project {
                self.generation.record.is_unapproved = !trust::is_granted(session.folders(), project)?;
            }
            self.generation.record.stamp = Stamp::default();
            self.generation.save(&wanted.texts, Some(&self.plan.original))?;
        }
        retention::take_back(&self.generation)?;
        journal::commit(session.folders(), &self.generation)?;
        // The change is made, so nothing from here on may fail it.
        if let Err(error) = self.tidy(checked) {
            session.reporter().warn(&format!("the change is made, but tidying up after it failed: {error}"));
        }
        Ok(match self.plan.work {
            Work::Keep(..) => Conclusion::UpToDate,
            Work::Return(_) => Conclusion::Returned,
            Work::Reuse(..) | Work::Build { .. } => Conclusion::Built,
        })
    }

    fn tidy(&mut self, checked: &Checked) -> Result<()> {
        if checked.report.overall() == Overall::Fail {
            Answers::forget(&self.generation);
        } else if let Some(answers) = &checked.answers {
            answers.save()?;
        }
        let choice = self.plan.options.by_hand;
        if matches!(self.plan.work, Work::Reuse(..) | Work::Build { .. }) || choice == ByHand::Discard {
            by_hand::settle(self.held, &self.handover, choice)?;
        }
        if self.held.environment.project.is_some()
            && let Some(stamp) = freshness::stamp(self.held.session, &self.generation)
        {
            self.generation.record.stamp = stamp;
            self.generation.save_record()?;
        }
        Ok(())
    }

    fn delete_unless_current(&self, motive: Motive) -> Result<()> {
        let environment = &self.held.environment;
        lifecycle::abandon(environment, self.generation.number)?;
        // A first creation leaves nothing behind. One that is being repaired still has its spare lock.
        if motive != Motive::Repair && !environment.has_pointer_file()? && !lifecycle::has_contents(environment)? {
            lifecycle::remove(environment, self.held.session.folders())?;
        }
        Ok(())
    }
}

impl Drop for Candidate<'_> {
    fn drop(&mut self) {
        // After a commit it is current, and so stays.
        // What cannot be deleted now is marked as unfinished, and the next change or `gc` deletes it.
        if let Work::Build { motive, .. } = self.plan.work
            && let Err(error) = self.delete_unless_current(motive)
        {
            tracing::info!("generation {} was left behind: {error}", self.generation.number);
        }
    }
}

fn require_able_machine(session: &Session, locked: &Locked) -> Result<()> {
    if let (Some(needed), Some(found)) = (locked.glibc(), session.glibc())
        && found < needed
    {
        return Err(InstallError::GlibcTooOld { needed, found }.into());
    }
    let needed = processor::level_needed_by(&locked.conda);
    let found = processor::level_of_this_machine();
    if found < needed {
        return Err(InstallError::ProcessorTooOld { needed, found }.into());
    }
    Ok(())
}

/// A generation whose prefix is still empty, with all its packages in the cache.
fn download_and_begin(held: &Held, wanted: &Wanted, motive: Motive) -> Result<Generation> {
    let session = held.session;
    let installation = session.installation(&wanted.view.inputs, &wanted.view.lock)?;
    let parent = match motive {
        Motive::Rollback { parent, .. } => parent,
        Motive::Change | Motive::Repair => held.current.as_ref().map(|current| current.number),
    };
    let record = describe::record(&installation)?;
    require_able_machine(session, installation.locked)?;
    installation.download(if motive == Motive::Repair { Scrutiny::Hashes } else { Scrutiny::SizesAndTimes })?;
    let number = lifecycle::begin(&held.environment)?;
    let prefix = Some(held.environment.prefix(number));
    let record = Record {
        created: Timestamp::now(),
        command: redact::text(&session.command_line),
        parent,
        prefix,
        groups: wanted.view.groups.clone(),
        ..record
    };
    Ok(Generation { environment: held.environment.clone(), number, record })
}
