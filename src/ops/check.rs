//! `check`.

use crate::{
    diagnose::{diagnosis::Diagnosis, probes::gather::Scope},
    env::store::generation::Generation,
    model::error::Result,
    ops::{report::Report, session::Session},
};

pub fn check(session: &Session, generation: &Generation, scope: &Scope) -> Result<Report> {
    Ok(Report::of(Diagnosis::of(&session.subject(generation)?, scope, &session.context)?))
}
