//! One conda requirement.

use std::{fmt, sync::OnceLock};

use rattler_conda_types::{MatchSpec, Matches, PackageRecord, ParseStrictness};
use serde::{Deserialize, Serialize};

use crate::{
    model::{channel, errors::usage::UsageError, framework, package_names, source_line::SourceLine, version::Version},
    regex,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CondaRequirement {
    text: String,
    name: String,
    /// Kept apart from `spec`, since which URL a channel stands for depends on the settings.
    channel: Option<String>,
    spec: OnceLock<Box<MatchSpec>>,
    pub line: Option<SourceLine>,
}

/// The channel, and what follows it.
fn split_channel(text: &str) -> (Option<&str>, &str) {
    match text.trim().rsplit_once("::") {
        Some((channel, rest)) => (Some(channel), rest),
        None => (None, text.trim()),
    }
}

impl CondaRequirement {
    pub fn parse(text: &str) -> Result<Self, UsageError> {
        let invalid = |reason: &dyn fmt::Display| UsageError::NotCondaRequirement {
            text: text.into(),
            reason: reason.to_string(),
        };
        let (channel, rest) = split_channel(text);
        if rest.starts_with('-') || rest.contains(['\n', '\0']) || rest.len() > 500 {
            return Err(invalid(&"it is not a package name"));
        }
        // rattler panics on one that does not fit 64 bits.
        if rest.contains("build_number") && regex!("[0-9]{20}").is_match(rest) {
            return Err(invalid(&"its build number is too large"));
        }
        let mut spec = MatchSpec::from_str(rest, ParseStrictness::Lenient).map_err(|error| invalid(&error))?;
        if spec.url.is_some() {
            return Err(invalid(&"a package's URL is not allowed here; write CHANNEL::NAME=VERSION=BUILD"));
        }
        let name = spec.name.as_exact().ok_or_else(|| invalid(&"it names no package"))?.as_normalized().to_string();
        let channel =
            channel.map(|channel| regex!(r"/(noarch|(linux|win|osx)-[a-z0-9_]+)$").replace(channel, "").into());
        // As in `numpy[channel=conda-forge]`. The solver would compare it with a mirror's address.
        let in_brackets = spec.channel.take().map(|named| channel::label(named.base_url.url()));
        let channel = channel.or(in_brackets);
        Ok(Self { text: text.into(), name, channel, spec: Box::new(spec).into(), line: None })
    }

    /// For text that cuenv wrote itself. It is parsed on first use, since the catalogue has thousands.
    pub fn built_in(text: impl Into<String>) -> Self {
        let text = text.into();
        let channel = split_channel(&text).0.map(String::from);
        Self { name: package_names::leading_name(&text), channel, text, spec: OnceLock::new(), line: None }
    }

    pub fn python(version: &Version) -> Result<Self, UsageError> {
        Self::parse(&format!("python={version}"))
    }

    /// The same package, written another way.
    pub fn rewritten(&self, text: &str) -> Result<Self, UsageError> {
        Ok(Self::parse(text)?.at(self.line.clone()))
    }

    pub fn at(self, line: Option<SourceLine>) -> Self {
        Self { line, ..self }
    }

    pub fn without_channel(&self) -> Self {
        Self { text: split_channel(&self.text).1.into(), channel: None, ..self.clone() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn channel(&self) -> Option<&str> {
        self.channel.as_deref()
    }

    pub fn spec(&self) -> &MatchSpec {
        self.spec.get_or_init(|| {
            let parsed = MatchSpec::from_str(split_channel(&self.text).1, ParseStrictness::Lenient);
            Box::new(parsed.expect("cuenv's own requirements are valid"))
        })
    }

    pub fn matches(&self, package: &PackageRecord) -> bool {
        self.spec().matches(package)
    }

    /// By the version alone.
    pub fn allows(&self, version: &str) -> bool {
        version.parse().is_ok_and(|version| self.spec().version.as_ref().is_none_or(|range| range.matches(&version)))
    }

    pub fn is_python(&self) -> bool {
        self.name == "python"
    }

    /// Whether it is a name and nothing more.
    pub fn is_bare(&self) -> bool {
        self.text.trim().eq_ignore_ascii_case(&self.name)
    }

    /// The versions as written, such as `1.12.*` or `>=2.5`; `None` if any will do.
    pub fn versions(&self) -> Option<String> {
        let written = self.spec().version.as_ref()?.to_string();
        (written != "*").then(|| written.trim_start_matches("==").into())
    }

    /// The version, for `name=1.2`, `name==1.2.3` and `name 1.2.*`.
    pub fn pin(&self) -> Option<Version> {
        let versions = self.versions()?;
        Some(Version::of(&regex!(r"^([0-9][^,|*]*?)(?:\.?\*)?$").captures(&versions)?[1]))
    }

    pub fn build(&self) -> Option<String> {
        self.spec().build.as_ref().map(ToString::to_string)
    }

    pub fn is_cpu_build(&self) -> bool {
        framework::is_cpu_build(&self.name, &self.build().unwrap_or_default())
    }
}

impl PartialEq for CondaRequirement {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for CondaRequirement {}

impl std::hash::Hash for CondaRequirement {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Display for CondaRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for CondaRequirement {
    type Error = UsageError;

    fn try_from(text: String) -> Result<Self, UsageError> {
        Self::parse(&text)
    }
}

impl From<CondaRequirement> for String {
    fn from(requirement: CondaRequirement) -> Self {
        requirement.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_tells_its_channel_name_and_pin() {
        for (text, channel, name, pin) in [
            ("NumPy", None, "numpy", None),
            ("numpy=1.21", None, "numpy", Some("1.21")),
            ("pytorch/linux-64::pytorch==1.12.1", Some("pytorch"), "pytorch", Some("1.12.1")),
            ("cudatoolkit 11.3.*", None, "cudatoolkit", Some("11.3")),
            ("numpy[channel=conda-forge]", Some("conda-forge"), "numpy", None),
            ("numpy>=1.19,<2", None, "numpy", None),
        ] {
            let parsed = CondaRequirement::parse(text).unwrap();
            assert_eq!(parsed.as_str(), text);
            assert_eq!(parsed.channel(), channel);
            assert_eq!(parsed.name(), name);
            assert_eq!(parsed.pin().as_ref().map(Version::as_str), pin);
        }
    }

    #[test]
    fn no_text_panics() {
        let mut random = fastrand::Rng::with_seed(11);
        let pieces = ["a", "1.0", "=", "==", " ", "::", "*", "[", "]", "version=", "'", ",", "|", ">", "ü", "/", "-"];
        let texts =
            (0..5000).map(|_| (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect::<String>());
        let parsed: Vec<_> = texts.filter_map(|text| CondaRequirement::parse(&text).ok()).collect();
        assert!(parsed.len() > 100);
        for requirement in parsed {
            assert_eq!(requirement.without_channel().pin(), requirement.pin());
        }
    }
}
