//! Watches the GPUs through NVML while something else runs. `serve` is the child's side.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::Stdio,
    sync::mpsc,
    time::Duration,
};

use serde::Serialize;
use serde_json::json;

use crate::{
    diagnose::probes::nvml::{Nvml, Sample},
    model::error::Result,
    util::{os, variables::Variables},
};

const INTERVAL: Duration = Duration::from_millis(100);
const START_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Default, Serialize)]
pub struct GpuUsage {
    pub index: u32,
    pub name: String,
    /// `None` when processes cannot be told apart, as in a container or under WSL.
    pub used: Option<bool>,
    /// Of the whole GPU, so other users' work counts too.
    pub mean_busy_percent: Option<f64>,
    pub peak_busy_percent: Option<u32>,
    pub peak_bytes: u64,
    /// Split into instances, for which NVML tells no utilisation.
    pub is_mig: bool,
    /// The samples in order, for drawing.
    #[serde(skip)]
    pub history: Vec<u32>,
}

/// Prints samples until the parent goes, keeping only the processes that descend from it.
pub fn serve(print: &dyn Fn(&str)) {
    let Some(Ok(nvml)) = Nvml::start() else { return };
    let parent = os::parent_pid();
    while os::parent_pid() == parent {
        let mut samples = nvml.sample_all();
        for sample in &mut samples {
            sample.processes.retain(|(pid, _)| os::descends_from(*pid, parent));
        }
        print(&format!("{}\n", json!(samples)));
        std::thread::sleep(INTERVAL);
    }
}

pub struct Watch {
    group: os::Group,
    before: Vec<Sample>,
    samples: mpsc::Receiver<Vec<Sample>>,
}

impl Watch {
    pub fn start(variables: &Variables) -> Result<Self> {
        let mut command = variables.command(os::own_program()?);
        command.arg("__usage").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut group = os::Group::spawn(&mut command)?;
        let (sender, samples) = mpsc::channel();
        let output = group.child.stdout.take();
        let lines = output.into_iter().flat_map(|output| BufReader::new(output).lines().map_while(Result::ok));
        std::thread::spawn(move || {
            lines.filter_map(|line| serde_json::from_str(&line).ok()).try_for_each(|sample| sender.send(sample))
        });
        Ok(Self { group, before: samples.recv_timeout(START_LIMIT).unwrap_or_default(), samples })
    }

    /// One entry for each GPU; none where NVML is absent.
    pub fn finish(mut self) -> Vec<GpuUsage> {
        self.group.kill();
        let mut by_gpu: BTreeMap<u32, Vec<Sample>> = BTreeMap::new();
        for sample in self.samples.try_iter().flatten() {
            by_gpu.entry(sample.index).or_default().push(sample);
        }
        self.before
            .iter()
            .map(|before| summarize(before, by_gpu.get(&before.index).map_or(&[], Vec::as_slice)))
            .collect()
    }
}

fn summarize(before: &Sample, samples: &[Sample]) -> GpuUsage {
    /// Less than any CUDA context takes.
    const NOISE: u64 = 32 << 20;
    let history: Vec<_> = samples.iter().filter_map(|sample| sample.busy_percent).collect();
    let own_peak = samples
        .iter()
        .map(|sample| sample.processes.iter().filter_map(|(_, bytes)| *bytes).sum())
        .max()
        .filter(|bytes| *bytes > 0);
    let growth = samples.iter().filter_map(|sample| Some(sample.used_bytes?.saturating_sub(before.used_bytes?))).max();
    let was_seen = samples.iter().any(|sample| !sample.processes.is_empty());
    let stayed_idle = !before.is_mig && growth.is_some_and(|growth| growth < NOISE);
    let used = if was_seen {
        Some(true)
    } else if stayed_idle {
        Some(false)
    } else {
        None
    };
    GpuUsage {
        index: before.index,
        name: before.name.clone(),
        used,
        mean_busy_percent: (!history.is_empty())
            .then(|| history.iter().map(|busy| f64::from(*busy)).sum::<f64>() / history.len() as f64),
        peak_busy_percent: history.iter().copied().max(),
        peak_bytes: own_peak.or(growth).unwrap_or(0),
        is_mig: before.is_mig,
        history,
    }
}
