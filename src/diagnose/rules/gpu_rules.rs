//! `arch`, `kernel` and `compute`: the build has code for each GPU, and the results are right.

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    diagnose::{
        facts::{
            all::Facts,
            from_driver::{KernelRun, status},
            probe_run::{Ending, Failure},
        },
        python_output::{self, ComputeSign, Step},
        rules::{driver_rules, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::{Action, Fix, VariableChange},
        framework,
    },
    util::text,
};

fn see_kernel_log() -> Fix {
    Action::run_as_root("sudo dmesg | grep -i xid; nvidia-smi -q -d ECC").why("a faulty or overclocked GPU shows here")
}

fn see_who_has_it() -> Fix {
    Action::run("nvidia-smi").why("shows who has it")
}

pub fn arch(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    if facts.inventory.code.is_empty() {
        return Vec::new();
    }
    let machine = facts.machine();
    let fit = Fit { catalog, machine: &machine, platform: facts.platform() };
    let mut findings = Vec::new();
    for (index, gpu) in machine.gpus.iter().enumerate() {
        if machine.gpus[..index].contains(gpu) {
            continue;
        }
        // Once `compute` has run, its JIT-compiled operation is the better evidence.
        let is_unknown_to_nvrtc = facts.compute.is_none()
            && facts.libraries.as_ref().is_some_and(|run| run.facts.nvrtc_refuses.contains(&gpu.arch));
        findings.extend(fit.gpu_findings(&facts.gpu_code(), facts.runtime(), gpu, is_unknown_to_nvrtc));
    }
    findings
}

pub fn kernel(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    let found = &facts.driver.facts;
    let lead = |index: usize| {
        found.gpus.get(index).map_or(format!("GPU {index}: "), |device| format!("GPU {index}, {}: ", device.gpu))
    };
    let mut findings: Vec<_> = found.kernels.iter().filter_map(|run| kernel_failure(run, &lead(run.index))).collect();
    if !found.gpus.is_empty()
        && let Some(failure) = facts.driver.failures.first()
    {
        findings.push(
            driver_rules::crash_or_hang(CheckId::Kernel, &lead(found.kernels.len()), failure).fix(see_kernel_log()),
        );
    }
    findings
}

fn kernel_failure(run: &KernelRun, lead: &str) -> Option<Finding> {
    let error = |code, what: &str| Finding::error(CheckId::Kernel, code, format!("{lead}{what}"));
    let Some(refusal) = &run.refusal else {
        let what = format!("the test kernel gave {} wrong values", run.wrong_values);
        return (run.wrong_values > 0).then(|| error(Code::KernelWrongResult, &what).fix(see_kernel_log()));
    };
    let finding = match refusal.status {
        status::OUT_OF_MEMORY | status::DEVICE_UNAVAILABLE => {
            error(Code::GpuBusy, "it is full, or reserved by another process").fix(see_who_has_it())
        }
        status::UNSUPPORTED_PTX_VERSION => {
            error(Code::PtxNewerThanDriver, "the driver is too old to compile the test kernel")
        }
        status::JIT_COMPILATION_DISABLED => error(Code::KernelFailed, "PTX compilation is switched off")
            .suspect(VariableChange::unset("CUDA_DISABLE_PTX_JIT")),
        status::JIT_COMPILER_NOT_FOUND => error(Code::KernelFailed, "the driver's PTX compiler is missing")
            .advice("install libnvidia-ptxjitcompiler with the driver; in a container, grant the `compute` capability"),
        _ => error(Code::KernelFailed, "the test kernel did not run").fix(see_kernel_log()),
    };
    Some(finding.evidence(refusal))
}

pub fn compute(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    let Some(run) = &facts.compute else { return Vec::new() };
    if run.failures.is_empty() && run.facts.computed.is_empty() && run.malformed.is_empty() {
        return vec![no_gpu_seen(facts).evidence(text::last_lines(&run.stderr, 6))];
    }
    run.failures
        .iter()
        .enumerate()
        .map(|(index, failure)| compute_failure(facts, failure).symptom_if(index > 0))
        .collect()
}

fn no_gpu_seen(facts: &Facts) -> Finding {
    let name = facts.inventory.framework.as_ref().map_or("the framework", |framework| &framework.name);
    let holds_jax_to_cpu = |variable: &&str| name == framework::JAX && facts.variable(variable) == Some("cpu");
    let variable = ["JAX_PLATFORMS", "JAX_PLATFORM_NAME"].into_iter().find(holds_jax_to_cpu);
    Finding::error(
        CheckId::Compute,
        Code::FrameworkSeesNoGpu,
        format!("the driver runs kernels, but {name} cannot use the GPU"),
    )
    .suspect_or(variable.map(VariableChange::unset), remedies::reinstall_framework(facts))
}

fn compute_failure(facts: &Facts, failure: &Failure) -> Finding {
    let error = |code, why: &str| Finding::error(CheckId::Compute, code, format!("{} failed{why}", failure.step));
    let finding = match python_output::compute_sign(failure) {
        Some(ComputeSign::UnknownToNvrtc) => {
            error(Code::NvrtcArchUnknown, ": the run-time compiler does not know this GPU")
        }
        Some(ComputeSign::NoKernelImage) => error(Code::GpuTooNew, ": the build has no code for this GPU"),
        Some(ComputeSign::PtxTooNew) => error(Code::PtxNewerThanDriver, ": the driver cannot compile this build's PTX"),
        Some(ComputeSign::DriverTooOld) => error(Code::DriverTooOld, ": the driver is too old for this build"),
        Some(ComputeSign::GpuBusy) => error(Code::GpuBusy, ": the GPU is full, or reserved").fix(see_who_has_it()),
        Some(ComputeSign::WrongResult) => {
            error(Code::ComputeWrongResult, ": the GPU and the CPU disagree").fix(see_kernel_log())
        }
        None if failure.ending == Ending::Hung => {
            let wait_longer = Action::set_variable("CUENV_CHECK_TIMEOUT", 3600);
            error(Code::ComputeFailed, " to finish in time")
                .fix(wait_longer.why("compiling PTX for a newer GPU can take that long"))
        }
        None if python_output::step(failure) == Step::StartingCuda => no_gpu_seen(facts),
        None => error(Code::ComputeFailed, "").fix(remedies::reinstall_framework(facts)),
    };
    finding.evidence(text::last_lines(&failure.error, 6))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{
            facts::{from_driver::Refusal, probe_run::ProbeRun},
            rules::sample,
        },
        model::{cuda::CudaVersion, gpu::Arch},
    };

    #[test]
    fn the_build_needs_code_for_the_gpu() {
        let on = |gpu, ptx: &[u32], driver_minor| {
            sample::codes(arch, |facts| {
                facts.driver.facts.gpus[0].gpu.arch = Arch(gpu);
                facts.driver.facts.cuda = Some(CudaVersion::new(11, driver_minor));
                facts.inventory.code = sample::code(&[70, 80], ptx);
            })
        };
        assert_eq!(on(89, &[], 8), []);
        assert_eq!(on(61, &[80], 8), [Code::GpuTooOld]);
        assert_eq!(on(90, &[], 8), [Code::GpuTooNew]);
        assert_eq!(on(90, &[80], 8), [Code::PtxJit]);
        assert_eq!(on(90, &[80], 2), [Code::PtxNewerThanDriver]);
    }

    #[test]
    fn nvrtcs_refusal_counts_until_compute_has_run() {
        let refusing = |facts: &mut Facts| facts.libraries.as_mut().unwrap().facts.nvrtc_refuses.push(Arch(86));
        assert_eq!(sample::codes(arch, refusing), []);
        assert_eq!(
            sample::codes(arch, |facts| {
                refusing(facts);
                facts.compute = None;
            }),
            [Code::NvrtcArchUnknown]
        );
    }

    #[test]
    fn a_kernel_fails_by_its_status_its_result_or_a_hang() {
        for (status, code) in [
            (status::OUT_OF_MEMORY, Code::GpuBusy),
            (status::UNSUPPORTED_PTX_VERSION, Code::PtxNewerThanDriver),
            (status::UNKNOWN, Code::KernelFailed),
        ] {
            let refusal = Refusal { call: "cuLaunchKernel".into(), status, name: String::new() };
            assert_eq!(sample::codes(kernel, |facts| facts.driver.facts.kernels[0].refusal = Some(refusal)), [code]);
        }
        assert_eq!(
            sample::codes(kernel, |facts| facts.driver.facts.kernels[0].wrong_values = 1),
            [Code::KernelWrongResult]
        );
        assert_eq!(
            sample::codes(kernel, |facts| facts.driver.failures.push(Failure::new(
                "cuCtxSynchronize",
                Ending::Hung,
                ""
            ))),
            [Code::DriverHung]
        );
    }

    #[test]
    fn a_failed_operation_is_named_by_its_error() {
        for (step, error, code) in [
            ("matmul on cuda:0", "ArithmeticError: wrong result: 1 of 4 values differ", Code::ComputeWrongResult),
            ("matmul on cuda:0", "RuntimeError: CUDA error: out of memory", Code::GpuBusy),
            ("matmul on cuda:0", "RuntimeError: CUBLAS_STATUS_EXECUTION_FAILED", Code::ComputeFailed),
            ("starting CUDA", "RuntimeError: CUDA unknown error", Code::FrameworkSeesNoGpu),
        ] {
            assert_eq!(
                sample::codes(compute, |facts| facts.compute.as_mut().unwrap().failures.push(Failure::new(
                    step,
                    Ending::Raised,
                    error
                ))),
                [code]
            );
        }
        assert_eq!(
            sample::codes(compute, |facts| facts.compute = Some(ProbeRun::default())),
            [Code::FrameworkSeesNoGpu]
        );
    }
}
