//! Asks the driver about itself and its GPUs, through a child cuenv.

use std::path::Path;

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            from_driver::{DriverFacts, KernelRun},
            probe_run::ProbeRun,
        },
        probes::{child, system},
    },
    model::{
        error::Result,
        gpu::{Gpu, Machine},
    },
    util::{os, variables::Variables},
};

/// With `launches`, also runs a kernel on each GPU. One on which the driver dies does not stop the later ones.
pub fn driver(variables: &Variables, library: &Path, launches: bool) -> Result<ProbeRun<DriverFacts>> {
    let ask = |first_gpu: Option<usize>| {
        let mut command = variables.command(os::own_program()?);
        command.arg("__driver").arg(library).args(first_gpu.map(|gpu| gpu.to_string()));
        child::run::<DriverFacts>("the driver", &mut command, child::time_limit(variables, 60)?)
    };
    let mut run = ask(launches.then_some(0))?;
    while launches
        && run.facts.kernels.len() < run.facts.gpus.len()
        && let Some(failure) = run.failures.pop()
    {
        let index = run.facts.kernels.len();
        run.facts.kernels.push(KernelRun { index, failure: Some(failure), ..KernelRun::default() });
        if index + 1 < run.facts.gpus.len() {
            let rest = ask(Some(index + 1))?;
            run.facts.kernels.extend(rest.facts.kernels);
            run.failures = rest.failures;
        }
    }
    Ok(run)
}

/// The GPUs and the driver that are here, for judging a build before it is downloaded.
pub fn observe(variables: &Variables, catalog: &Catalog) -> Result<Machine> {
    let host = system::observe(variables, catalog);
    let found = driver(variables, &os::driver_library(os::DRIVER), false)?.facts;
    let mut gpus: Vec<_> = match found.library {
        Some(_) => found.gpus.iter().map(|device| device.gpu.clone()).collect(),
        None => host.cards.iter().flatten().cloned().collect(),
    };
    gpus.dedup();
    Ok(Machine { gpus, driver: found.driver(), has_windows_driver: host.has_windows_driver(), ..Machine::default() })
}

pub fn gpus(variables: &Variables, catalog: &Catalog) -> Result<Vec<Gpu>> {
    Ok(observe(variables, catalog)?.gpus)
}
