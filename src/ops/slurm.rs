//! Has every node of a Slurm allocation answer about an environment, through srun.

use std::{collections::BTreeMap, ffi::OsString, path::Path, process::Stdio};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    diagnose::probes::{child, gather::Scope},
    env::store::{environment::Environment, generation::Generation},
    model::{error::Result, errors::environment::EnvironmentError},
    ops::{check, report::Report, session::Session},
    util::{interrupt, os, process},
};

/// srun keeps each task's lines whole only up to about 1,000 bytes.
const LINE_BYTES: usize = 800;

#[derive(Serialize, Deserialize)]
struct Message<T> {
    answer: T,
    /// Slurm's short form of all nodes in the step, by which a silent one is noticed.
    step_nodes: String,
}

/// Whether this process is the one task of its node that answers.
pub fn is_answering_task(session: &Session) -> bool {
    session.context.variables.text("SLURM_LOCALID").is_none_or(|task| task == "0")
}

pub fn check_on_node(session: &Session, folder: &Path) -> Result<Report> {
    let environment = Environment::open(folder).map_err(|error| error.at("this node does not see the environment"))?;
    check::check(session, &Generation::require_current(&environment)?, Scope::Checks)
}

/// The lines for a node to print, each on its own.
pub fn encode(session: &Session, answer: impl Serialize) -> Vec<String> {
    let variables = &session.context.variables;
    let node = variables.text("SLURMD_NODENAME").map_or_else(os::host_name, String::from);
    let message = Message { answer, step_nodes: variables.text("SLURM_STEP_NODELIST").unwrap_or_default().into() };
    let encoded = STANDARD.encode(json!(message).to_string());
    encoded
        .as_bytes()
        .chunks(LINE_BYTES)
        .map(|chunk| format!("{}{node} {}\n", child::MARK, String::from_utf8_lossy(chunk)))
        .collect()
}

/// Each node's answer; `None` for one whose task ended without one.
pub fn ask_nodes<T: DeserializeOwned>(
    session: &Session,
    environment: &Environment,
    srun_options: &[OsString],
) -> Result<BTreeMap<String, Option<T>>> {
    let variables = &session.context.variables;
    session.reporter().step("Checking on each node, through srun");
    let mut srun = variables.command("srun");
    // The job's own number of tasks is for its training, and would overrule one on each node.
    for name in ["SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE"] {
        srun.env_remove(name);
    }
    srun.args(["--ntasks-per-node=1", "--kill-on-bad-exit=0", "--export=ALL"]).args(srun_options);
    srun.arg(std::env::current_exe()?).arg("__node").arg(&environment.folder);
    let output = srun.stdin(Stdio::null()).stderr(Stdio::inherit()).output().map_err(EnvironmentError::NoSrun)?;
    interrupt::check()?;

    let messages = decode::<T>(&String::from_utf8_lossy(&output.stdout));
    let step_nodes = &messages.values().next().ok_or(EnvironmentError::NoNodeAnswered)?.step_nodes;
    let listed =
        process::output_of(variables.command("scontrol").args(["show", "hostnames", step_nodes])).unwrap_or_default();
    let mut answers: BTreeMap<_, _> = listed.lines().map(|node| (node.to_string(), None)).collect();
    if listed.is_empty() && !output.status.success() {
        answers.insert("(others)".into(), None);
    }
    answers.extend(messages.into_iter().map(|(node, message)| (node, Some(message.answer))));
    Ok(answers)
}

fn decode<T: DeserializeOwned>(printed: &str) -> BTreeMap<String, Message<T>> {
    let mut encoded = BTreeMap::<String, String>::new();
    for (node, chunk) in printed.lines().filter_map(|line| line.split_once(child::MARK)?.1.split_once(' ')) {
        *encoded.entry(node.into()).or_default() += chunk;
    }
    encoded
        .into_iter()
        .filter_map(|(node, text)| Some((node, serde_json::from_slice(&STANDARD.decode(text).ok()?).ok()?)))
        .collect()
}
