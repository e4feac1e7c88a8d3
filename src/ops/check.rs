//! `check`.

use crate::{
    diagnose::{
        diagnosis::Diagnosis,
        probes::{answers::Answers, gather::Scope},
    },
    env::store::generation::Generation,
    model::error::Result,
    ops::{
        report::{Overall, Report},
        session::Session,
    },
};

pub fn check(session: &Session, generation: &Generation, scope: &Scope) -> Result<Report> {
    Ok(report_of(Diagnosis::of(&session.subject(generation)?, scope, &session.context)?))
}

/// After a failure, the environment's next change runs every check.
pub fn report_of(diagnosis: Diagnosis) -> Report {
    let report = Report::of(diagnosis);
    if report.overall() == Overall::Fail
        && let Some(generation) = Generation::at(&report.facts.subject.prefix)
    {
        Answers::forget(&generation);
    }
    report
}
