//! The probes of `--deep`.

use std::{net::TcpListener, path::Path, thread};

use serde_json::json;

use crate::{
    diagnose::{
        facts::{
            all::Facts,
            from_deep::{Deep, Rank},
            probe_run::ProbeRun,
            subject::Subject,
        },
        probes::{child, on_gpus, python_probes::PythonProbes, system},
    },
    model::error::Result,
    regex,
    util::{error::SystemError, files, process, system_root, variables::Variables},
};

const LOOPBACK: &str = "127.0.0.1";

/// Where the ranks of an all-reduce meet, and which of them this is.
#[derive(Debug, Clone)]
pub struct Meeting {
    /// That of rank 0.
    pub host: String,
    pub port: u16,
    pub rank: usize,
    pub size: usize,
}

/// `gpus` are those on which torch has computed.
pub fn gather(facts: &Facts, subject: &Subject, gpus: &[usize], across_nodes: Option<&Meeting>) -> Result<Deep> {
    let mut deep = of_system(&subject.variables);
    let has_torch = facts.inventory.torch().is_some() && facts.imported().is_some();
    // torch has neither NCCL nor Triton on Windows.
    if !has_torch || facts.host.is_windows() {
        return Ok(deep);
    }
    let Some(program) = &subject.python else { return Ok(deep) };
    let variables = on_gpus::showing(gpus, facts, &subject.variables);
    let python = PythonProbes::new(program, &variables)?;
    // First, since the other nodes are waiting.
    if let Some(meeting) = across_nodes {
        deep.across_nodes = Some(run_rank(&python, &variables, meeting, (!gpus.is_empty()).then_some(0))?);
    }
    // NCCL does not run between MIG instances.
    let ranks = if facts.driver.facts.has_mig() { gpus.len().min(1) } else { gpus.len() };
    deep.within_node = within_node(&python, &variables, ranks)?;
    deep.compiler = Some(python.run("compiler", json!({"gpu": gpus.first()}), 900)?);
    Ok(deep)
}

fn within_node(python: &PythonProbes, variables: &Variables, size: usize) -> Result<Vec<ProbeRun<Rank>>> {
    let port = TcpListener::bind((LOOPBACK, 0))?.local_addr()?.port();
    thread::scope(|threads| {
        let start = |rank| {
            let meeting = Meeting { host: LOOPBACK.into(), port, rank, size };
            threads.spawn(move || run_rank(python, variables, &meeting, Some(rank)))
        };
        let ranks: Vec<_> = (0..size).map(start).collect();
        ranks
            .into_iter()
            .map(|rank| rank.join().map_err(|_| SystemError::Internal("a rank's thread panicked".into()))?)
            .collect()
    })
}

fn run_rank(
    python: &PythonProbes,
    variables: &Variables,
    meeting: &Meeting,
    gpu: Option<usize>,
) -> Result<ProbeRun<Rank>> {
    const USUAL_SECONDS: u64 = 400;
    let Meeting { host, port, rank, size } = meeting;
    // torch gives up first, and says whom it was waiting for.
    let seconds = child::time_limit(variables, USUAL_SECONDS)?.as_secs_f64() * 0.75;
    let request = json!({"host": host, "port": port, "rank": rank, "size": size, "gpu": gpu, "seconds": seconds});
    python.run("collectives", request, USUAL_SECONDS)
}

fn of_system(variables: &Variables) -> Deep {
    let root = system_root::path(variables);
    let kernel_log = process::output_of(&mut variables.command("dmesg")).unwrap_or_default();
    Deep {
        shared_memory_bytes: fs4::total_space(root.join("dev/shm")).ok(),
        lockable_bytes: lockable_bytes(&root),
        has_infiniband: !files::search(&root.join("sys/class/infiniband")).is_empty(),
        xid_lines: kernel_log.lines().filter(|line| line.contains("NVRM: Xid")).map(String::from).collect(),
        ..Deep::default()
    }
}

fn lockable_bytes(root: &Path) -> Option<u64> {
    regex!(r"Max locked memory +([0-9]+)").captures(&system::read(root.join("proc/self/limits")))?[1].parse().ok()
}
