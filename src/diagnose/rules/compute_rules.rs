//! `compute`: the framework's results on each GPU match the CPU's.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{
            all::Facts,
            probe_run::{Ending, Failure},
        },
        python_output::{self, ComputeSign, Step},
        rules::{gpu_rules, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::{Action, Fix, VariableChange},
        framework,
    },
    util::text,
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let Some(run) = &facts.compute else { return Vec::new() };
    if run.failures.is_empty() && run.facts.computed.is_empty() && run.malformed.is_empty() {
        return vec![no_gpu_seen(facts).evidence(text::last_lines(&run.stderr, 6))];
    }
    let mut findings = Vec::new();
    // Each GPU's first failure holds its later ones.
    for of_gpu in run.failures.chunk_by(|a, b| a.gpu() == b.gpu()) {
        let mut explained = of_gpu.iter().map(|failure| explain(facts, catalog, failure, &run.stderr));
        findings.extend(explained.next().map(|first| Finding { consequences: explained.collect(), ..first }));
    }
    findings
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

/// What the text of a failure on a GPU gives away. Those with no fix get another template's, in `verdicts`.
pub fn by_sign(facts: &Facts, check: CheckId, failure: &Failure, printed: &str) -> Option<Finding> {
    let error = |code, why: &str| Finding::error(check, code, format!("{} failed: {why}", failure.step));
    Some(match python_output::compute_sign(failure, printed)? {
        ComputeSign::UnknownToNvrtc => error(Code::NvrtcArchUnknown, "the run-time compiler does not know this GPU"),
        ComputeSign::NoKernelImage => error(Code::GpuTooNew, "the build has no code for this GPU"),
        ComputeSign::GpuTooOld => error(Code::GpuTooOld, "the GPU is too old for this build"),
        ComputeSign::PtxTooNew => error(Code::PtxNewerThanDriver, "the driver cannot compile this build's PTX"),
        ComputeSign::DriverTooOld => error(Code::DriverTooOld, "the driver is too old for this build"),
        ComputeSign::GpuFull => error(Code::GpuBusy, "the GPU's memory is full").fix(gpu_rules::see_who_has_it()),
        ComputeSign::GpuReserved => {
            error(Code::GpuBusy, "the GPU is reserved by another process").fix(gpu_rules::see_who_has_it())
        }
        ComputeSign::NoLibdevice => {
            error(Code::LibdeviceMissing, "CUDA's libdevice is not found").fix(bring_libdevice(facts))
        }
        ComputeSign::WrongResult => {
            error(Code::ComputeWrongResult, "the GPU and the CPU disagree").fix(gpu_rules::see_kernel_log())
        }
    })
}

fn bring_libdevice(facts: &Facts) -> Fix {
    const FLAG: &str = "--xla_gpu_cuda_data_dir";
    let is_pointed = facts.variable("XLA_FLAGS").is_some_and(|flags| flags.contains(FLAG));
    let major = facts.runtime().map(|runtime| runtime.major()).filter(|major| matches!(major, 11 | 12));
    match major.map(|major| format!("nvidia-cuda-nvcc-cu{major}")).filter(|_| !is_pointed) {
        Some(name) => match facts.inventory.distribution(&name) {
            Some(wheel) => {
                let folder = wheel.path.with_file_name("nvidia").join("cuda_nvcc");
                Action::set_variable("XLA_FLAGS", format!("{FLAG}={}", folder.display())).into()
            }
            None => Action::from_pypi(&name, "").into(),
        },
        None => Action::Advice(format!(
            "name a CUDA toolkit that holds nvvm/libdevice: in XLA_FLAGS={FLAG}=…, or CUDA_HOME for Numba"
        ))
        .into(),
    }
}

fn explain(facts: &Facts, catalog: &Catalog, failure: &Failure, printed: &str) -> Finding {
    let error = |code, why: &str| Finding::error(CheckId::Compute, code, format!("{} failed{why}", failure.step));
    let gpu = failure.gpu().and_then(|gpu| facts.gpus().into_iter().nth(gpu));
    let fault = gpu.and_then(|gpu| gpu_rules::known_faults(facts, catalog, &gpu).into_iter().next());
    let finding = match (by_sign(facts, CheckId::Compute, failure, printed), fault) {
        (Some(finding), _) => finding,
        (None, Some(fault)) => error(fault.code.clone(), "").symptom_if(fault.is_error()),
        _ if failure.ending == Ending::Hung => error(Code::ComputeFailed, " to finish in time")
            .fix(remedies::wait_longer(facts, 3600, "compiling PTX for a newer GPU can take that long")),
        _ if python_output::step(failure) == Step::StartingCuda => no_gpu_seen(facts),
        // The installation is the same for every GPU.
        _ if (0..facts.gpus().len()).any(|other| facts.has_computed_on(other)) => {
            error(Code::ComputeFailed, ", and works on another GPU").fix(gpu_rules::see_kernel_log())
        }
        _ => error(Code::ComputeFailed, "").fix(remedies::reinstall_framework(facts)),
    };
    finding.evidence(text::both_ends(&failure.error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::{facts::probe_run::ProbeRun, rules::sample};

    fn failing(step: &str, error: &str) -> Finding {
        sample::only(rule, |facts| {
            facts.compute.as_mut().unwrap().failures.push(Failure::new(step, Ending::Raised, error))
        })
    }

    #[test]
    fn a_failed_operation_is_named_by_its_error() {
        for (error, code, is_reinstalled) in [
            ("ArithmeticError: wrong result: 1 of 4 values differ", Code::ComputeWrongResult, false),
            ("RuntimeError: CUDA error: out of memory", Code::GpuBusy, false),
            ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", Code::GpuBusy, false),
            ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", Code::GpuBusy, false),
            ("InternalError: libdevice not found at ./libdevice.10.bc", Code::LibdeviceMissing, false),
            ("cuDNN version 91900 is not compatible with devices with SM < 7.5.", Code::GpuTooOld, false),
            ("RuntimeError: CUBLAS_STATUS_EXECUTION_FAILED", Code::ComputeFailed, true),
        ] {
            let finding = failing("matmul on cuda:0", error);
            let reinstalls = finding.fixes.iter().any(|fix| matches!(fix.action, Action::Reinstall { .. }));
            assert_eq!((finding.code, reinstalls), (code, is_reinstalled), "{error}");
        }
        assert_eq!(failing("starting CUDA", "RuntimeError: CUDA unknown error").code, Code::FrameworkSeesNoGpu);
        assert_eq!(sample::codes(rule, |facts| facts.compute = Some(ProbeRun::default())), [Code::FrameworkSeesNoGpu]);
    }

    #[test]
    fn a_long_error_keeps_both_its_ends() {
        let finding =
            failing("FFT on cuda:0", &format!("RuntimeError:\n{}the cause", "a line of source\n".repeat(500)));
        assert_eq!((finding.evidence[0].as_str(), finding.evidence[8].as_str()), ("RuntimeError:", "the cause"));
    }
}
