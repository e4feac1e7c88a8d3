//! What an activation changed, kept in one variable so that any child shell can undo it.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::util::{
    os,
    variables::{ACTIVATION_STATE, Variables},
};

const FORMAT: &[u8] = b"1";

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub prefix: PathBuf,
    pub chosen: Chosen,
    changes: Vec<VariableEdit>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chosen {
    /// So `cd` leaves it alone.
    ByName,
    /// As the project around the current folder.
    ByFolder,
}

#[derive(Debug, Clone, PartialEq)]
struct VariableEdit {
    name: OsString,
    before: Option<OsString>,
    after: Option<OsString>,
}

impl State {
    pub fn between(before: &Variables, after: &Variables, prefix: PathBuf, chosen: Chosen) -> Self {
        Self { prefix, chosen, changes: changes(before, after) }
    }

    /// The state, if an environment was activated by name.
    pub fn of_named(variables: &Variables) -> Option<Self> {
        Self::of(variables).filter(|state| state.chosen == Chosen::ByName)
    }

    pub fn store(&self, variables: &mut Variables) {
        let optional = |value: &Option<OsString>| {
            value.as_ref().map(|value| [b"=", value.as_encoded_bytes()].concat()).unwrap_or_default()
        };
        let mut fields = vec![
            FORMAT.to_vec(),
            self.prefix.as_os_str().as_encoded_bytes().to_vec(),
            vec![b'0' + u8::from(self.chosen == Chosen::ByName)],
        ];
        fields.extend(self.changes.iter().flat_map(|change| {
            [change.name.as_encoded_bytes().to_vec(), optional(&change.before), optional(&change.after)]
        }));
        variables.set(ACTIVATION_STATE, STANDARD.encode(fields.join(&0)));
    }

    pub fn of(variables: &Variables) -> Option<Self> {
        let bytes = STANDARD.decode(variables.text(ACTIVATION_STATE)?).ok()?;
        let fields: Vec<_> = bytes.split(|byte| *byte == 0).collect();
        let [FORMAT, prefix, by_name, rest @ ..] = fields.as_slice() else { return None };
        let optional = |field: &[u8]| field.strip_prefix(b"=").map(os::string_from_bytes);
        let changes = rest.as_chunks().0.iter().map(|[name, before, after]| VariableEdit {
            name: os::string_from_bytes(name),
            before: optional(before),
            after: optional(after),
        });
        Some(Self {
            prefix: os::string_from_bytes(prefix).into(),
            chosen: if *by_name == b"1" { Chosen::ByName } else { Chosen::ByFolder },
            changes: changes.collect(),
        })
    }
}

fn changes(before: &Variables, after: &Variables) -> Vec<VariableEdit> {
    before
        .changes_to(after)
        .into_iter()
        .map(|(name, after)| VariableEdit { before: before.get(&name).map(OsString::from), name, after })
        .collect()
}

/// The variables as they would be had nothing been activated. What the user changed since is kept.
pub fn undone(variables: &Variables) -> Variables {
    let mut undone = variables.clone();
    undone.unset(ACTIVATION_STATE);
    for change in State::of(variables).map(|state| state.changes).unwrap_or_default() {
        let is_list =
            ["PATH", "_DIRS", "INCLUDE", "LIB"].iter().any(|end| change.name.to_string_lossy().ends_with(end));
        match variables.get(&change.name) {
            now if now == change.after.as_deref() => undone.put(change.name, change.before),
            Some(now) if is_list => undone.put(change.name.clone(), without_our_entries(now, &change)),
            _ => {}
        }
    }
    undone
}

fn without_our_entries(now: &OsStr, change: &VariableEdit) -> Option<OsString> {
    let split = |list: &Option<OsString>| list.iter().flat_map(std::env::split_paths).collect::<Vec<_>>();
    let before = split(&change.before);
    let after = split(&change.after);
    // Entries are added at the front, so from the back a view lines up with the folder that it hides.
    let original = |entry: &PathBuf| {
        after
            .iter()
            .rev()
            .zip(before.iter().rev())
            .find(|(view, folder)| *view == entry && !after.contains(folder))
            .map(|(_, folder)| folder.clone())
    };
    let kept: Vec<_> = std::env::split_paths(now)
        .filter_map(
            |entry| if after.contains(&entry) && !before.contains(&entry) { original(&entry) } else { Some(entry) },
        )
        .collect();
    if kept.is_empty() { None } else { std::env::join_paths(&kept).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undoing_restores_ours_and_keeps_the_users() {
        let before = Variables::from_iter([
            ("PATH", "/bin"),
            ("LD_LIBRARY_PATH", "/cuda:/mpi"),
            ("EMPTY", ""),
            ("GONE", "x\ny"),
            ("THEIRS", "1"),
        ]);
        let mut after = Variables::from_iter([
            ("PATH", "/env/bin:/bin"),
            ("LD_LIBRARY_PATH", "/env/cuda:/view:/mpi"),
            ("EMPTY", "a"),
            ("NEW", ""),
            ("THEIRS", "2"),
        ]);
        State { prefix: "/env".into(), chosen: Chosen::ByFolder, changes: changes(&before, &after) }.store(&mut after);
        assert_eq!(undone(&after), before);

        after.set("PATH", "/mine:/env/bin:/bin");
        after.set("LD_LIBRARY_PATH", "/env/cuda:/view:/mpi:/more");
        after.set("THEIRS", "3");
        let kept = undone(&after);
        assert_eq!(
            ["PATH", "LD_LIBRARY_PATH", "THEIRS"].map(|name| kept.text(name).unwrap()),
            ["/mine:/bin", "/cuda:/mpi:/more", "3"]
        );
    }
}
