//! `driver`: every card of the machine is there to be used, and sound.

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    diagnose::facts::all::Facts,
    model::{
        code::Code,
        finding::{CheckId::Driver, Finding, Severity},
        fix::Action,
    },
    regex,
    util::text,
};

/// The Xids of faults in memory, links, firmware and the bus. Most others come from a program's own bug.
const HARDWARE_XIDS: [&str; 18] = [
    "48", "62", "64", "74", "79", "92", "94", "95", "119", "120", "136", "140", "143", "156", "157", "158", "171",
    "172",
];

/// Where some GPU works. With none, `driver_rules` asks `missing_gpus` itself.
pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let missing = if facts.gpus().is_empty() { None } else { missing_gpus(facts, catalog) };
    [missing, memory_errors(facts), logged_faults(facts)].into_iter().flatten().collect()
}

pub fn missing_gpus(facts: &Facts, catalog: &Catalog) -> Option<Finding> {
    lost(facts)
        .or_else(|| unlisted(facts, catalog))
        .or_else(|| hidden_from_cuda(facts))
        .or_else(|| hidden_from_framework(facts))
}

fn dead(message: String) -> Finding {
    Finding::error(Driver, Code::GpuMissing, message)
        .fix(Action::run_as_root("sudo dmesg | grep -i -e nvrm -e xid").why("shows why"))
        .advice("then power the machine off and on; if the card stays away, have it reseated or replaced")
}

pub fn lost(facts: &Facts) -> Option<Finding> {
    let gpu = facts.driver.facts.health().iter().position(|health| health.is_lost)?;
    let is_left_out = is_narrowed(facts) && !facts.gpus().is_empty();
    let severity = if is_left_out { Severity::Warning } else { Severity::Error };
    Some(Finding { severity, ..dead(format!("GPU {gpu} of nvidia-smi no longer answers the driver")) })
}

/// A scheduler or a container shows a job only its own GPUs.
fn is_given_a_share(facts: &Facts) -> bool {
    let is_job =
        ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID"].iter().any(|name| facts.variable(name).is_some());
    is_job || facts.host.is_container
}

fn is_narrowed(facts: &Facts) -> bool {
    facts.subject.variables.get("CUDA_VISIBLE_DEVICES").is_some()
}

fn count_of_nvml(facts: &Facts) -> Option<usize> {
    facts.driver.facts.nvml.as_ref().filter(|nvml| nvml.status == 0).map(|nvml| nvml.count as usize)
}

fn unlisted(facts: &Facts, catalog: &Catalog) -> Option<Finding> {
    let host = &facts.host;
    let listed = count_of_nvml(facts).or((!is_narrowed(facts)).then(|| facts.gpus().len()))?;
    let present = host.cards.len().saturating_sub(host.cards_set_aside);
    if listed >= present || is_given_a_share(facts) || host.has_windows_driver() {
        return None;
    }
    let fit = Fit { catalog, machine: &facts.machine(), platform: facts.platform() };
    let dropped: Vec<_> = host.cards.iter().flatten().filter_map(|card| fit.dropped_gpu_finding(card)).collect();
    if listed + dropped.len() < present {
        return Some(dead(format!(
            "the PCI bus has {}, and the driver lists {listed}",
            text::count(present, "NVIDIA GPU")
        )));
    }
    // An old card beside working ones is there for the screen.
    let severity = if listed > 0 { Severity::Warning } else { Severity::Error };
    dropped.into_iter().next().map(|finding| Finding { severity, ..finding })
}

/// Under MIG the two counts have nothing to do with each other.
fn hidden_from_cuda(facts: &Facts) -> Option<Finding> {
    let seen = facts.gpus().len();
    let closed = facts.driver.facts.health().iter().filter(|health| health.is_closed).count();
    let listed = count_of_nvml(facts).filter(|listed| *listed > seen + closed && !is_narrowed(facts))?;
    if !facts.driver.facts.has_mig() {
        return Some(dead(format!("nvidia-smi lists {}, and CUDA programs get {seen}", text::count(listed, "GPU"))));
    }
    let make_instance =
        Action::run_as_root("sudo nvidia-smi mig -cgi 0 -C").why("or switch MIG off, with `nvidia-smi -mig 0`");
    (seen == 0).then(|| {
        Finding::error(Driver, Code::GpuMissing, "MIG is on, and there is no instance to run on").fix(make_instance)
    })
}

fn hidden_from_framework(facts: &Facts) -> Option<Finding> {
    let run = facts.compute.as_ref()?;
    let seen = run.facts.gpus_seen.filter(|seen| (1..run.facts.gpus_given).contains(seen))?;
    let name = &facts.inventory.framework.as_ref()?.name;
    let message =
        format!("the driver has {} that work, and {name} sees {seen}", text::count(run.facts.gpus_given, "GPU"));
    let finding = Finding::error(Driver, Code::GpuMissing, message).evidence(text::last_lines(&run.stderr, 4));
    Some(finding.advice("look for a setting that limits it, or name the GPUs that you want in CUDA_VISIBLE_DEVICES"))
}

fn memory_errors(facts: &Facts) -> Option<Finding> {
    let (gpu, health) =
        facts.driver.facts.health().iter().enumerate().find(|(_, health)| health.uncorrected_errors > 0)?;
    let errors = text::count(health.uncorrected_errors as usize, "memory error");
    let finding = Finding::warning(
        Driver,
        Code::GpuHardwareErrors,
        format!("GPU {gpu} of nvidia-smi has had {errors} that ECC could not correct"),
    );
    Some(finding.fix(
        Action::run_as_root(format!("sudo nvidia-smi --gpu-reset -i {gpu}")).why("if they come back, have it replaced"),
    ))
}

fn logged_faults(facts: &Facts) -> Option<Finding> {
    let is_hardware = |line: &&String| {
        regex!(r"Xid \([^)]*\): ([0-9]+)").captures(line).is_some_and(|found| HARDWARE_XIDS.contains(&&found[1]))
    };
    let lines = text::join(facts.deep.as_ref()?.xid_lines.iter().filter(is_hardware), "\n");
    let finding = Finding::warning(
        Driver,
        Code::GpuHardwareErrors,
        "the kernel has logged faults of a GPU since the machine started",
    );
    (!lines.is_empty())
        .then(|| finding.evidence(text::last_lines(&lines, 4)).advice("show these lines to whoever runs the machine"))
}
