//! `which`.

use crate::{
    diagnose::{diagnosis::Diagnosis, probes::gather::Scope},
    model::error::Result,
    ops::{examined::Examined, report::Report, session::Session},
};

pub fn which(session: &Session, examined: Examined) -> Result<Report> {
    let scope = Scope { is_only_loading: true, ..Scope::default() };
    Ok(Report::of(Diagnosis::of(&examined.subject(session)?, &scope, &session.context)?))
}
