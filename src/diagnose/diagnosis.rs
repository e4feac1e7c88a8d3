//! Gathers facts, applies the rules, and tests the suspects that they name.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        checks::{self, Check, Status},
        facts::{
            all::Facts,
            facts_file::{FactsFile, Trial},
            subject::Subject,
        },
        probes::gather::{self, Scope},
        rules::verdicts,
    },
    model::{
        error::Result,
        finding::{CheckId, Finding},
        fix::VariableChange,
    },
};

pub struct Diagnosis {
    pub facts: Facts,
    pub findings: Vec<Finding>,
    pub checks: Vec<Check>,
    /// The facts from testing each suspect.
    pub trials: Vec<Trial>,
}

impl Diagnosis {
    /// Pure, so it gives the same on any machine.
    pub fn judge(facts: Facts, catalog: &Catalog) -> Self {
        let findings = verdicts::findings(&facts, catalog);
        Self { checks: checks::of(&facts, &findings), findings, facts, trials: Vec::new() }
    }

    pub fn of(subject: &Subject, scope: Scope, catalog: &Catalog) -> Result<Self> {
        let mut diagnosis = Self::judge(gather::facts(subject, scope, catalog)?, catalog);
        if diagnosis.is_worth_computing() {
            gather::add_compute(&mut diagnosis.facts, subject)?;
            diagnosis = Self::judge(diagnosis.facts, catalog);
        }
        Ok(diagnosis)
    }

    /// Also probes again with each suspected variable changed.
    pub fn with_trials(subject: &Subject, scope: Scope, catalog: &Catalog) -> Result<Self> {
        let mut diagnosis = Self::of(subject, scope, catalog)?;
        diagnosis.test_suspects(catalog, |change| {
            tracing::info!("probing again with {} changed", change.name);
            let mut changed = subject.clone();
            change.apply(&mut changed.variables);
            Ok(Some(Self::of(&changed, scope, catalog)?.facts))
        })?;
        Ok(diagnosis)
    }

    /// What `with_trials` gave, or would give with today's rules, where these facts were gathered.
    pub fn replay(saved: FactsFile, catalog: &Catalog) -> Result<Self> {
        let mut diagnosis = Self::judge(saved.facts, catalog);
        diagnosis.test_suspects(catalog, |change| {
            Ok(saved.trials.iter().find(|trial| trial.change == *change).map(|trial| trial.facts.clone()))
        })?;
        Ok(diagnosis)
    }

    pub fn with_status(&self, status: Status) -> Vec<CheckId> {
        checks::with_status(&self.checks, status)
    }

    /// With `arch` failed, the framework could spend many minutes compiling PTX before it fails too.
    fn is_worth_computing(&self) -> bool {
        let passed = self.with_status(Status::Pass);
        let is_blocker = |id: &CheckId| matches!(id, CheckId::Build | CheckId::Driver | CheckId::Arch);
        passed.contains(&CheckId::Kernel)
            && passed.contains(&CheckId::Import)
            && !self.with_status(Status::Fail).iter().any(is_blocker)
    }

    fn test_suspects(
        &mut self,
        catalog: &Catalog,
        facts_after: impl Fn(&VariableChange) -> Result<Option<Facts>>,
    ) -> Result<()> {
        let mut tried = Vec::new();
        while let Some((index, change)) = self.next_suspect(&tried) {
            if let Some(facts) = facts_after(&change)? {
                self.conclude(index, &verdicts::findings(&facts, catalog));
                self.trials.push(Trial { change: change.clone(), facts });
            }
            tried.push(change);
        }
        Ok(())
    }

    fn next_suspect(&self, tried: &[VariableChange]) -> Option<(usize, VariableChange)> {
        let errors = self.findings.iter().enumerate().filter(|(_, finding)| finding.is_error());
        errors
            .filter_map(|(index, error)| Some((index, error.suspect.clone()?)))
            .find(|(_, change)| !tried.contains(change))
    }

    /// An error that goes when its suspect goes is proven, and the errors that go with it are its consequences.
    fn conclude(&mut self, index: usize, remaining: &[Finding]) {
        let is_gone = |finding: &Finding| {
            finding.is_error()
                && !remaining.iter().flat_map(Finding::with_consequences).any(|left| left.code == finding.code)
        };
        let is_confirmed = is_gone(&self.findings[index]);
        self.findings[index].is_confirmed = Some(is_confirmed);
        if !is_confirmed {
            return;
        }
        let place = self.findings.iter().position(is_gone).unwrap_or(index);
        let mut cause = self.findings.remove(index);
        for mut follower in self.findings.extract_if(.., |finding| is_gone(finding)) {
            let its_own = std::mem::take(&mut follower.consequences);
            cause.consequences.push(follower);
            cause.consequences.extend(its_own);
        }
        self.findings.insert(place, cause);
    }
}
