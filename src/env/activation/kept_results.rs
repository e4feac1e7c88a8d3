//! Keeps what a generation's activation scripts export, where that can depend on nothing but the variables they name.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    env::store::{generation::Generation, inventory::Inventory},
    model::error::Result,
    util::{digest, files, os, paths, redact, stored, variables::Variables},
};

const FORMAT: u32 = 1;
const FOLDER: &str = "activations";
/// A script that names `PATH` has a result for each value of it.
const MOST_RESULTS: usize = 32;
/// What bash prints before each command that it runs, when it is asked to.
pub const TRACE_MARK: &str = "+cuenv ";
/// Substitutions, redirections, patterns of file names, the process id, and variables whose names are computed.
const UNSTEADY_TEXT: [&str; 13] =
    ["`", "$(", "<", ">", "*", "?", "~", "$$", "${!", "export $", "export \"$", "unset $", "unset \"$"];
const UNSTEADY_NAMES: [&str; 12] = [
    "BASHPID",
    "EPOCHREALTIME",
    "EPOCHSECONDS",
    "EUID",
    "HOSTNAME",
    "HOSTTYPE",
    "PPID",
    "PS4",
    "RANDOM",
    "SECONDS",
    "SRANDOM",
    "UID",
];

/// A variable and its new value, or `None` where it is unset.
pub type Change = (OsString, Option<OsString>);

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    changes: Vec<(String, Option<String>)>,
}

/// The place for the result of these scripts under these variables.
pub struct KeptResult<'a> {
    generation: &'a Generation,
    scripts: &'a [PathBuf],
    path: PathBuf,
    /// The values that the scripts could read, but for paths. Any may be a credential.
    private_values: Vec<OsString>,
}

impl<'a> KeptResult<'a> {
    /// `None` where the scripts' text shows that they have to run each time.
    pub fn of(generation: &'a Generation, scripts: &'a [PathBuf], variables: &Variables) -> Option<Self> {
        // These change where bash's trace goes, and what it exports.
        if ["BASH_XTRACEFD", "SHELLOPTS"].iter().any(|name| variables.get(name).is_some()) {
            return None;
        }
        let texts: Vec<_> = scripts.iter().map(|script| std::fs::read_to_string(script).ok()).collect::<Option<_>>()?;
        let code = texts.join("\n");
        let names = steady_names(&code)?;
        let values: Vec<_> = names.iter().map(|name| variables.get(name)).collect();
        let path = generation.file(FOLDER).join(digest::short(format!("{code}{values:?}"), 32));
        let is_private = |value: &&OsStr| !value.is_empty() && !Path::new(value).is_absolute();
        let private_values = values.into_iter().flatten().filter(is_private).map(OsString::from).collect();
        Some(Self { generation, scripts, path, private_values })
    }

    /// One that is damaged, or of another format, only means that the scripts run.
    pub fn read(&self) -> Option<Vec<Change>> {
        let stored: Stored = stored::read(&self.path, FORMAT).ok()?;
        Some(stored.changes.into_iter().map(|(name, value)| (name.into(), value.map(Into::into))).collect())
    }

    /// `trace` is all that the shell printed on stderr.
    pub fn write(&self, changes: &[Change], trace: &str) -> Result<()> {
        if !changes.iter().filter_map(|(_, value)| value.as_deref()).all(|value| self.may_be_stored(value)) {
            return Ok(());
        }
        let text = |value: &OsString| value.to_string_lossy().into_owned();
        let changes = changes.iter().map(|(name, value)| (text(name), value.as_ref().map(text))).collect();
        let folder = self.generation.file(FOLDER);
        let has_room =
            os::can_write(folder.parent().unwrap_or(&folder)) && files::entries(&folder)?.len() < MOST_RESULTS;
        if only_sets_variables(trace) && has_room && self.are_from_packages()? {
            files::write_private(&self.path, stored::render(&Stored { format: FORMAT, changes })?)?;
        }
        Ok(())
    }

    fn may_be_stored(&self, value: &OsStr) -> bool {
        let Some(text) = value.to_str() else { return false };
        !redact::has_secret(text)
            && !self.private_values.iter().any(|private| text.contains(&*private.to_string_lossy()))
    }

    /// A script of the user's own may hold a key.
    fn are_from_packages(&self) -> Result<bool> {
        let inventory = Inventory::of_shell_scripts(self.generation)?;
        let prefix = self.generation.prefix();
        Ok(self.scripts.iter().all(|script| inventory.has_unchanged(&paths::relative_to(script, &prefix))))
    }
}

/// Every word that could be a variable's name. `None` if the code may read anything else.
fn steady_names(code: &str) -> Option<BTreeSet<&str>> {
    let mut names = BTreeSet::new();
    for line in code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')) {
        if UNSTEADY_TEXT.iter().any(|text| line.contains(text)) {
            return None;
        }
        names.extend(line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()));
    }
    (!UNSTEADY_NAMES.iter().any(|name| names.contains(name))).then_some(names)
}

/// bash repeats the mark's first character at each level: cuenv's own loop is the first, and the scripts are the second.
/// A line with no mark goes on with a value that has a line break.
fn only_sets_variables(trace: &str) -> bool {
    let is_harmless = |command: &str| {
        let mut words = command.split_whitespace();
        match words.next().unwrap_or_default() {
            "export" | "unset" | "for" | "case" | "return" | ":" | "true" => true,
            "test" | "'['" | "[[" => words.all(|word| !word.starts_with('-') || ["-n", "-z", "-o"].contains(&word)),
            other => other.contains('='),
        }
    };
    let lines = trace.lines().filter(|line| line.starts_with('+') && !line.starts_with(TRACE_MARK));
    trace.starts_with(TRACE_MARK)
        && lines.map(|line| line[1..].strip_prefix(TRACE_MARK)).all(|command| command.is_some_and(is_harmless))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_may_read_more_than_variables_is_not_steady() {
        let names = steady_names("# $(date)\nunset B\nexport A=${C:-x}\n").unwrap();
        assert_eq!(Vec::from_iter(names), ["A", "B", "C", "export", "unset", "x"]);
        for code in ["A=$(date)", "A=`date`", "A=$RANDOM", "A=1 >log", "for a in /opt/*; do :; done", "A=~"] {
            assert_eq!(steady_names(code), None, "{code}");
        }
    }

    #[test]
    fn a_trace_with_a_program_or_a_look_at_the_disk_is_not_harmless() {
        let of_script = |commands: &str| only_sets_variables(&format!("+cuenv . a.sh\n{commands}\n"));
        assert!(of_script("++cuenv test -n ''\n++cuenv A='a\nb'\n++cuenv export A\n++cuenv '[' a = b ']'"));
        for command in ["mkdir x", "set +x", "'[' -d /opt ']'", ". other.sh"] {
            assert!(!of_script(&format!("++cuenv {command}")), "{command}");
        }
        assert!(!of_script("+++cuenv A=1") && !only_sets_variables(""));
    }
}
