//! One conda requirement.

use rattler_conda_types::{MatchSpec, ParseStrictness};

use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Requirement {
    pub name: String,
    /// Kept apart from `spec`, since which URL a channel stands for depends on the settings.
    pub channel: Option<String>,
    pub spec: MatchSpec,
}

impl Requirement {
    /// The version, for `name=1.2`, `name==1.2.3` and `name 1.2.*`.
    pub fn pin(&self) -> Option<String> {
        let version = self.spec.version.as_ref()?.to_string();
        crate::regex!(r"^(?:==)?([0-9][^,|*]*?)(?:\.?\*)?$").captures(&version).map(|found| found[1].into())
    }
}

pub fn parse(text: &str) -> Result<Requirement> {
    let invalid = |reason: &dyn std::fmt::Display| {
        Error::usage("invalid-requirement", format!("`{text}` is not a conda requirement: {reason}")).hint(
            "write it like `numpy`, `numpy=1.21` or `numpy>=1.19,<2`; a PyPI package goes after --pip or under `pip:`",
        )
    };
    let (channel, rest) = match text.trim().rsplit_once("::") {
        Some((channel, rest)) => {
            (Some(crate::regex!(r"/(noarch|(linux|win|osx)-[a-z0-9_]+)$").replace(channel, "").into_owned()), rest)
        }
        None => (None, text.trim()),
    };
    if rest.starts_with('-') || rest.contains(['\n', '\0']) || rest.len() > 500 {
        return Err(invalid(&"it is not a package name"));
    }
    let spec = MatchSpec::from_str(rest, ParseStrictness::Lenient).map_err(|error| invalid(&error))?;
    if spec.url.is_some() {
        return Err(invalid(&"a package's address cannot stand here; write CHANNEL::NAME=VERSION=BUILD"));
    }
    let name = spec.name.as_exact().ok_or_else(|| invalid(&"it names no package"))?.as_normalized().to_string();
    Ok(Requirement { name, channel, spec })
}

/// The package that a requirement or a record's dependency is about.
pub fn name_in(text: &str) -> String {
    let rest = text.rsplit("::").next().unwrap_or(text).trim();
    rest.chars().take_while(|c| c.is_ascii_alphanumeric() || "_.-".contains(*c)).collect::<String>().to_lowercase()
}
