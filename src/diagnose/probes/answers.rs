//! The answers of a generation's slow probes, which stand for the next generation's where nothing that they used has changed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    diagnose::facts::probe_run::ProbeRun,
    env::store::{file_list::Look, footprint::Footprint, generation::Generation},
    model::error::Result,
    util::{digest, files, os, paths, stored, variables::Variables},
};

const FORMAT: u32 = 1;
const FILE_NAME: &str = "probes.json";
/// Stand for a prefix's real path and for its own spelling, which differ between generations.
const PLACEHOLDERS: [&str; 2] = ["<real prefix>", "<prefix>"];
/// Changes whenever the system gains or loses a library.
const LOADER_CACHE: &str = "/etc/ld.so.cache";

pub type Fields = Map<String, Value>;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// By the digest of their question.
    answers: BTreeMap<String, Answer>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Answer {
    /// The one in which the probe ran.
    generation: u32,
    /// JSON, with placeholders.
    fields: String,
    usage: Usage,
    /// What `Usage::state_outside` gave then.
    state_outside: String,
}

/// From `cuenv_usage.py`.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Usage {
    /// The top-level modules and the packages that the probe looked for, found or not.
    names: Vec<String>,
    /// The files that it loaded from outside the prefix, and the folders there on its import path.
    outside: Vec<PathBuf>,
}

impl Usage {
    fn state_outside(&self) -> String {
        let was_looked_for = |entry: &PathBuf| {
            let name = paths::file_name(entry);
            self.names.iter().any(|used| name.split(['.', '-']).next() == Some(used))
        };
        let state = |path: &PathBuf| {
            if path.is_dir() {
                format!("{:?}", Vec::from_iter(files::search(path).into_iter().filter(was_looked_for)))
            } else {
                look_of(path)
            }
        };
        digest::sha256_hex(self.outside.iter().map(state).collect::<String>())
    }
}

fn look_of(path: &Path) -> String {
    format!("{:?}", Look::of(&paths::real(path)))
}

/// What is known for one generation, while it is checked.
#[derive(Debug)]
pub struct Answers {
    generation: Generation,
    earlier: BTreeMap<String, Answer>,
    /// Those that this check has used, earlier or new.
    used: Mutex<BTreeMap<String, Answer>>,
}

impl Answers {
    pub fn none_yet(generation: &Generation) -> Self {
        Self { generation: generation.clone(), earlier: BTreeMap::new(), used: Mutex::default() }
    }

    /// With those of `earlier` that the difference between the two generations does not touch.
    pub fn inherited(generation: &Generation, earlier: &Generation, footprint: &Footprint) -> Self {
        // Answers that are gone, damaged or of another format only mean that the probes run.
        let stored: Stored = stored::read(&earlier.file(FILE_NAME), FORMAT).unwrap_or_default();
        let untouched = stored.answers.into_iter().filter(|(_, answer)| !footprint.touches(&answer.usage.names));
        Self { earlier: untouched.collect(), ..Self::none_yet(generation) }
    }

    /// A digest of all that goes into a probe, but for the files that it uses. `probe` is its code and its request.
    pub fn question(&self, probe: &str, variables: &Variables) -> String {
        let prefix = self.generation.prefix();
        let library_path = variables.paths("LD_LIBRARY_PATH");
        let is_relative = |folder: &PathBuf| folder.is_relative();
        let depends_on_directory = library_path.iter().chain(&variables.paths("PYTHONPATH")).any(is_relative);
        let directory = variables.get("PWD").filter(|_| depends_on_directory);
        let loader_reads =
            library_path.into_iter().filter(|folder| !folder.starts_with(&prefix)).chain([LOADER_CACHE.into()]);
        let searched: String = loader_reads.map(|path| look_of(&path)).collect();
        let settings: Vec<_> = variables.lasting().collect();
        let whole = format!("{probe} {} {settings:?} {directory:?} {searched}", os::place());
        digest::sha256_hex(self.with_placeholders(whole))
    }

    pub fn recall(&self, question: &str) -> Option<ProbeRun<Fields>> {
        let answer =
            self.earlier.get(question).filter(|answer| answer.usage.state_outside() == answer.state_outside)?;
        let fields: Fields = serde_json::from_str(&self.with_prefix(answer.fields.clone())).ok()?;
        self.note(question, answer.clone());
        Some(ProbeRun { from_generation: Some(answer.generation), ..fields.into() })
    }

    /// Only a probe that went well is remembered.
    pub fn remember(&self, question: &str, run: &ProbeRun<Fields>) {
        if !run.failures.is_empty() {
            return;
        }
        let mut fields = run.facts.clone();
        let usage = fields.remove("usage").and_then(|usage| serde_json::from_value::<Usage>(usage).ok());
        let Some(usage) = usage else { return };
        let answer = Answer {
            generation: self.generation.number,
            fields: self.with_placeholders(Value::Object(fields).to_string()),
            state_outside: usage.state_outside(),
            usage,
        };
        self.note(question, answer);
    }

    fn note(&self, question: &str, answer: Answer) {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(question.into(), answer);
    }

    pub fn save(&self) -> Result<()> {
        let answers = self.used.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(stored::write(&self.generation.file(FILE_NAME), &Stored { format: FORMAT, answers })?)
    }

    /// For a generation that has failed a check, perhaps for a cause that its answers do not cover.
    pub fn forget(generation: &Generation) {
        // A read-only environment can still be diagnosed, and cannot be changed.
        let _ = std::fs::remove_file(generation.file(FILE_NAME));
    }

    /// As inside a JSON string, in the order of `PLACEHOLDERS`.
    fn spellings(&self) -> [String; 2] {
        let prefix = self.generation.prefix();
        [paths::real(&prefix), prefix]
            .map(|path| Value::from(path.to_string_lossy()).to_string().trim_matches('"').into())
    }

    fn with_placeholders(&self, text: String) -> String {
        self.spellings().iter().zip(PLACEHOLDERS).fold(text, |text, (spelling, mark)| text.replace(spelling, mark))
    }

    fn with_prefix(&self, text: String) -> String {
        self.spellings().iter().zip(PLACEHOLDERS).fold(text, |text, (spelling, mark)| text.replace(mark, spelling))
    }
}
