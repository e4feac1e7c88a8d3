//! Groups of dependencies, such as those for development. All are solved together, and each can be left uninstalled.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    model::{conda_requirement::CondaRequirement, errors::usage::UsageError, pip_line::PipLine},
    regex,
    util::text,
};

/// What a `dependencies:` list holds.
#[derive(Debug, Clone, Default)]
pub struct Dependencies {
    pub conda: Vec<CondaRequirement>,
    pub pip: Vec<PipLine>,
}

/// The locked packages that a group needs, and the project without its groups does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupPackages {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pypi: Vec<String>,
}

/// For each group, whether it is installed.
pub type Installed = BTreeMap<String, bool>;

/// What `--group` and `--no-group` say.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    /// With none, every group.
    pub only: Vec<String>,
    pub without: Vec<String>,
}

pub const NAME_RULE: &str =
    "use up to 32 letters, digits, `.`, `_` and `-`, starting and ending with a letter or a digit";

/// For groups and variants. A variant's name goes into that of a folder.
pub fn is_name(name: &str) -> bool {
    regex!(r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,30}[A-Za-z0-9])?$").is_match(name)
}

pub fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a String> + Clone) -> UsageError {
    let advice = match text::join(known.clone(), ", ") {
        all if all.is_empty() => "`cuenv add --group NAME PACKAGE` starts one".into(),
        all => format!("This project has: {all}"),
    };
    UsageError::UnknownGroup { name: name.into(), hint: text::suggest(name, known.map(String::as_str), &advice) }
}

impl Selection {
    pub fn among<'a>(&self, groups: impl Iterator<Item = &'a String> + Clone) -> Result<Installed, UsageError> {
        let names = |list: &[String], group: &str| list.iter().any(|name| name.eq_ignore_ascii_case(group));
        let is_known = |name: &&String| groups.clone().any(|group| group.eq_ignore_ascii_case(name));
        if let Some(name) = self.only.iter().chain(&self.without).find(|name| !is_known(name)) {
            return Err(unknown(name, groups));
        }
        let is_wanted =
            |group: &str| (self.only.is_empty() || names(&self.only, group)) && !names(&self.without, group);
        Ok(groups.map(|group| (group.clone(), is_wanted(group))).collect())
    }
}
