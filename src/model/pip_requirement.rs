//! One requirement in pip's syntax: a name with versions, a URL, or a local path.

use std::{fmt, path::Path, str::FromStr};

use pep440_rs::{Operator, VersionSpecifier, VersionSpecifiers};
use pep508_rs::{MarkerTree, VersionOrUrl};
use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    model::{
        error::Result, errors::usage::UsageError, markers, old_pip, package_names, source_line::SourceLine,
        version::Version,
    },
    regex,
    util::{paths, redact, text},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PipRequirement {
    /// Without `-e`, comments and hashes.
    text: String,
    /// Absent for a bare path or URL.
    name: Option<String>,
    /// Present, though perhaps empty, for what is looked up on an index.
    versions: Option<VersionSpecifiers>,
    extras: Vec<String>,
    marker: MarkerTree,
    pub is_editable: bool,
    pub hashes: Vec<String>,
    /// `KEY=VALUE`, for its build backend.
    pub build_settings: Vec<String>,
    pub line: Option<SourceLine>,
}

impl PipRequirement {
    pub fn parse(text: &str) -> Result<Self, UsageError> {
        Self::parse_as(text, false)
    }

    /// What follows `-e`.
    pub fn parse_editable(text: &str) -> Result<Self, UsageError> {
        Self::parse_as(text, true)
    }

    /// For text that cuenv wrote itself.
    pub fn built_in(text: &str) -> Self {
        Self::parse_named(text).expect("cuenv's own requirements are valid")
    }

    fn parse_as(text: &str, is_editable: bool) -> Result<Self, UsageError> {
        if let Some(reason) = text.split_once(';').and_then(|(_, marker)| markers::excess(marker)) {
            return Err(UsageError::not_pip_requirement(text, reason));
        }
        let is_named_url = regex!(r"^[A-Za-z0-9._-]+\s*(\[[^\]]*\])?\s*@").is_match(text);
        let looks_like_path = is_editable
            || text.starts_with(['.', '/'])
            || regex!(r"^[^;]*([/\\]|\.whl$|\.tar\.gz$|\.zip$)").is_match(text);
        let requirement = if regex!(r"^[a-z][a-z+]*://").is_match(text) {
            let egg = regex!(r"[#&]egg=([A-Za-z0-9._-]+)").captures(text);
            Self { name: egg.map(|egg| package_names::normalize(&egg[1])), ..Self::unnamed(text.into()) }
        } else if looks_like_path && !is_named_url {
            let path = text.strip_prefix("file:").unwrap_or(text).replace('\\', "/");
            Self::unnamed(if regex!(r"^[./]|^[A-Za-z]:/").is_match(&path) { path } else { format!("./{path}") })
        } else if has_name_ending_in_punctuation(text) {
            return Err(UsageError::not_pip_requirement(text, "a name must end with a letter or a digit"));
        } else {
            Self::parse_named(text).or_else(|error| Self::parse_named(&old_pip::modernized(text)).or(Err(error)))?
        };
        Ok(Self { is_editable, ..requirement })
    }

    fn parse_named(text: &str) -> Result<Self, UsageError> {
        let parsed = pep508_rs::Requirement::<Url>::from_str(&with_ascii_marker(text))
            .map_err(|error| UsageError::not_pip_requirement(text, error.message))?;
        let versions = match parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(versions)) => Some(versions),
            Some(VersionOrUrl::Url(_)) => None,
            None => Some(VersionSpecifiers::empty()),
        };
        Ok(Self {
            name: Some(parsed.name.to_string()),
            versions,
            extras: parsed.extras.iter().map(ToString::to_string).collect(),
            marker: parsed.marker,
            ..Self::plain(text.into())
        })
    }

    /// pip also allows a marker after a path or a URL, which PEP 508 has no grammar for.
    fn unnamed(text: String) -> Self {
        let written = with_ascii_marker(&text).split_once(';').and_then(|(_, marker)| marker.parse().ok());
        Self { marker: written.unwrap_or(MarkerTree::TRUE), ..Self::plain(text) }
    }

    fn plain(text: String) -> Self {
        Self {
            text,
            name: None,
            versions: None,
            extras: Vec::new(),
            marker: MarkerTree::TRUE,
            is_editable: false,
            hashes: Vec::new(),
            build_settings: Vec::new(),
            line: None,
        }
    }

    /// With other versions, such as `==1.2`. The name, the extras and the marker stay as their author spelt them.
    pub fn with_versions(&self, versions: &str) -> Result<Self, UsageError> {
        let (head, marker) = self.text.split_at(self.text.find(';').unwrap_or(self.text.len()));
        let name = head.split(['=', '<', '>', '!', '~', '(', '@']).next().unwrap_or(head).trim();
        self.rewritten(&format!("{name}{versions}{marker}"))
    }

    /// With only the versions that `other` allows too. `None` if there are none.
    pub fn narrowed(&self, other: &Self) -> Option<Self> {
        let own = self.versions()?;
        let others = other.versions()?;
        // Ranges overlap only if they share a version at or beside one of their edges.
        let edges = own.iter().chain(others.iter()).map(|clause| clause.version());
        let just_after = |edge: &pep440_rs::Version| pep440_rs::Version::new([edge.release(), &[0, 0, 1]].concat());
        let last_in_series =
            |edge: &pep440_rs::Version| pep440_rs::Version::new([edge.release(), &[u64::from(u32::MAX)]].concat());
        let samples: Vec<_> = edges
            .flat_map(|edge| [edge.clone(), just_after(edge), last_in_series(edge)])
            .chain([[0, 0, 0, 1], [u64::from(u32::MAX); 4]].map(pep440_rs::Version::new))
            .collect();
        let is_within = |inner: &VersionSpecifiers, outer: &VersionSpecifiers| {
            samples.iter().all(|version| !inner.contains(version) || outer.contains(version))
        };
        if !samples.iter().any(|version| own.contains(version) && others.contains(version)) {
            None
        } else if is_within(own, others) {
            Some(self.clone())
        } else if is_within(others, own) {
            Some(Self { line: other.line.clone().or(self.line.clone()), ..self.with_versions(other.range()).ok()? })
        } else {
            let is_implied =
                |clause: &&VersionSpecifier| is_within(others, &VersionSpecifiers::from((*clause).clone()));
            let clauses = own.iter().filter(|clause| !is_implied(clause)).chain(others.iter());
            self.with_versions(&text::join(clauses, ",").replace(' ', "")).ok()
        }
    }

    pub fn extras(&self) -> &[String] {
        &self.extras
    }

    /// The same package, written another way.
    pub fn rewritten(&self, text: &str) -> Result<Self, UsageError> {
        Ok(Self { line: self.line.clone(), build_settings: self.build_settings.clone(), ..Self::parse(text)? })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name() == Some(name)
    }

    /// Also for a bare wheel URL or path, whose file name tells.
    pub fn likely_name(&self) -> Option<String> {
        let in_file_name =
            || Some(package_names::normalize(&regex!(r"/([A-Za-z0-9_]+)-[0-9][^/]*\.whl").captures(&self.text)?[1]));
        self.name.clone().or_else(in_file_name)
    }

    /// What two requirements share when one replaces the other.
    pub fn identity(&self) -> &str {
        self.name().unwrap_or(&self.text)
    }

    pub fn versions(&self) -> Option<&VersionSpecifiers> {
        self.versions.as_ref()
    }

    /// Whether it gives a URL or a path, and so is not looked up on an index.
    pub fn is_direct(&self) -> bool {
        self.versions.is_none()
    }

    /// The version, for a requirement that allows only one.
    pub fn pin(&self) -> Option<&pep440_rs::Version> {
        let exact =
            self.versions()?.iter().find(|clause| matches!(clause.operator(), Operator::Equal | Operator::ExactEqual));
        exact.map(|clause| clause.version())
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.versions().zip(version.as_str().parse().ok()).is_some_and(|(range, version)| range.contains(&version))
    }

    /// Whether this is about that package, and allows its release.
    pub fn matches(&self, name: &str, version: &Version) -> bool {
        self.is_named(name) && self.allows(&version.release())
    }

    /// Its versions as they were written, such as `>=1,<2`.
    pub fn range(&self) -> &str {
        let before_marker = self.text.split(';').next().unwrap_or_default().trim_end();
        before_marker.find(['<', '>', '=', '!', '~']).map_or("", |start| &before_marker[start..])
    }

    pub fn has_marker(&self) -> bool {
        !self.marker.is_true()
    }

    /// Whether its marker can hold on this platform: with this Python, or with some.
    pub fn applies_on(&self, platform: Subdir, python: Option<&Version>) -> bool {
        markers::can_hold(&self.marker, platform, python)
    }

    /// Whether its marker holds whatever else is true of the machine.
    pub fn surely_applies_on(&self, platform: Subdir, python: &Version) -> bool {
        !markers::can_hold(&self.marker.negate(), platform, Some(python))
    }

    /// Whether the Python decides if it applies on this platform.
    pub fn depends_on_python(&self, platform: Subdir) -> bool {
        self.applies_on(platform, None) && !self.surely_applies_on(platform, &Version::default())
    }

    /// The folder or file, as written, for a requirement on a local path; and any `[extras]` and marker after it.
    pub fn local_path(&self) -> Option<(&str, &str)> {
        if self.name.is_some() || self.text.contains("://") {
            return None;
        }
        let head = if self.has_marker() { self.text.split(';').next()?.trim_end() } else { &self.text };
        let extras = if head.ends_with(']') { head.rfind('[') } else { None };
        Some(self.text.split_at(extras.unwrap_or(head.len())))
    }

    /// Rewrites a relative path so that it means the same from `to` as it did from `from`.
    pub fn rebased(mut self, from: &Path, to: &Path) -> Self {
        if let Some((path, extras)) = self.local_path() {
            self.text = format!("{}{extras}", paths::rebase(path, from, to));
        }
        self
    }

    pub fn without_credentials(mut self) -> Self {
        self.text = redact::urls_in(&self.text);
        self
    }
}

/// pep508_rs panics on such a name, be it the package's or an extra's.
fn has_name_ending_in_punctuation(text: &str) -> bool {
    regex!(r"^[A-Za-z0-9._-]*[._-]($|[^A-Za-z0-9._-])|^[^;@]*\[[^\]]*[._-]($|[^A-Za-z0-9._-])").is_match(text)
}

/// pep508_rs can panic on other characters in a marker. No platform's name has one, so `?` compares the same.
fn with_ascii_marker(text: &str) -> String {
    match text.split_once(';') {
        Some((start, marker)) => format!("{start};{}", marker.replace(|letter: char| !letter.is_ascii(), "?")),
        None => text.into(),
    }
}

impl PartialEq for PipRequirement {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
            && self.is_editable == other.is_editable
            && self.hashes == other.hashes
            && self.build_settings == other.build_settings
    }
}

/// With its `-e`, and without its hashes.
impl fmt::Display for PipRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_editable { "-e " } else { "" }, self.text)
    }
}

impl TryFrom<String> for PipRequirement {
    type Error = UsageError;

    fn try_from(text: String) -> Result<Self, UsageError> {
        Self::parse(&text)
    }
}

impl From<PipRequirement> for String {
    fn from(requirement: PipRequirement) -> Self {
        requirement.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_takes_over_no_marker() {
        let for_windows = PipRequirement::parse("a<2 ; sys_platform == 'win32'").unwrap();
        assert_eq!(for_windows.range(), "<2");
        assert_eq!(PipRequirement::parse("a").unwrap().narrowed(&for_windows).unwrap().as_str(), "a<2");
    }

    #[test]
    fn two_ranges_narrow_to_what_they_share() {
        let narrowed =
            |one, other| Some(PipRequirement::built_in(one).narrowed(&PipRequirement::built_in(other))?.to_string());
        assert_eq!(narrowed("a[x]", "a<2").unwrap(), "a[x]<2");
        assert_eq!(narrowed("a==1.5", "a<2").unwrap(), "a==1.5");
        assert_eq!(narrowed("a>=1,<3", "a<2").unwrap(), "a>=1,<2");
        assert_eq!(narrowed("a==1.*", "a>1.2").unwrap(), "a==1.*,>1.2");
        assert_eq!(narrowed("a>=2", "a<2"), None);
    }

    #[test]
    fn a_marker_is_judged_by_the_platform_and_open_to_any_python() {
        for (marker, on_linux, on_windows) in [
            ("sys_platform == 'linux'", true, false),
            ("platform_system != 'Windows'", true, false),
            ("os_name == 'nt'", false, true),
            ("'win32' == sys_platform", false, true),
            ("platform_machine == 'aarch64'", false, false),
            ("python_version < '3.8'", true, true),
            ("(sys_platform == 'darwin' or sys_platform == 'linux') and platform_machine == 'arm64'", false, false),
            ("sys_platform == 'darwin' or python_version >= '3.9'", true, true),
        ] {
            for start in ["torch==1.12.1", "./local "] {
                let requirement = PipRequirement::parse(&format!("{start}; {marker}")).unwrap();
                assert_eq!(requirement.applies_on(Subdir::Linux64, None), on_linux, "{requirement}");
                assert_eq!(requirement.applies_on(Subdir::Win64, None), on_windows, "{requirement}");
            }
        }
    }

    #[test]
    fn no_marker_panics() {
        let mut random = fastrand::Rng::with_seed(5);
        let starts = ["six", "six>=1", "six[a]", "./x", "https://example.org/é.whl ", "a @ https://example.org/é.whl "];
        let pieces = ["; os_name == 'nt'", ";", " ", "and", "os_name", "<", "'3'", "'é'", "'", "é", "注释", "(", ")"];
        let mut with_marker = 0;
        for _ in 0..20_000 {
            let rest: String = (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
            let parsed = PipRequirement::parse(&format!("{}{rest}", random.choice(starts).unwrap()));
            with_marker += usize::from(parsed.is_ok_and(|requirement| requirement.has_marker()));
        }
        assert!(with_marker > 100, "{with_marker}");
    }
}
