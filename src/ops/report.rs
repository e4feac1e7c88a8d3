//! What `create`, `sync`, `check`, `doctor` and `which` have to tell.

use std::path::Path;

use serde::Serialize;

use crate::{
    diagnose::{
        checks::{self, Check, Status},
        diagnosis::Diagnosis,
        facts::{
            all::Facts,
            subject::{Managed, Subject},
        },
        origins::{self, UsedLibrary},
    },
    env::store::generation::Generation,
    model::{
        cuda::CudaVersion,
        finding::{CheckId, Finding},
        framework::Framework,
        gpu::Arch,
        gpu_code::GpuCode,
        variant,
        version::Version,
    },
    prefix::compilers::nvcc::Toolkit,
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Overall {
    Pass,
    Fail,
    /// Nothing failed, and something was not checked.
    Partial,
}

#[derive(Debug, Clone, Serialize)]
pub struct FrameworkReport {
    pub name: String,
    pub version: Version,
    pub cuda: Option<CudaVersion>,
}

#[derive(Debug)]
pub struct Report {
    /// Just the subject, where nothing was checked.
    pub facts: Facts,
    pub findings: Vec<Finding>,
    pub checks: Vec<Check>,
    /// Each GPU's own result.
    pub gpus: Vec<Status>,
    pub framework: Option<FrameworkReport>,
    pub python_version: Option<Version>,
}

impl Report {
    /// What a generation's record says, with nothing checked for the given reason.
    pub fn unchecked(generation: &Generation, reason: &str) -> Self {
        let record = &generation.record;
        let subject = Subject {
            prefix: generation.prefix(),
            managed: Some(Managed::as_recorded(generation)),
            ..Subject::default()
        };
        Self {
            facts: Facts { subject, ..Facts::default() },
            findings: Vec::new(),
            gpus: Vec::new(),
            checks: CheckId::ALWAYS.map(|id| Check::new(id, Status::NotChecked, reason)).into(),
            framework: record.framework.clone().map(|Framework { name, version }| FrameworkReport {
                name,
                version,
                cuda: record.cuda_runtime(),
            }),
            python_version: record.python.clone(),
        }
    }

    pub fn of(Diagnosis { facts, findings, checks, gpus, .. }: Diagnosis) -> Self {
        let recorded_cuda = facts
            .subject
            .managed
            .as_ref()
            .filter(|managed| managed.framework.is_some())
            .map_or(&[][..], |managed| &managed.cuda);
        // A build for 11.2 that runs on 11.3 is reported by its runtime; `build` states the difference.
        let runtime = |built_for| if recorded_cuda.contains(&built_for) { recorded_cuda[0] } else { built_for };
        let framework = facts.inventory.framework.clone().map(|found| FrameworkReport {
            name: found.name,
            version: found.version,
            cuda: found.cuda.map(runtime),
        });
        Self { framework, python_version: facts.layout.facts.version.clone(), facts, findings, checks, gpus }
    }

    /// For what the probes cannot see. An error fails its check.
    pub fn add(&mut self, finding: Finding) {
        if finding.is_error() {
            self.checks.retain(|check| check.id != finding.check);
            self.checks.push(Check::new(finding.check, Status::Fail, &finding.message));
            self.checks.sort_by_key(|check| check.id);
        }
        self.findings.insert(self.findings.partition_point(|known| known.severity <= finding.severity), finding);
    }

    pub fn managed(&self) -> Option<&Managed> {
        self.facts.subject.managed.as_ref()
    }

    /// Only a project has one.
    pub fn variant(&self) -> Option<&str> {
        self.managed().filter(|managed| managed.is_project).map(|managed| variant::shown(managed.variant.as_deref()))
    }

    /// The one to give to editors.
    pub fn python(&self) -> Option<&Path> {
        self.managed().map_or(&self.facts.subject.python, |managed| &managed.launcher).as_deref()
    }

    pub fn with_status(&self, status: Status) -> Vec<CheckId> {
        checks::with_status(&self.checks, status)
    }

    pub fn overall(&self) -> Overall {
        if !self.with_status(Status::Fail).is_empty() {
            Overall::Fail
        } else if !self.with_status(Status::NotChecked).is_empty() {
            Overall::Partial
        } else {
            Overall::Pass
        }
    }

    pub fn is_anything_checked(&self) -> bool {
        self.checks.iter().any(|check| check.status != Status::NotChecked)
    }

    pub fn has_earlier_results(&self) -> bool {
        self.checks.iter().any(|check| check.from_generation.is_some())
            || self.facts.package_runs().iter().any(|one| one.earlier_generation().is_some())
    }

    pub fn is_gpu_proven(&self) -> bool {
        // With no framework there is nothing for `compute` to run.
        let counts =
            |check: &&Check| check.id.needs_gpu() && (check.id != CheckId::Compute || self.framework.is_some());
        self.checks.iter().filter(counts).all(|check| check.status == Status::Pass)
    }

    pub fn is_acceptable(&self, require_gpu: bool) -> bool {
        self.overall() != Overall::Fail && (!require_gpu || self.is_gpu_proven())
    }

    pub fn libraries(&self) -> Vec<UsedLibrary> {
        origins::libraries(&self.facts)
    }

    /// The system's toolkits from which nothing is loaded.
    pub fn unused_toolkits(&self) -> Vec<&Toolkit> {
        let libraries = self.libraries();
        self.facts
            .host
            .toolkits
            .iter()
            .filter(|toolkit| !libraries.iter().any(|library| library.path.starts_with(&toolkit.path)))
            .collect()
    }

    /// What the build has native code for.
    pub fn architectures(&self) -> Vec<Arch> {
        self.facts.gpu_code().architectures()
    }
}
