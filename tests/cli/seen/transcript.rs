//! Records commands with all that they print, less what differs from one run or machine to the next.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::{
    support::{
        read, repository,
        sandbox::{CUENV, Ran, Sandbox},
        scratch,
    },
    world::{self, World},
};

/// Patterns, and what stands for them.
const NOISE: [(&str, &str); 21] = [
    // Tests share a cache, so these depend on which ran first.
    (r"(?m)^! (Setting up|Waiting for|.* to download in).*\n", ""),
    (r"(?m)^  .* to download in .*", "  [ESTIMATE]"),
    (r"127\.0\.0\.1:[0-9]+", "[SERVER]"),
    (r"\[ROOT\]/home/projects/work-[0-9a-f]{12}", "[ROOT]/home/projects/work-[KEY]"),
    (r"cuenv-work-[0-9a-f]{12}", "cuenv-work-[KEY]"),
    (r"https://[a-z.]+\.org/", "https://[HOST]/"),
    (r"driver-[0-9a-f]{8}", "driver"),
    (r"[0-9a-f]{32,64}", "[HASH]"),
    (r"_cuenv_seen=[0-9a-f]{16}", "_cuenv_seen=[HASH]"),
    (r"CUENV_STATE=\S+", "CUENV_STATE=[STATE]"),
    (r"-[0-9]{10}\.log", "-[TIME].log"),
    (r"20[0-9]{2}-[0-9]{2}-[0-9]{2}[T ][0-9:.]+Z?", "[TIME]"),
    (r"\b[0-9.]+ (bytes|kB|MB|GB|TB)\b", "[SIZE]"),
    (r"\b[0-9.]+ (s|ms|µs)\b", "[DURATION]"),
    // The real Python's own dependencies change with conda-forge.
    (r"\b[0-9]{2,} (packages|from conda)", "[N] $1"),
    (r"(__init__|cuenv_[a-z]+)\.py:[0-9]+", "$1.py:[LINE]"),
    (r"glibc 2\.[0-9]+\n", "glibc [VERSION]\n"),
    (r"/cuenv-[A-Za-z0-9]{6}/", "/[SCRIPTS]/"),
    (r"(Python |python=|python_version.: .)3\.7\.[0-9]+", "${1}3.7.[PATCH]"),
    // Columns are as wide as the paths in them.
    (r"(\S) {3,}", "$1  "),
    (r"(?m) +$", ""),
];

/// JSON fields that hold a measurement.
const MEASURED: [&str; 12] = [
    "bytes",
    "bytes_per_second",
    "disk_bytes",
    "download_bytes",
    "files",
    "free_bytes",
    "gpu_wins_from",
    "own_bytes",
    "seconds",
    "size",
    "threads",
    "timings",
];

pub struct Transcript {
    is_json: bool,
    text: String,
    /// Each command's JSON fields, as `create .checks[].id`.
    fields: BTreeSet<String>,
}

/// Plays a scenario in both forms, and holds its JSON to the fields that scripts have been promised.
pub fn record(name: &str, new_world: fn() -> World, scenario: impl Fn(&mut Transcript, &World)) {
    for (form, is_json) in [("text", false), ("json", true)] {
        let mut transcript = Transcript { is_json, text: String::new(), fields: BTreeSet::new() };
        scenario(&mut transcript, &new_world());
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("{name}.{form}"), transcript.text);
        });
        if is_json {
            transcript.require_released_fields(name);
        }
    }
}

impl Transcript {
    pub fn run(&mut self, user: &Sandbox, line: &str) {
        self.run_showing(user, line, |stdout| stdout.into());
    }

    /// For a command whose text is long or full of measurements: `shown` picks what to keep of it.
    pub fn run_showing(&mut self, user: &Sandbox, line: &str, shown: impl Fn(&str) -> String) {
        let Ran { status, stdout, stderr } =
            user.cuenv(&format!("{}{line}", if self.is_json { "--json " } else { "" }));
        let stdout = match serde_json::from_str(&stdout) {
            Ok(answer) if self.is_json => self.steady_json(line, answer),
            _ => shown(&stdout),
        };
        let stderr: String = stderr.lines().map(|line| format!("! {line}\n")).collect();
        let entry = format!("$ cuenv {line}\n{stderr}{stdout}[exit {status}]\n\n");
        self.text += &without_noise(user, &entry);
    }

    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// Says what the scenario did between two commands.
    pub fn remark(&mut self, text: &str) {
        self.text += &format!("# {text}\n\n");
    }

    pub fn show_file(&mut self, user: &Sandbox, file: &str) {
        if !self.is_json {
            self.text += &without_noise(user, &format!("$ cat {file}\n{}\n", user.read(file)));
        }
    }

    /// One line for each field, and for each entry of a list, so that a diff stays short.
    fn steady_json(&mut self, line: &str, mut answer: Value) -> String {
        let command = line.split(' ').find(|word| !word.starts_with('-')).unwrap_or_default();
        collect_fields(&format!("{command} "), &answer, &mut self.fields);
        drop_measurements(&mut answer);
        let mut text = String::new();
        for (name, value) in answer.as_object().unwrap() {
            match value.as_array().filter(|entries| entries.first().is_some_and(Value::is_object)) {
                Some(entries) => text.extend(entries.iter().map(|entry| format!("{name}[]: {entry}\n"))),
                None => text += &format!("\"{name}\": {value}\n"),
            }
        }
        text
    }

    fn require_released_fields(&self, name: &str) {
        let path = repository().join(format!("tests/fixtures/interface-1/fields/{name}.txt"));
        // A scenario that is newer than that release has no such list.
        if path.exists() {
            let released = read(path);
            let gone: Vec<_> = released.lines().filter(|field| !self.fields.contains(*field)).collect();
            assert!(gone.is_empty(), "scripts may rely on these JSON fields: {gone:#?}");
        }
    }
}

fn collect_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    match value {
        Value::Object(object) => {
            for (name, inner) in object {
                fields.insert(format!("{path}.{name}"));
                collect_fields(&format!("{path}.{name}"), inner, fields);
            }
        }
        Value::Array(entries) => entries.iter().for_each(|entry| collect_fields(&format!("{path}[]"), entry, fields)),
        _ => {}
    }
}

fn drop_measurements(value: &mut Value) {
    match value {
        Value::Object(object) => {
            for (name, inner) in object {
                if MEASURED.contains(&name.as_str()) && !inner.is_null() {
                    *inner = "[MEASURED]".into();
                }
                drop_measurements(inner);
            }
        }
        Value::Array(entries) => {
            entries.retain(|entry| {
                !entry["build"].is_string() || !world::is_real_package(entry["name"].as_str().unwrap())
            });
            entries.iter_mut().for_each(drop_measurements);
        }
        _ => {}
    }
}

fn without_noise(user: &Sandbox, text: &str) -> String {
    let root = user.path("");
    let mut text = text
        .replace(root.to_str().unwrap().trim_end_matches('/'), "[ROOT]")
        .replace(scratch().to_str().unwrap(), "[SCRATCH]")
        .replace(CUENV, "[CUENV]")
        .replace(std::path::Path::new(CUENV).parent().unwrap().to_str().unwrap(), "[BIN]");
    for (pattern, stand_in) in NOISE {
        text = Regex::new(pattern).unwrap().replace_all(&text, stand_in).into();
    }
    let is_real_package_row = |line: &&str| {
        line.contains("  conda-forge") && line.split_whitespace().next().is_some_and(world::is_real_package)
    };
    text.split_inclusive('\n').filter(|line| !is_real_package_row(line)).collect()
}
