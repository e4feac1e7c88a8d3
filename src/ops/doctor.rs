//! `doctor`.

use std::path::Path;

use crate::{
    diagnose::{diagnosis::Diagnosis, facts::facts_file::FactsFile, probes::gather::Scope},
    model::error::Result,
    ops::{check, examined::Examined, report::Report, session::Session},
};

/// With `facts_file`, also saves all that the probes found there.
pub fn doctor(session: &Session, examined: Examined, scope: &Scope, facts_file: Option<&Path>) -> Result<Report> {
    let diagnosis = Diagnosis::with_trials(&examined.subject(session)?, scope, &session.context)?;
    if let Some(path) = facts_file {
        FactsFile::new(diagnosis.facts.clone(), diagnosis.trials.clone()).write(path)?;
    }
    Ok(check::report_of(diagnosis))
}

/// Judges saved facts. Nothing on this machine is probed.
pub fn replay(session: &Session, facts_file: &Path) -> Result<Report> {
    Ok(Report::of(Diagnosis::replay(FactsFile::read(facts_file)?, session.catalog())?))
}
