//! Asks the driver about itself and its GPUs, through a child cuenv.

use std::path::Path;

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{from_driver::DriverFacts, probe_run::ProbeRun},
        probes::{child, system},
    },
    model::{
        error::Result,
        gpu::{Gpu, Machine},
    },
    util::{os, variables::Variables},
};

/// With `launches`, also runs a kernel on each GPU.
pub fn driver(variables: &Variables, library: &Path, launches: bool) -> Result<ProbeRun<DriverFacts>> {
    let mut command = variables.command(os::own_program()?);
    command.arg("__driver").arg(library).args(launches.then_some("launch"));
    child::run("the driver", &mut command, child::time_limit(variables, 60)?)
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
