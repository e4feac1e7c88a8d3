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
        probes::{
            blame, deep,
            gather::{self, Scope},
            on_gpus,
        },
        rules::{gpu_rules, verdicts},
    },
    model::{
        code::Code,
        error::Result,
        finding::{CheckId, Finding},
        fix::{Action, Fix, Installer, VariableChange},
        pip_requirement::PipRequirement,
    },
    sources::context::Context,
};

pub struct Diagnosis {
    pub facts: Facts,
    pub findings: Vec<Finding>,
    pub checks: Vec<Check>,
    /// Each GPU's own result.
    pub gpus: Vec<Status>,
    /// The facts from testing each suspect.
    pub trials: Vec<Trial>,
}

impl Diagnosis {
    /// Pure, so it gives the same on any machine.
    pub fn judge(facts: Facts, catalog: &Catalog) -> Self {
        let findings = verdicts::findings(&facts, catalog);
        let gpus = (0..facts.gpus().len()).map(|gpu| checks::of_gpu(&facts, catalog, gpu)).collect();
        Self { checks: checks::of(&facts, &findings), gpus, findings, facts, trials: Vec::new() }
    }

    pub fn of(subject: &Subject, scope: &Scope, context: &Context) -> Result<Self> {
        let catalog = &context.catalog;
        let mut facts = gather::facts(subject, scope, catalog)?;
        blame::add_to(&mut facts, context)?;
        let so_far = Self::judge(facts, catalog);
        let gpus = so_far.usable_gpus(catalog);
        let has_framework = so_far.with_status(Status::Pass).contains(&CheckId::Import);
        let bounds = so_far.offered_bounds();
        let mut facts = so_far.facts;
        blame::add_pythons(&mut facts, &bounds, context)?;
        if let Some(first) = gpus.first() {
            if has_framework {
                on_gpus::add_compute(&mut facts, subject, &gpus, scope.answers.as_deref())?;
            }
            on_gpus::add_packages(&mut facts, subject, *first, scope.answers.as_deref(), catalog)?;
        }
        if scope.is_deep {
            let proven: Vec<_> =
                gpus.into_iter().filter(|gpu| checks::of_gpu(&facts, catalog, *gpu) == Status::Pass).collect();
            facts.deep = Some(deep::gather(&facts, subject, &proven, scope.across_nodes.as_ref())?);
        }
        Ok(Self::judge(facts, catalog))
    }

    /// Also probes again with each suspected variable changed.
    pub fn with_trials(subject: &Subject, scope: &Scope, context: &Context) -> Result<Self> {
        let mut diagnosis = Self::of(subject, scope, context)?;
        diagnosis.test_suspects(&context.catalog, |change| {
            tracing::info!("probing again with {} changed", change.name);
            let mut changed = subject.clone();
            change.apply(&mut changed.variables);
            Ok(Some(Self::of(&changed, scope, context)?.facts))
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

    /// The bounds on PyPI packages that are offered for a package's failure.
    fn offered_bounds(&self) -> Vec<PipRequirement> {
        let fixes = self
            .findings
            .iter()
            .filter(|finding| finding.code == Code::PackageBroken)
            .flat_map(|finding| &finding.fixes);
        let bound = |fix: &Fix| match &fix.action {
            Action::Install { installer: Installer::Pip, name, versions } if !versions.is_empty() => {
                PipRequirement::parse(&format!("{name}{versions}")).ok()
            }
            _ => None,
        };
        fixes.filter_map(bound).collect()
    }

    /// On a GPU that it has no code for, the framework could spend many minutes compiling PTX before it fails too.
    fn usable_gpus(&self, catalog: &Catalog) -> Vec<usize> {
        let is_blocker = |finding: &Finding| {
            let spares_others = matches!(finding.code, Code::GpuMissing | Code::DriverTooNew);
            finding.is_error() && matches!(finding.check, CheckId::Build | CheckId::Driver) && !spares_others
        };
        if self.findings.iter().any(is_blocker) {
            return Vec::new();
        }
        let working = self.facts.driver.facts.kernels.iter().filter(|run| run.is_right()).map(|run| run.index);
        working.filter(|gpu| !gpu_rules::lacks_code_for(&self.facts, catalog, *gpu)).collect()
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
