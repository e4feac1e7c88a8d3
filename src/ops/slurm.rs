//! Has every node of a Slurm allocation answer about an environment, through srun.

use std::{collections::BTreeMap, ffi::OsString, path::Path, process::Stdio};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    diagnose::probes::{child, deep::Meeting, gather::Scope},
    env::store::{environment::Environment, generation::Generation},
    model::{error::Result, errors::environment::EnvironmentError},
    ops::{check, report::Report, session::Session},
    util::{interrupt, os, process, variables::Variables},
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

/// `port` is given under `--deep`, for the nodes to meet on.
pub fn check_on_node(session: &Session, folder: &Path, port: Option<u16>) -> Result<Report> {
    let mut environment =
        Environment::open(folder).map_err(|error| error.at("this node does not see the environment"))?;
    // As `run` would here.
    let is_activated = session.activated()?.is_some_and(|activated| activated.folder == environment.folder);
    if let Some(project) = environment.project.as_ref().filter(|_| environment.variant.is_some() && !is_activated) {
        environment = session.project_environment(project)?;
    }
    let across_nodes = port.and_then(|port| meeting(&session.context.variables, port));
    let scope = Scope { is_deep: port.is_some(), across_nodes, ..Scope::default() };
    check::check(session, &Generation::require_current(&environment)?, &scope)
}

/// One rank on each node of the step. `None` where it has a single node.
fn meeting(variables: &Variables, port: u16) -> Option<Meeting> {
    let nodes = hostnames(variables, variables.text("SLURM_STEP_NODELIST")?);
    let rank = nodes.iter().position(|node| Some(node.as_str()) == variables.text("SLURMD_NODENAME"))?;
    // A node's name in Slurm need not be a host's.
    let about = process::output_of(variables.command("scontrol").args(["show", "node", &nodes[0]])).unwrap_or_default();
    let host = about.split_whitespace().find_map(|word| word.strip_prefix("NodeAddr=")).unwrap_or(&nodes[0]).into();
    (nodes.len() > 1).then_some(Meeting { host, port, rank, size: nodes.len() })
}

/// From Slurm's short form, such as `n[1-4]`.
fn hostnames(variables: &Variables, nodes: &str) -> Vec<String> {
    let listed = process::output_of(variables.command("scontrol").args(["show", "hostnames", nodes]));
    listed.unwrap_or_default().lines().map(String::from).collect()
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
    is_deep: bool,
    srun_options: &[OsString],
) -> Result<BTreeMap<String, Option<T>>> {
    let variables = &session.context.variables;
    session.reporter().step("Checking on each node, through srun");
    let mut for_srun = variables.clone();
    // From inside an interactive step: share its processors and GPUs, and do not take over its binding.
    for_srun.set("SLURM_OVERLAP", "1");
    for_srun.unset_starting_with("SLURM_CPU_BIND");
    let mut srun = for_srun.command("srun");
    // The job's own number of tasks is for its training, and would overrule one on each node.
    for name in
        ["SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES"]
    {
        srun.env_remove(name);
    }
    srun.args(["--ntasks-per-node=1", "--kill-on-bad-exit=0", "--export=ALL"]).args(srun_options);
    srun.arg(std::env::current_exe()?).arg("__node").arg(&environment.folder);
    // Below the ports that the system hands out, and unlike another run's.
    srun.args(is_deep.then(|| (20_000 + std::process::id() % 9_000).to_string()));
    let output = srun.stdin(Stdio::null()).stderr(Stdio::inherit()).output().map_err(EnvironmentError::NoSrun)?;
    interrupt::check()?;

    let messages = decode::<T>(&String::from_utf8_lossy(&output.stdout));
    let step_nodes = &messages.values().next().ok_or(EnvironmentError::NoNodeAnswered)?.step_nodes;
    let mut answers: BTreeMap<_, _> = hostnames(variables, step_nodes).into_iter().map(|node| (node, None)).collect();
    if answers.is_empty() && !output.status.success() {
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
