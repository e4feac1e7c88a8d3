//! A set of environment variables as a value, so that nothing depends on the process's own.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::Command,
    time::Duration,
};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::{
    regex,
    util::{
        error::{InputError, Result},
        os, paths,
    },
};

/// Holds what an activation changed, so that it can be undone.
pub const ACTIVATION_STATE: &str = "CUENV_STATE";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variables(BTreeMap<OsString, OsString>);

/// Whether every shell takes this as a variable's name.
pub fn is_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// In a URL, a password's `@` or `/` would end the login, and send its rest to another host.
/// `%` stays, since pip's users escape their values themselves.
fn escaped(value: &str, before: &str, after: &str) -> String {
    const IN_LOGIN: &AsciiSet = &CONTROLS.add(b' ').add(b'@').add(b'/').add(b'\\').add(b'?').add(b'#');
    const IN_FOLDER: &AsciiSet = &CONTROLS.add(b' ').add(b'?').add(b'#');
    const IN_PARAMETER: &AsciiSet = &CONTROLS.add(b' ').add(b'&').add(b'+').add(b'#');
    let signs = if regex!(r"://[^/\s]*$").is_match(before) && regex!(r"^[^/\s]*@").is_match(after) {
        IN_LOGIN
    } else if regex!(r"://[^#\s]*\?[^#\s]*=[^&#\s]*$").is_match(before) {
        IN_PARAMETER
    } else if regex!(r"://[^/\s]*/[^?#\s]*$").is_match(before) && after.starts_with('/') {
        IN_FOLDER
    } else {
        return value.into();
    };
    utf8_percent_encode(value, signs).to_string()
}

impl Variables {
    pub fn of_this_process() -> Self {
        std::env::vars_os().collect()
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.0.get(&os::fold_case(name.as_ref())).map(OsString::as_os_str)
    }

    /// The value as text; an empty value counts as unset, as it does for most settings.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str().filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// A time limit: `usual` seconds, unless the variable says otherwise.
    pub fn seconds(&self, name: &str, usual: u64) -> Result<Duration> {
        let Some(given) = self.text(name) else { return Ok(Duration::from_secs(usual)) };
        let seconds = given
            .parse()
            .ok()
            .filter(|seconds| *seconds > 0.0)
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds.ok_or_else(|| {
            InputError::invalid_setting(format!("{name} is `{given}`"), "give a number of seconds").into()
        })
    }

    /// The entries of a list such as `PATH`.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        self.get(name)
            .filter(|value| !value.is_empty())
            .map(|value| std::env::split_paths(value).collect())
            .unwrap_or_default()
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(os::fold_case(&name.into()), value.into());
    }

    /// Sets a list, or unsets it when empty: an empty search path means the current folder.
    pub fn set_paths(&mut self, name: &str, paths: &[PathBuf]) {
        match std::env::join_paths(paths) {
            Ok(value) if !paths.is_empty() => self.set(name, value),
            Ok(_) => self.unset(name),
            Err(_) => {}
        }
    }

    pub fn prepend(&mut self, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
        self.set_paths(name, &folders.into_iter().chain(self.paths(name)).collect::<Vec<_>>());
    }

    pub fn unset(&mut self, name: impl AsRef<OsStr>) {
        self.0.remove(&os::fold_case(name.as_ref()));
    }

    /// Sets or, with no value, unsets.
    pub fn put(&mut self, name: OsString, value: Option<OsString>) {
        match value {
            Some(value) => self.set(name, value),
            None => self.unset(name),
        }
    }

    /// What `put` must be given to turn these into `other`.
    pub fn changes_to(&self, other: &Self) -> Vec<(OsString, Option<OsString>)> {
        let gone = self.iter().filter(|(name, _)| other.get(name).is_none());
        let changed = other.iter().filter(|(name, value)| self.get(name) != Some(value));
        gone.map(|(name, _)| (name.into(), None))
            .chain(changed.map(|(name, value)| (name.into(), Some(value.into()))))
            .collect()
    }

    pub fn unset_starting_with(&mut self, start: &str) {
        self.0.retain(|name, _| !name.to_string_lossy().starts_with(start));
    }

    /// All but those that differ from one prompt or terminal to the next, and that steer no package.
    pub fn lasting(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        const NAMES: [&str; 9] =
            ["_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOWID", "GPG_TTY", ACTIVATION_STATE];
        const STARTS: [&str; 5] = ["SSH_", "TMUX", "XDG_SESSION_", "VSCODE_", "_CUENV_"];
        let is_passing = |name: &str| NAMES.contains(&name) || STARTS.iter().any(|start| name.starts_with(start));
        self.iter().filter(move |(name, _)| !name.to_str().is_some_and(is_passing))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// Fills in `$NAME` and `${NAME}`, as conda and pip do in URLs to keep tokens out of files.
    pub fn expand(&self, text: &str) -> String {
        let value = |found: &regex::Captures| {
            let place = found.get_match();
            match self.text(place.as_str().trim_matches(['$', '{', '}'])) {
                Some(value) => escaped(value, &text[..place.start()], &text[place.end()..]),
                None => place.as_str().into(),
            }
        };
        regex!(r"\$\{[A-Za-z0-9_]+\}|\$[A-Za-z0-9_]+").replace_all(text, value).into_owned()
    }

    /// A command that sees exactly these variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // Windows would look for `.exe` alone, and in its own folders first.
        let found = match program.as_ref().to_str() {
            Some(name) if cfg!(windows) && !paths::is_path(name) => self.which(name),
            _ => None,
        };
        let mut command = Command::new(found.as_ref().map_or(program.as_ref(), |path| path.as_os_str()));
        command.env_clear().envs(self.iter());
        command
    }

    /// The first executable of that name on `PATH`.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let endings = if cfg!(windows) { &["", ".exe", ".bat", ".cmd"][..] } else { &[""] };
        let inside = |folder: PathBuf| endings.iter().map(move |ending| folder.join(format!("{program}{ending}")));
        self.paths("PATH").into_iter().flat_map(inside).find(|path| os::is_executable(path))
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (os::fold_case(&name.into()), value.into())).collect())
    }
}

impl Serialize for Variables {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy())))
    }
}

impl<'de> Deserialize<'de> for Variables {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(BTreeMap::<String, String>::deserialize(deserializer)?.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_in_its_part_of_a_url() {
        for (text, value, expected) in [
            ("http://me:${V}@h.test/a", "p@ss/w#r?d", "http://me:p%40ss%2Fw%23r%3Fd@h.test/a"),
            ("http://me:${V}@h.test/a", "p%40ss", "http://me:p%40ss@h.test/a"),
            ("a @ git+https://$V@h.test/a@v1", "me@lab:a/b", "a @ git+https://me%40lab:a%2Fb@h.test/a@v1"),
            ("http://h.test/a?v=1&token=${V}", "a+b/c&d#e=", "http://h.test/a?v=1&token=a%2Bb/c%26d%23e="),
            ("http://h.test/t/${V}/simple", "a#b?c", "http://h.test/t/a%23b%3Fc/simple"),
            ("http://h.test/a?${V}", "sv=1&sig=2", "http://h.test/a?sv=1&sig=2"),
            ("https://${V}/simple", "me:pw@h.test/team", "https://me:pw@h.test/team/simple"),
            ("${V}/simple", "http://me:pw@h.test", "http://me:pw@h.test/simple"),
            ("flags=${V}", "-a #b", "flags=-a #b"),
        ] {
            assert_eq!(Variables::from_iter([("V", value)]).expand(text), expected);
        }
    }
}
