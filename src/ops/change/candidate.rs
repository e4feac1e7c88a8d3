//! A generation that can be run and checked, and that is not current until it is committed.

use std::{ffi::OsStr, path::PathBuf, process::Command};

use jiff::Timestamp;

use crate::{
    diagnose::probes::{answers::Answers, gather::Scope},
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
            generation::Generation, inventory::Inventory, journal, lifecycle, record::Record, stamp::Stamp, trust,
        },
    },
    model::{
        error::Result,
        errors::install::InstallError,
        lock::{Locked, Note},
        processor,
    },
    ops::{
        change::{
            by_hand,
            checking::{Checked, Checker},
            freshness,
            held::Held,
            planning::{Plan, Wanted, Work},
            request::{ByHand, Conclusion, Motive, Outcome},
        },
        report::Overall,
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
    /// What installing skipped.
    notes: Vec<Note>,
    handover: Handover,
    _cache: Option<FileLock>,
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
        let checker = Checker {
            held: self.held,
            plan: &self.plan,
            generation: &self.generation,
            install_notes: &self.notes,
            has_users_work: self.handover.has_users_work,
        };
        checker.check(scope)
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
