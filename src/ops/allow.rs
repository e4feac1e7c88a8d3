//! `allow` and `deny`. Each returns the project's folder.

use std::path::PathBuf;

use crate::{env::store::trust, model::error::Result, ops::session::Session};

pub fn allow(session: &Session) -> Result<PathBuf> {
    let project = session.project()?;
    trust::grant(session.folders(), &project)?;
    Ok(project)
}

pub fn deny(session: &Session) -> Result<PathBuf> {
    let project = session.project()?;
    trust::revoke(session.folders(), &project)?;
    Ok(project)
}
