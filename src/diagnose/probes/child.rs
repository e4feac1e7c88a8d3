//! Runs a probe in a child process, so that a crash or a hang is a fact like any other.
//!
//! The child prints lines of `@cuenv {JSON}`. A list adds to the list of its name, and any other value replaces.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{
    diagnose::facts::probe_run::{Ending, Failure, ProbeRun},
    model::error::Result,
    util::{
        error::SystemError,
        os,
        process::{self, Captured},
        text,
        variables::Variables,
    },
};

pub const MARK: &str = "@cuenv ";

/// `usual` seconds, unless `CUENV_CHECK_TIMEOUT` says otherwise.
pub fn time_limit(variables: &Variables, usual: u64) -> Result<Duration> {
    Ok(variables.seconds("CUENV_CHECK_TIMEOUT", usual)?)
}

/// `name` is for the log.
pub fn run<T: DeserializeOwned + Default>(name: &str, command: &mut Command, limit: Duration) -> Result<ProbeRun<T>> {
    tracing::info!("probing {name}");
    let started = Instant::now();
    let run = match process::capture(command, limit) {
        Ok(captured) => read(captured, limit),
        Err(error @ SystemError::CannotStart { .. }) => ProbeRun {
            failures: vec![Failure::new("starting", Ending::Crashed, error.to_string())],
            ..ProbeRun::default()
        },
        Err(error) => return Err(error.into()),
    };
    for failure in &run.failures {
        tracing::info!("probe {name}: {} failed: {}", failure.step, failure.error);
    }
    tracing::info!("probed {name} in {:.2?}", started.elapsed());
    Ok(run)
}

fn read<T: DeserializeOwned + Default>(captured: Captured, limit: Duration) -> ProbeRun<T> {
    let mut fields = merged_fields(&captured.stdout_text());
    let mut failures = fields.remove("failures").map(read_failures).unwrap_or_default();
    if !fields.contains_key("finished") {
        let (ending, how) = match captured.status {
            None => (Ending::Hung, format!("no answer within {} s", limit.as_secs_f64())),
            Some(status) => match os::signal_name(status) {
                Some(signal) => (Ending::Crashed, format!("it crashed with {signal}")),
                None => (Ending::Crashed, format!("it stopped with status {}", os::exit_code(status))),
            },
        };
        let step = fields.get("step").and_then(Value::as_str).unwrap_or("starting");
        failures.push(Failure::new(step, ending, format!("{how}\n{}", text::last_lines(&captured.stderr, 4)).trim()));
    }
    let (facts, malformed) = read_fields(fields);
    ProbeRun { facts, failures, malformed, stderr: captured.stderr, from_generation: None }
}

/// For a run that was read as plain fields.
pub fn typed<T: DeserializeOwned + Default>(run: ProbeRun<Map<String, Value>>) -> ProbeRun<T> {
    let (facts, malformed) = read_fields(run.facts);
    ProbeRun { facts, malformed, failures: run.failures, stderr: run.stderr, from_generation: run.from_generation }
}

fn merged_fields(printed: &str) -> Map<String, Value> {
    let mut merged = Map::new();
    let lines = printed.lines().filter_map(|line| serde_json::from_str::<Map<_, _>>(line.strip_prefix(MARK)?).ok());
    for (name, value) in lines.flatten() {
        match (merged.get_mut(&name), value) {
            (Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            (_, value) => {
                merged.insert(name, value);
            }
        }
    }
    merged
}

/// One that cannot be read is a failure all the same, or a check could pass over it.
fn read_failures(list: Value) -> Vec<Failure> {
    let items = match list {
        Value::Array(items) => items,
        other => vec![other],
    };
    let read = |item: Value| {
        serde_json::from_value(item.clone())
            .unwrap_or_else(|_| Failure::new("a step", Ending::Raised, item.to_string()))
    };
    items.into_iter().map(read).collect()
}

/// Each field is tried on its own, so that a malformed one loses nothing but itself.
fn read_fields<T: DeserializeOwned + Default>(mut fields: Map<String, Value>) -> (T, Vec<String>) {
    let mut malformed = Vec::new();
    fields.retain(|name, value| match serde_json::from_value::<T>(json!({name: value})) {
        Ok(_) => true,
        Err(error) => {
            malformed.push(format!("{name}: {error}"));
            false
        }
    });
    (serde_json::from_value(fields.into()).unwrap_or_default(), malformed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{diagnose::facts::from_python::Import, model::gpu::Arch};

    fn read_lines(lines: &[&str]) -> ProbeRun<Import> {
        let stdout =
            lines.iter().map(|line| format!("a library's own noise\n{MARK}{line}\n")).collect::<String>().into();
        read(Captured { status: None, stdout, stderr: String::new() }, Duration::from_secs(1))
    }

    #[test]
    fn a_malformed_field_loses_only_itself() {
        let run = read_lines(&[
            r#"{"version": "1.4.0", "architectures": ["sm_70"]}"#,
            r#"{"cudnn": "7.6.3", "finished": true}"#,
        ]);
        assert_eq!((run.facts.version.unwrap().as_str(), run.facts.cudnn.unwrap().as_str()), ("1.4.0", "7.6.3"));
        assert!(run.failures.is_empty() && run.facts.architectures.is_empty());
        assert!(matches!(&run.malformed[..], [only] if only.starts_with("architectures: ")));
    }

    #[test]
    fn a_malformed_failure_is_still_a_failure() {
        let run = read_lines(&[
            r#"{"failures": [{"step": 7}]}"#,
            r#"{"failures": [{"step": "import numpy"}], "finished": true}"#,
        ]);
        assert_eq!(run.failures.iter().map(|failure| &failure.step).collect::<Vec<_>>(), ["a step", "import numpy"]);
    }

    #[test]
    fn a_probe_that_never_finishes_keeps_its_facts_and_names_its_step() {
        let run =
            read_lines(&[r#"{"architectures": [70]}"#, r#"{"architectures": [75], "step": "import torchvision"}"#]);
        assert_eq!(run.facts.architectures, [Arch(70), Arch(75)]);
        assert_eq!((run.failures[0].step.as_str(), run.failures[0].ending), ("import torchvision", Ending::Hung));
    }
}
