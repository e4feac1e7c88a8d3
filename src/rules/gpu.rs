//! `arch`, `kernel` and `compute`: the build has code for each GPU, and the results are right.

use super::fixes;
use crate::{
    catalog::{cuda::native_code_runs, gpus::Gpu},
    findings::{
        Finding, Rung,
        fit::{self, Coverage},
    },
    probe::{
        Facts,
        child::{Failure, How},
    },
    support::version::dotted,
};

/// Statically linked NVIDIA libraries hold over half of a wheel's containers, and target other GPUs than torch.
const MAIN_SHARE: f64 = 1.0 / 3.0;
const SEE_KERNEL_LOG: &str = "sudo dmesg | grep -i xid; nvidia-smi -q -d ECC  # a faulty or overclocked GPU shows here";

pub fn findings(facts: &Facts) -> Vec<Finding> {
    [arch(facts), kernel(facts), compute(facts)].concat()
}

/// The build's architectures: by the framework's own account, else by its fatbins.
pub fn architectures(facts: &Facts) -> Vec<u32> {
    let measured = facts.inventory.code.architectures(MAIN_SHARE);
    facts.imported().map(|import| import.architectures.clone()).filter(|stated| !stated.is_empty()).unwrap_or(measured)
}

pub fn coverage(facts: &Facts, gpu: &Gpu) -> Coverage {
    let (code, native) = (&facts.inventory.code, architectures(facts));
    // cuDNN 7, which goes with CUDA 10 and older, cannot be compiled forward for a newer GPU.
    let can_use_ptx = facts.runtime().is_none_or(|cuda| dotted(&cuda).major() >= 11);
    if code.native_share(gpu.sm) >= MAIN_SHARE && native.iter().any(|sm| native_code_runs(*sm, gpu.sm)) {
        Coverage::Native
    } else if can_use_ptx && code.ptx_share(gpu.sm) >= MAIN_SHARE {
        Coverage::Ptx
    } else if native.iter().all(|sm| *sm > gpu.sm) {
        Coverage::TooOld
    } else {
        Coverage::TooNew
    }
}

fn arch(facts: &Facts) -> Vec<Finding> {
    let (machine, runtime) = (facts.machine(), facts.runtime().unwrap_or_default());
    let mut findings = Vec::new();
    for (index, gpu) in machine.gpus.iter().enumerate().filter(|_| facts.inventory.code.containers() > 0) {
        if machine.gpus[..index].contains(gpu) {
            continue;
        }
        let finding = fit::gpu_finding(&machine, gpu, coverage(facts, gpu), &architectures(facts), &runtime);
        let is_refused = facts.libraries.as_ref().is_some_and(|run| run.facts.nvrtc_refuses.contains(&gpu.sm))
            && !finding.as_ref().is_some_and(Finding::is_error);
        // Once `compute` has run, its JIT-compiled operation is the better witness.
        findings.extend(
            finding
                .into_iter()
                .chain((is_refused && facts.compute.is_none()).then(|| fit::nvrtc_finding(gpu, &runtime))),
        );
    }
    findings
}

fn kernel(facts: &Facts) -> Vec<Finding> {
    let found = &facts.driver.facts;
    let name = |index: usize| {
        found.gpus.get(index).map_or(format!("GPU {index}"), |device| format!("GPU {index}, {}", device.gpu))
    };
    let mut findings = Vec::new();
    for run in &found.kernels {
        let error = |code, what: &str| {
            Finding::error(Rung::Kernel, code, format!("{}: {what}", name(run.index)))
                .evidence(run.refusal.as_ref().map(ToString::to_string).unwrap_or_default())
        };
        findings.push(match run.refusal.as_ref().map(|refusal| refusal.status) {
            None if run.wrong_values == 0 => continue,
            None => error("kernel-wrong-result", &format!("the test kernel gave {} wrong values", run.wrong_values))
                .fix(SEE_KERNEL_LOG),
            Some(2 | 46) => {
                error("gpu-busy", "it is full, or reserved by another process").fix("nvidia-smi  # shows who has it")
            }
            Some(222) => error("ptx-newer-than-driver", "the driver is too old to compile the test kernel"),
            Some(223) => error("kernel-failed", "PTX compilation is switched off")
                .suspect(crate::findings::Suspect { variable: "CUDA_DISABLE_PTX_JIT", value: None }),
            Some(221) => error("kernel-failed", "the driver's PTX compiler is missing").fix(
                "# install libnvidia-ptxjitcompiler with the driver; in a container, grant the `compute` capability",
            ),
            Some(_) => error("kernel-failed", "the test kernel did not run").fix(SEE_KERNEL_LOG),
        });
    }
    if let Some(failure) = facts.driver.failures.first().filter(|_| !found.gpus.is_empty()) {
        let (code, verb) =
            if failure.how == How::Hung { ("driver-hung", "hung") } else { ("driver-crashed", "crashed") };
        findings.push(
            Finding::error(
                Rung::Kernel,
                code,
                format!("{}: the driver {verb} in {}", name(found.kernels.len()), failure.step),
            )
            .evidence(&failure.error)
            .fix(SEE_KERNEL_LOG),
        );
    }
    findings
}

fn compute(facts: &Facts) -> Vec<Finding> {
    let Some(run) = &facts.compute else { return Vec::new() };
    let mut findings: Vec<_> = run
        .failures
        .iter()
        .enumerate()
        .map(|(index, failure)| Finding { is_symptom: index > 0, ..compute_failure(facts, failure) })
        .collect();
    if findings.is_empty() && run.facts.computed.is_empty() {
        findings.push(no_gpu_seen(facts).evidence(crate::support::text::last_lines(&run.stderr, 6)));
    }
    findings
}

fn no_gpu_seen(facts: &Facts) -> Finding {
    let name = facts.inventory.framework.as_ref().map_or("the framework", |framework| &framework.name);
    let finding = Finding::error(
        Rung::Compute,
        "framework-sees-no-gpu",
        format!("the driver runs kernels, but {name} cannot use the GPU"),
    );
    match ["JAX_PLATFORMS", "JAX_PLATFORM_NAME"]
        .into_iter()
        .find(|variable| name == "jax" && facts.subject.variables.text(variable) == Some("cpu"))
    {
        Some(variable) => finding.suspect(crate::findings::Suspect { variable, value: None }),
        None => finding.fix(fixes::reinstall_framework(facts)),
    }
}

fn compute_failure(facts: &Facts, failure: &Failure) -> Finding {
    let has = |text: &str| failure.error.contains(text);
    let error = |code, why: &str| Finding::error(Rung::Compute, code, format!("{} failed{why}", failure.step));
    let finding = match () {
        () if has("gpu-architecture") => error("nvrtc-arch-unknown", ": the run-time compiler does not know this GPU"),
        () if has("no kernel image") => error("gpu-too-new", ": the build has no code for this GPU"),
        () if has("unsupported toolchain") => {
            error("ptx-newer-than-driver", ": the driver cannot compile this build's PTX")
        }
        () if has("driver on your system is too old") || has("driver version is insufficient") => {
            error("driver-too-old", ": the driver is too old for this build")
        }
        () if has("out of memory") || has("busy or unavailable") => {
            error("gpu-busy", ": the GPU is full, or reserved").fix("nvidia-smi  # shows who has it")
        }
        () if has("wrong result") => {
            error("compute-wrong-result", ": the GPU and the CPU disagree").fix(SEE_KERNEL_LOG)
        }
        () if failure.how == How::Hung => error("compute-failed", " to finish in time")
            .fix("export CUENV_CHECK_TIMEOUT=3600  # compiling PTX for a newer GPU can take that long"),
        () if failure.step == "starting CUDA" => no_gpu_seen(facts),
        () => error("compute-failed", "").fix(fixes::reinstall_framework(facts)),
    };
    finding.evidence(crate::support::text::last_lines(&failure.error, 6))
}
