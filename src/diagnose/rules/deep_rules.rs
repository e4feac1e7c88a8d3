//! `compile` and `collectives`, which only `--deep` runs.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{all::Facts, from_deep::Deep},
        python_output,
        rules::{compute_rules, remedies},
    },
    model::{
        code::Code,
        finding::{
            CheckId::{Collectives, Compile},
            Finding, Severity,
        },
        fix::Action,
        gpu::Gpu,
        pip_requirement::PipRequirement,
    },
    util::text,
};

/// Docker gives 64 MB. NCCL and a data loader's workers each take hundreds.
const ENOUGH_SHARED_MEMORY: u64 = 1 << 30;
const ENOUGH_LOCKABLE_MEMORY: u64 = 1 << 30;

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let Some(deep) = &facts.deep else { return Vec::new() };
    [
        compile(facts, catalog, deep),
        all_reduce(facts, deep),
        shared_memory(facts, deep),
        lockable_memory(deep),
        peer_access(facts),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn compile(facts: &Facts, catalog: &Catalog, deep: &Deep) -> Option<Finding> {
    let run = deep.compiler.as_ref()?;
    let failure = run.failures.first();
    let error = |message: &str| Finding::error(Compile, Code::TorchCompileFailed, message);
    let series = facts.layout.facts.version.clone().unwrap_or_default().series();
    // What really ran outranks what seems to be missing.
    let may_lack_tools = run.facts.has_compile && (failure.is_some() || run.facts.computed.is_empty());
    let finding = if may_lack_tools && run.facts.c_compiler.is_none() {
        let fix = remedies::system_packages(facts, &["gcc", "gxx"], "gcc g++");
        error("torch.compile and Triton need a C compiler, and there is none").fix(fix)
    } else if may_lack_tools && !run.facts.has_python_header {
        error("torch.compile and Triton need Python.h, which this Python lacks")
            .fix(remedies::from_apt(&format!("python{series}-dev")))
    } else if run.failures.iter().any(python_output::blames_the_python) {
        let older = PipRequirement::built_in(&format!("python<{series}"));
        error(&format!("this torch does not compile under Python {series}"))
            .fix(remedies::bound(facts, catalog, &older))
    } else if let Some(package) = failure.and_then(python_output::missing_package) {
        error(&format!("torch.compile and Triton need {package}")).fix(remedies::install(facts, package, ""))
    } else {
        let failure = failure?;
        compute_rules::by_sign(facts, Compile, failure, "").unwrap_or_else(|| {
            error(&format!("{} failed", failure.step))
                .advice("code that uses neither torch.compile nor Triton is not affected")
        })
    };
    Some(finding.evidence(failure.map(|failure| text::both_ends(&failure.error)).unwrap_or_default()))
}

fn all_reduce(facts: &Facts, deep: &Deep) -> Option<Finding> {
    let within = deep
        .within_node
        .iter()
        .flat_map(|run| &run.failures)
        .map(|failure| (failure, "this machine's GPUs", "NCCL_P2P_DISABLE=1"));
    let across = deep
        .across_nodes
        .iter()
        .flat_map(|run| &run.failures)
        .map(|failure| (failure, "the nodes", "NCCL_SOCKET_IFNAME"));
    let (failure, among, setting) = within.chain(across).next()?;
    let finding = compute_rules::by_sign(facts, Collectives, failure, "").unwrap_or_else(|| {
        Finding::error(Collectives, Code::AllReduceFailed, format!("{} failed across {among}", failure.step)).fix(
            Action::set_variable("NCCL_DEBUG", "INFO")
                .why(format!("names the transport that fails; {setting} may avoid it")),
        )
    });
    Some(finding.evidence(text::both_ends(&failure.error)))
}

fn shared_memory(facts: &Facts, deep: &Deep) -> Option<Finding> {
    let bytes = deep.shared_memory_bytes.filter(|bytes| *bytes < ENOUGH_SHARED_MEMORY)?;
    let message = format!("/dev/shm holds {}, which is too little for NCCL and data loaders", text::bytes(bytes));
    let fix = if facts.host.is_container {
        Action::run("docker run --shm-size=16g …")
    } else {
        Action::run_as_root("sudo mount -o remount,size=16G /dev/shm")
    };
    Some(Finding::warning(Collectives, Code::ShmSmall, message).fix(fix))
}

fn lockable_memory(deep: &Deep) -> Option<Finding> {
    let bytes = deep.lockable_bytes.filter(|bytes| *bytes < ENOUGH_LOCKABLE_MEMORY)?;
    let severity = if deep.has_infiniband { Severity::Warning } else { Severity::Note };
    let message =
        format!("only {} of memory may be locked, which is too little for NCCL over InfiniBand", text::bytes(bytes));
    let raise = Action::run("ulimit -l unlimited").why("in Docker, --ulimit memlock=-1; under Slurm, --propagate=NONE");
    Some(Finding::new(severity, Collectives, Code::MemlockLow, message).fix(raise))
}

fn peer_access(facts: &Facts) -> Option<Finding> {
    let pairs = &facts.driver.facts.without_peer_access;
    let severity = if facts.gpus().iter().all(Gpu::is_for_datacentres) { Severity::Warning } else { Severity::Note };
    let named = text::some_of(pairs.iter().map(|(first, second)| format!("{first} and {second}")));
    let message = format!("GPUs {named} cannot reach each other's memory, so their copies go through the host");
    let finding = Finding::new(severity, Collectives, Code::NoPeerAccess, message);
    (!pairs.is_empty() && !facts.driver.facts.has_mig())
        .then(|| finding.fix(Action::run("nvidia-smi topo -m").why("shows how they are connected")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::{
        facts::{
            from_deep::Compiler,
            probe_run::{Ending, Failure, ProbeRun},
        },
        rules::sample,
    };

    fn found(deep: Deep) -> Finding {
        sample::only(rule, |facts| facts.deep = Some(deep))
    }

    #[test]
    fn a_missing_compiler_or_header_is_named_before_anything_is_compiled() {
        let with = |c_compiler, has_python_header| {
            let compiler = Compiler { has_compile: true, c_compiler, has_python_header, computed: Vec::new() };
            found(Deep { compiler: Some(compiler.into()), ..Deep::default() }).fixes.remove(0).action
        };
        assert_eq!(with(None, true), Action::run_as_root("sudo apt install gcc g++"));
        assert_eq!(with(Some("gcc".into()), false), Action::run_as_root("sudo apt install python3.9-dev"));
    }

    #[test]
    fn dockers_shared_memory_and_a_failed_rank_are_findings() {
        assert_eq!(found(Deep { shared_memory_bytes: Some(64 << 20), ..Deep::default() }).code, Code::ShmSmall);
        let failures = vec![Failure::new("an all-reduce through nccl", Ending::Hung, "")];
        let within_node = vec![ProbeRun::default(), ProbeRun { failures, ..ProbeRun::default() }];
        assert_eq!(found(Deep { within_node, ..Deep::default() }).code, Code::AllReduceFailed);
    }
}
