//! `bench`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    diagnose::{
        probes::{
            gpu_usage::{GpuUsage, Watch},
            python_probes::PythonProbes,
            system,
        },
        python_output,
    },
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        framework,
    },
    ops::{examined::Examined, session::Session},
};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Measured {
    pub threads: u32,
    pub gpu: Option<String>,
    pub timings: Vec<Timing>,
    pub transfers: Vec<CopySpeed>,
}

#[derive(Deserialize, Serialize)]
pub struct Timing {
    pub operation: String,
    pub size: u32,
    pub gpu: bool,
    pub seconds: f64,
}

#[derive(Deserialize, Serialize)]
pub struct CopySpeed {
    pub direction: String,
    pub bytes_per_second: f64,
}

/// One size of one operation, in seconds.
pub struct Comparison {
    pub size: u32,
    pub cpu: Option<f64>,
    pub gpu: Option<f64>,
}

impl Measured {
    /// The smallest size first.
    pub fn comparisons(&self, operation: &str) -> Vec<Comparison> {
        let timings: Vec<_> = self.timings.iter().filter(|timing| timing.operation == operation).collect();
        let time = |size, on_gpu| {
            timings.iter().find(|timing| timing.size == size && timing.gpu == on_gpu).map(|timing| timing.seconds)
        };
        let sizes: BTreeSet<_> = timings.iter().map(|timing| timing.size).collect();
        sizes.into_iter().map(|size| Comparison { size, cpu: time(size, false), gpu: time(size, true) }).collect()
    }

    /// The smallest size from which the GPU is faster at every size that both ran.
    pub fn gpu_wins_from(&self, operation: &str) -> Option<u32> {
        let both = self.comparisons(operation).into_iter().filter_map(|row| Some((row.size, row.gpu? < row.cpu?)));
        both.rev().take_while(|(_, gpu_wins)| *gpu_wins).last().map(|(size, _)| size)
    }
}

pub struct Benchmark {
    pub measured: Measured,
    pub usage: Vec<GpuUsage>,
    pub has_windows_driver: bool,
}

pub fn bench(session: &Session, examined: Examined) -> Result<Benchmark> {
    let subject = examined.subject(session)?;
    let no_python = || UsageError::NotAnEnvironment {
        problem: "this environment has no Python".into(),
        hint: "name one that has torch",
    };
    let python = PythonProbes::new(subject.python.as_ref().ok_or_else(no_python)?, &subject.variables)?;
    session.reporter().step("Timing; this takes up to a minute");
    let watch = Watch::start(&subject.variables)?;
    let run = python.run::<Measured>("bench", json!({}), 1200);
    let usage = watch.finish();
    let run = run?;

    if let Some(failure) = run.failures.first() {
        let hint = match python_output::missing_module(failure) {
            Some(framework::TORCH) => "bench measures with torch; name an environment that has it",
            _ => "`cuenv doctor` names the cause",
        };
        return Err(Error::BenchFailed { step: failure.step.clone(), reason: failure.error.clone(), hint });
    }
    for field in &run.malformed {
        session.reporter().warn(&format!("a measurement could not be read: {field}"));
    }
    let has_windows_driver = system::observe(&subject.variables, session.catalog()).has_windows_driver();
    Ok(Benchmark { measured: run.facts, usage, has_windows_driver })
}
