//! Runs the framework and the other CUDA packages on the GPUs that are usable.

use serde_json::json;

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            all::Facts,
            from_python::Compute,
            probe_run::{Ending, Failure, ProbeRun},
            subject::Subject,
        },
        probes::{answers::Answers, packages, python_probes::PythonProbes},
    },
    model::error::Result,
    util::{text, variables::Variables},
};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

/// With only these GPUs visible, since TensorFlow and JAX start none if one of them is full.
pub fn showing(gpus: &[usize], facts: &Facts, variables: &Variables) -> Variables {
    let mut narrowed = variables.clone();
    if gpus.len() < facts.gpus().len() {
        let listed: Vec<_> = variables.text(VISIBLE).map(|list| list.split(',').collect()).unwrap_or_default();
        let entry = |gpu: &usize| listed.get(*gpu).map_or(gpu.to_string(), ToString::to_string);
        narrowed.set(VISIBLE, text::join(gpus.iter().map(entry), ","));
    }
    narrowed
}

/// It goes into each request, so that no earlier answer stands for other GPUs or another driver.
fn hardware(facts: &Facts) -> String {
    format!("{:?} {:?}", facts.gpus(), facts.driver.facts.driver())
}

/// A GPU on which the framework crashes or hangs does not stop the later ones.
pub fn add_compute(facts: &mut Facts, subject: &Subject, gpus: &[usize], answers: Option<&Answers>) -> Result<()> {
    let Some((program, framework)) = subject.python.as_ref().zip(facts.inventory.framework.as_ref()) else {
        return Ok(());
    };
    let mut whole = ProbeRun::from(Compute { gpus_given: gpus.len(), ..Compute::default() });
    let mut pending = gpus.to_vec();
    while !pending.is_empty() {
        let variables = showing(&pending, facts, &subject.variables);
        let architectures: Vec<_> = pending.iter().filter_map(|gpu| Some(facts.gpus().get(*gpu)?.arch)).collect();
        let request =
            json!({"devices": [], "gpus": pending, "architectures": architectures, "hardware": hardware(facts)});
        let python = PythonProbes::new(program, &variables)?.with_answers(answers);
        let run: ProbeRun<Compute> = python.run_or_reuse(&framework.name, request, 900)?;
        let fatal = run.failures.iter().find(|failure| failure.ending != Ending::Raised);
        let stopped_at = fatal.and_then(Failure::gpu);
        pending.retain(|gpu| stopped_at.is_some_and(|last| *gpu > last));
        whole.facts.gpus_seen = whole.facts.gpus_seen.or(run.facts.gpus_seen);
        whole.facts.computed.extend(run.facts.computed);
        whole.failures.extend(run.failures);
        whole.malformed.extend(run.malformed);
        whole.from_generation = whole.from_generation.or(run.from_generation);
        whole.stderr += &run.stderr;
    }
    facts.compute = Some(whole);
    Ok(())
}

pub fn add_packages(
    facts: &mut Facts,
    subject: &Subject,
    gpu: usize,
    answers: Option<&Answers>,
    catalog: &Catalog,
) -> Result<()> {
    let variables = showing(&[gpu], facts, &subject.variables);
    let hardware = hardware(facts);
    let Some(program) = &subject.python else { return Ok(()) };
    let Some(runs) = &mut facts.packages else { return Ok(()) };
    packages::run_on_gpu(runs, &PythonProbes::new(program, &variables)?.with_answers(answers), &hardware, catalog)
}
