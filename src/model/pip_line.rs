//! A line of a requirements file: a requirement, or one of pip's options.

use std::{fmt, path::Path};

use crate::{
    model::{error::Result, errors::usage::UsageError, pip_requirement::PipRequirement, source_line::SourceLine},
    regex,
    util::{paths, redact, text},
};

#[derive(Debug, Clone, PartialEq)]
pub enum PipLine {
    Requirement(PipRequirement),
    Include(String),
    Constraints(String),
    Index(String),
    ExtraIndex(String),
    FindLinks(String),
    Option(PipOption),
}

#[derive(Debug, Clone, PartialEq)]
pub enum PipOption {
    NoBinary(String),
    OnlyBinary(String),
    TrustedHost(String),
    Pre,
    NoIndex,
    NoDeps,
}

/// Options that cannot change what gets installed.
const IGNORED_FLAGS: [&str; 18] = [
    "-U",
    "--upgrade",
    "-q",
    "--quiet",
    "-v",
    "--verbose",
    "--user",
    "--no-cache-dir",
    "--no-cache",
    "--force-reinstall",
    "-I",
    "--ignore-installed",
    "--prefer-binary",
    "--require-hashes",
    "--no-build-isolation",
    "--use-pep517",
    "--disable-pip-version-check",
    "--no-input",
];
const IGNORED_WITH_VALUE: [&str; 7] = [
    "--use-feature",
    "--use-deprecated",
    "--timeout",
    "--default-timeout",
    "--retries",
    "--progress-bar",
    "--upgrade-strategy",
];

impl PipOption {
    /// As pip spells it.
    pub fn words(&self) -> Vec<&str> {
        match self {
            Self::NoBinary(names) => vec!["--no-binary", names],
            Self::OnlyBinary(names) => vec!["--only-binary", names],
            Self::TrustedHost(host) => vec!["--trusted-host", host],
            Self::Pre => vec!["--pre"],
            Self::NoIndex => vec!["--no-index"],
            Self::NoDeps => vec!["--no-deps"],
        }
    }
}

impl PipLine {
    /// One line of text may hold several options, and a requirement before them: `torch==1.8.1 -f URL`.
    pub fn parse_all(text: &str, source: Option<&SourceLine>) -> Result<Vec<Self>, UsageError> {
        let text = regex!(r"(^|\s)#.*").replace(text.trim(), "");
        if text.contains(['\n', '\0']) {
            return Err(UsageError::not_pip_requirement(&text, "it spans lines"));
        }
        let first_option = regex!(r"(^|\s)--?[A-Za-z]").find(&text).map_or(text.len(), |found| found.start());
        let (requirement, mut options) = text.split_at(first_option);
        let mut lines = Vec::new();
        if !requirement.trim().is_empty() {
            lines.push(Self::Requirement(PipRequirement::parse(requirement.trim())?));
        }
        // An editable path may hold spaces, and so runs to the next long option.
        if let Some(found) = regex!(r"^\s*(?:-e|--editable[ =])\s*(.+?)(\s--[a-z].*)?$").captures(options) {
            lines.push(Self::Requirement(PipRequirement::parse_editable(found[1].trim().trim_matches(['"', '\'']))?));
            options = found.get(2).map_or("", |rest| rest.as_str());
        }
        let words = shlex::split(&options.replace('\\', "/"));
        let mut words =
            words.ok_or_else(|| UsageError::not_pip_requirement(&text, "a quote is not closed"))?.into_iter();
        while let Some(word) = words.next() {
            add_option(&mut lines, &word, &mut words)?;
        }
        for line in &mut lines {
            if let Self::Requirement(requirement) = line {
                requirement.line = source.cloned();
            }
        }
        Ok(lines)
    }

    pub fn requirement(&self) -> Option<&PipRequirement> {
        match self {
            Self::Requirement(requirement) => Some(requirement),
            _ => None,
        }
    }

    /// What two lines share when one replaces the other.
    pub fn identity(&self) -> String {
        self.requirement().map_or_else(|| self.to_string(), |requirement| requirement.identity().into())
    }

    /// With its relative paths rewritten to mean the same from `to` as they did from `from`.
    pub fn rebased(self, from: &Path, to: &Path) -> Self {
        let file = |path: String| paths::rebase(&path, from, to).trim_start_matches("./").into();
        match self {
            Self::Requirement(requirement) => Self::Requirement(requirement.rebased(from, to)),
            Self::Include(path) => Self::Include(file(path)),
            Self::Constraints(path) => Self::Constraints(file(path)),
            Self::FindLinks(place) => Self::FindLinks(paths::rebase(&place, from, to)),
            other => other,
        }
    }

    /// From one install command among others: its index comes first, but the others still have PyPI.
    pub fn beside_others(self) -> Option<Self> {
        match self {
            Self::Index(url) => Some(Self::ExtraIndex(url)),
            Self::Option(PipOption::NoIndex) => None,
            other => Some(other),
        }
    }

    pub fn without_credentials(self) -> Self {
        match self {
            Self::Requirement(requirement) => Self::Requirement(requirement.without_credentials()),
            Self::Index(url) => Self::Index(redact::urls_in(&url)),
            Self::ExtraIndex(url) => Self::ExtraIndex(redact::urls_in(&url)),
            Self::FindLinks(place) => Self::FindLinks(redact::urls_in(&place)),
            other => other,
        }
    }
}

/// `--index-url=URL` and `-iURL` carry their value with them.
fn split_value(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
    }
    match word.split_at_checked(2) {
        Some((option, value)) if word.starts_with('-') && !value.is_empty() => (option, Some(value)),
        _ => (word, None),
    }
}

pub fn is_build_option(word: &str) -> bool {
    matches!(
        split_value(word).0,
        "-C" | "--config-settings" | "--global-option" | "--install-option" | "--build-option"
    )
}

/// What a build option passes to the backend. setuptools takes as one setting all that old pip gave to `setup.py`.
pub fn build_setting(word: &str, rest: &mut impl Iterator<Item = String>) -> Result<String, UsageError> {
    let (option, attached) = split_value(word);
    let value = attached.map(String::from).or_else(|| rest.next());
    let value = value.ok_or_else(|| UsageError::not_pip_requirement(word, "it needs a value"))?;
    Ok(if option.ends_with("-option") { format!("--build-option={value}") } else { value })
}

/// Adds one option to `lines`, taking its value from `rest` where it is not attached.
pub fn add_option(
    lines: &mut Vec<PipLine>,
    word: &str,
    rest: &mut impl Iterator<Item = String>,
) -> Result<(), UsageError> {
    let invalid = |reason| UsageError::not_pip_requirement(word, reason);
    let (option, attached) = split_value(word);
    let mut value = || attached.map(String::from).or_else(|| rest.next()).ok_or_else(|| invalid("it needs a value"));
    match option {
        "-r" | "--requirement" => lines.push(PipLine::Include(value()?)),
        "-c" | "--constraint" => lines.push(PipLine::Constraints(value()?)),
        "-i" | "--index-url" => lines.push(PipLine::Index(value()?)),
        "--extra-index-url" => lines.push(PipLine::ExtraIndex(value()?)),
        "-f" | "--find-links" => lines.push(PipLine::FindLinks(value()?)),
        "-e" | "--editable" => lines.push(PipLine::Requirement(PipRequirement::parse_editable(&value()?)?)),
        "--no-binary" => lines.push(PipLine::Option(PipOption::NoBinary(value()?))),
        "--only-binary" => lines.push(PipLine::Option(PipOption::OnlyBinary(value()?))),
        "--trusted-host" => lines.push(PipLine::Option(PipOption::TrustedHost(value()?))),
        "--pre" => lines.push(PipLine::Option(PipOption::Pre)),
        "--no-index" => lines.push(PipLine::Option(PipOption::NoIndex)),
        "--no-deps" => lines.push(PipLine::Option(PipOption::NoDeps)),
        "--hash" => match lines.first_mut() {
            Some(PipLine::Requirement(requirement)) => requirement.hashes.push(value()?),
            _ => return Err(invalid("the hash follows no requirement")),
        },
        _ if is_build_option(word) => match lines.first_mut() {
            Some(PipLine::Requirement(requirement)) => requirement.build_settings.push(build_setting(word, rest)?),
            _ => return Err(invalid("the setting follows no requirement")),
        },
        _ if IGNORED_WITH_VALUE.contains(&option) => {
            value()?;
        }
        _ if IGNORED_FLAGS.contains(&option) => {}
        _ => return Err(invalid("cuenv does not know this option")),
    }
    Ok(())
}

/// As it would stand in a requirements file.
impl fmt::Display for PipLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (option, value) = match self {
            Self::Requirement(requirement) => {
                let hashes: String = requirement.hashes.iter().map(|hash| format!(" --hash={hash}")).collect();
                let setting = |setting| format!(" --config-settings={}", text::shell_word(setting));
                let settings: String = requirement.build_settings.iter().map(setting).collect();
                return write!(f, "{requirement}{hashes}{settings}");
            }
            Self::Option(option) => return f.write_str(&text::join(option.words().iter().map(text::shell_word), " ")),
            Self::Include(path) => ("-r", path),
            Self::Constraints(path) => ("-c", path),
            Self::Index(url) => ("--index-url", url),
            Self::ExtraIndex(url) => ("--extra-index-url", url),
            Self::FindLinks(place) => ("--find-links", place),
        };
        if value.contains([' ', '\'', '"']) {
            write!(f, "{option} {}", text::shell_word(value))
        } else {
            write!(f, "{option} {value}")
        }
    }
}

#[cfg(test)]
mod tests {
    use rattler_conda_types::Subdir;

    use super::*;

    #[test]
    fn every_kind_of_requirement_is_read() {
        for (line, name, text) in [
            ("Foo_Bar[x]>=1 ; python_version<'3.8'  # why", Some("foo-bar"), "Foo_Bar[x]>=1 ; python_version<'3.8'"),
            ("-e git+https://h.test/a/b.git@main#egg=Clip", Some("clip"), "git+https://h.test/a/b.git@main#egg=Clip"),
            ("clip @ git+https://h.test/a/b.git", Some("clip"), "clip @ git+https://h.test/a/b.git"),
            ("-e .[dev]", None, ".[dev]"),
            ("-e my lib", None, "./my lib"),
            (r"submodules\knn", None, "./submodules/knn"),
            ("six==1.16.0 --hash=sha256:ab", Some("six"), "six==1.16.0"),
        ] {
            let lines = PipLine::parse_all(line, None).unwrap();
            let parsed = lines[0].requirement().unwrap();
            assert_eq!(parsed.name(), name);
            assert_eq!(parsed.as_str(), text);
        }
    }

    #[test]
    fn options_may_follow_a_requirement() {
        let parsed =
            PipLine::parse_all("torch==1.8.1+cu111 -f https://h.test/x.html --extra-index-url=https://i.test", None);
        assert_eq!(
            parsed.unwrap()[1..],
            [PipLine::FindLinks("https://h.test/x.html".into()), PipLine::ExtraIndex("https://i.test".into())]
        );
    }

    #[test]
    fn no_line_panics() {
        let mut random = fastrand::Rng::with_seed(3);
        let options = ["-e", "-r", "--hash", "-f", "git+https://", "; os_name", "; extra", "python_version", " in "];
        let signs = ["=", "==", " ", "a", "1.0", "[", "]", "@", "#", ";", "'", "'a'", "ü", "\\", "./", "-", ">", "("];
        let pieces = [&options[..], &signs].concat();
        for _ in 0..50_000 {
            let line: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for requirement in
                PipLine::parse_all(&line, None).unwrap_or_default().iter().filter_map(PipLine::requirement)
            {
                assert!(!requirement.as_str().is_empty(), "{line}");
                assert!(requirement.has_marker() || requirement.applies_on(Subdir::Linux64, None), "{line}");
            }
        }
    }
}
