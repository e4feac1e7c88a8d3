//! The variables that conda packages declare as data, in `etc/conda/env_vars.d`.

use std::{collections::BTreeMap, path::Path};

use crate::{
    model::error::Result,
    util::{
        error::SystemError,
        files,
        variables::{self, Variables},
    },
};

/// As under conda: in the order of the files' names, before any script, and never `PATH`.
pub(super) fn set(prefix: &Path, variables: &mut Variables) -> Result<()> {
    for path in files::entries(&prefix.join("etc/conda/env_vars.d"))? {
        let declared: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&fs_err::read(&path)?)
            .map_err(|error| SystemError::DamagedState { path, reason: error.to_string() })?;
        for (name, value) in declared.into_iter().filter(|(name, _)| variables::is_name(name) && name != "PATH") {
            variables.set(name, value.as_str().map_or_else(|| value.to_string(), String::from));
        }
    }
    Ok(())
}
