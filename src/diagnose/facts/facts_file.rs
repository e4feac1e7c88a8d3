//! The file that `doctor --facts` writes and `doctor --replay` reads.

use std::{io::Write, path::Path};

use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::all::Facts,
    model::{error::Result, fix::VariableChange},
    util::{
        error::{InputError, SystemError},
        redact, stored, text_file,
    },
};

const FORMAT: u32 = 1;
const SIZE_LIMIT: u64 = 64 << 20;

/// The facts as they were once a suspected variable had been changed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub change: VariableChange,
    pub facts: Facts,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FactsFile {
    format: u32,
    pub facts: Facts,
    pub trials: Vec<Trial>,
}

impl FactsFile {
    pub fn new(facts: Facts, trials: Vec<Trial>) -> Self {
        Self { format: FORMAT, facts, trials }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let invalid = |error: serde_json::Error| {
            InputError::invalid_file(
                format!("{} is not a file of facts: {error}", path.display()),
                "make one with `cuenv doctor --facts FILE`",
            )
        };
        let value: serde_json::Value =
            serde_json::from_str(&text_file::read_up_to(path, SIZE_LIMIT)?).map_err(invalid)?;
        stored::require_known_format(path.display(), value["format"].as_u64(), FORMAT)?;
        Ok(serde_json::from_value(value).map_err(invalid)?)
    }

    /// Secrets are masked; paths stay as they are. It is written in place, so that `path` may be a pipe or a link.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut value = serde_json::to_value(self).map_err(|error| SystemError::from_library(&error))?;
        redact::json(&mut value);
        Ok(fs_err::File::create(path)?.write_all(format!("{value:#}\n").as_bytes())?)
    }
}
