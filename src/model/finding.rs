//! What cuenv has to say about an environment: findings, and the checks that they bear on.

use std::fmt;

use serde::Serialize;

use crate::model::{
    code::Code,
    fix::{Action, Fix, VariableChange},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// The checks, in the order in which they build on each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckId {
    Build,
    Libraries,
    Import,
    Packages,
    /// Only for a project with `entry:`.
    Project,
    Driver,
    Arch,
    Kernel,
    Compute,
    /// This and the next only under `--deep`.
    Compile,
    Collectives,
    /// Only where something is compiled, so it is not in `ALWAYS`.
    Toolchain,
}

impl CheckId {
    pub const ALWAYS: [Self; 8] = [
        Self::Build,
        Self::Libraries,
        Self::Import,
        Self::Packages,
        Self::Driver,
        Self::Arch,
        Self::Kernel,
        Self::Compute,
    ];

    pub fn needs_gpu(self) -> bool {
        (Self::Driver..=Self::Compute).contains(&self)
    }

    pub fn is_about_cuda(self) -> bool {
        self.needs_gpu() || matches!(self, Self::Libraries | Self::Compile)
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub check: CheckId,
    pub message: String,
    pub evidence: Vec<String>,
    pub fixes: Vec<Fix>,
    /// The errors that follow from this one.
    pub consequences: Vec<Finding>,
    /// True when this only says what went wrong, so that a finding that says why takes it in.
    pub is_symptom: bool,
    /// A change of one variable that may remove the cause, and that `doctor` therefore tries.
    pub suspect: Option<VariableChange>,
    /// Whether that change did remove it, once it was tried.
    pub is_confirmed: Option<bool>,
}

impl Finding {
    pub fn new(severity: Severity, check: CheckId, code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            check,
            message: message.into(),
            evidence: Vec::new(),
            fixes: Vec::new(),
            consequences: Vec::new(),
            is_symptom: false,
            suspect: None,
            is_confirmed: None,
        }
    }

    pub fn error(check: CheckId, code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, check, code, message)
    }

    pub fn warning(check: CheckId, code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, check, code, message)
    }

    pub fn note(check: CheckId, code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, check, code, message)
    }

    /// Adds a step to the fix.
    pub fn fix(mut self, fix: impl Into<Fix>) -> Self {
        self.fixes.push(fix.into());
        self
    }

    pub fn fix_steps(mut self, steps: impl IntoIterator<Item = impl Into<Fix>>) -> Self {
        self.fixes.extend(steps.into_iter().map(Into::into));
        self
    }

    pub fn advice(self, text: impl Into<String>) -> Self {
        self.fix(Action::advice(text))
    }

    pub fn evidence(mut self, text: impl ToString) -> Self {
        self.evidence.extend(text.to_string().lines().filter(|line| !line.trim().is_empty()).map(String::from));
        self
    }

    pub fn symptom(self) -> Self {
        self.symptom_if(true)
    }

    pub fn symptom_if(self, is_explained: bool) -> Self {
        Self { is_symptom: self.is_symptom || is_explained, ..self }
    }

    /// Names the change to try, and makes it the fix.
    pub fn suspect(self, change: VariableChange) -> Self {
        Self { suspect: Some(change.clone()), ..self.fix(Action::SetVariable(change)) }
    }

    /// `suspect` where there is one, else `fix`.
    pub fn suspect_or(self, change: Option<VariableChange>, otherwise: impl Into<Fix>) -> Self {
        match change {
            Some(change) => self.suspect(change),
            None => self.fix(otherwise),
        }
    }

    /// For a step that has just been taken, and did not help.
    pub fn rule_out(&mut self, tried: &Action, instead: &str) {
        for fix in self.fixes.iter_mut().filter(|fix| fix.action == *tried) {
            *fix = Action::advice(instead).into();
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Itself, then its consequences.
    pub fn with_consequences(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.consequences)
    }
}
