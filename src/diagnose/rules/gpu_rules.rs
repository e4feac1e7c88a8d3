//! `arch` and `kernel`: the build has code for each GPU, and a kernel runs on it.

use crate::{
    catalog::{fit::Fit, gpu_faults::Parts, lookup::Catalog},
    diagnose::{
        facts::{
            all::Facts,
            from_disk::InstalledFramework,
            from_driver::{KernelRun, status},
        },
        origins::{self, Origin},
        rules::{driver_rules, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::{Action, Fix, VariableChange},
        gpu::Gpu,
        route::Route,
        version::Version,
    },
};

pub fn see_kernel_log() -> Fix {
    Action::run_as_root("sudo dmesg | grep -i xid; nvidia-smi -q -d ECC").why("a faulty or overclocked GPU shows here")
}

pub fn see_who_has_it() -> Fix {
    Action::run("nvidia-smi").why("shows who has it")
}

pub fn arch(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let gpus = facts.gpus();
    let mut findings = Vec::new();
    for (index, gpu) in gpus.iter().enumerate().filter(|(index, gpu)| !gpus[..*index].contains(gpu)) {
        let mut of_gpu = code_findings(facts, catalog, gpu);
        if !of_gpu.iter().any(Finding::is_error) {
            // What really ran outranks the table.
            let is_disproven = |fault: &Finding| fault.is_error() && facts.has_computed_on(index);
            of_gpu.extend(known_faults(facts, catalog, gpu).into_iter().filter(|fault| !is_disproven(fault)));
        }
        findings.extend(of_gpu);
    }
    findings
}

pub fn lacks_code_for(facts: &Facts, catalog: &Catalog, gpu: usize) -> bool {
    facts.gpus().get(gpu).is_some_and(|gpu| code_findings(facts, catalog, gpu).iter().any(Finding::is_error))
}

fn code_findings(facts: &Facts, catalog: &Catalog, gpu: &Gpu) -> Vec<Finding> {
    if facts.inventory.code.is_empty() {
        return Vec::new();
    }
    // Once `compute` has run, its JIT-compiled operation is the better evidence.
    let is_unknown_to_nvrtc = facts.compute.is_none()
        && facts.libraries.as_ref().is_some_and(|run| run.facts.nvrtc_refuses.contains(&gpu.arch));
    let fit = Fit { catalog, machine: &facts.machine(), platform: facts.platform() };
    fit.gpu_findings(&facts.gpu_code(), facts.runtime(), gpu, is_unknown_to_nvrtc)
}

/// Of the libraries that the framework really loads.
pub fn known_faults(facts: &Facts, catalog: &Catalog, gpu: &Gpu) -> Vec<Finding> {
    let Some(runtime) = facts.runtime() else { return Vec::new() };
    let release = facts.inventory.framework.as_ref().map(InstalledFramework::release);
    let is_wheel = release
        .as_ref()
        .and_then(|release| facts.inventory.distribution(&release.name))
        .is_some_and(|found| !found.is_from_conda);
    let mut parts = Parts::new(release.as_ref(), runtime, is_wheel.then_some(Route::Wheels));
    let libraries = origins::libraries(facts);
    for library in &libraries {
        parts = parts.with_library(&library.name, library.version.as_ref().map(Version::of));
    }
    let mut faults = catalog.gpu_faults.findings(&parts, gpu);
    let is_condas = libraries.iter().any(|library| library.name == "cudnn" && library.origin == Origin::Conda);
    for fix in faults.iter_mut().flat_map(|fault| &mut fault.fixes) {
        if let Action::Install { name, versions, .. } = &fix.action
            && name.starts_with("nvidia-cudnn")
            && is_condas
        {
            fix.action = remedies::install(facts, "cudnn", versions);
        }
    }
    faults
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
    if let Some(failure) = &run.failure {
        return Some(driver_rules::crash_or_hang(CheckId::Kernel, lead, failure).fix(see_kernel_log()));
    }
    let Some(refusal) = &run.refusal else {
        let what = format!("the test kernel gave {} wrong values", run.wrong_values);
        return (run.wrong_values > 0).then(|| error(Code::KernelWrongResult, &what).fix(see_kernel_log()));
    };
    let finding = match refusal.status {
        status::OUT_OF_MEMORY => error(Code::GpuBusy, "its memory is full").fix(see_who_has_it()),
        status::DEVICE_UNAVAILABLE => {
            error(Code::GpuBusy, "it is reserved by another process, as in exclusive mode").fix(see_who_has_it())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{
            facts::{
                from_driver::Refusal,
                probe_run::{Ending, Failure},
            },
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
        assert_eq!(on(86, &[], 8), []);
        assert_eq!(on(89, &[], 8), [Code::LibraryGpuFault]);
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
}
