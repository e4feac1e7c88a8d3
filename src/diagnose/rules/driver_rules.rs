//! `driver`: the real driver loads, starts, shows a GPU and is new enough.

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    diagnose::{
        facts::{
            all::Facts,
            from_driver::{NvmlFacts, status},
            from_system::{DeviceNode, Host},
            probe_run::{Ending, Failure},
        },
        origins,
        rules::{hardware_rules, remedies, wsl_rules},
    },
    model::{
        code::Code,
        finding::{CheckId, CheckId::Driver, Finding},
        fix::{Action, Fix, VariableChange},
    },
    util::text,
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let found = &facts.driver.facts;
    if found.gpus.is_empty()
        && let Some(failure) = facts.driver.failures.first()
    {
        let finding = crash_or_hang(Driver, "", failure)
            .fix(Action::run_as_root("sudo dmesg | grep -i -e nvrm -e xid").why("shows the kernel's side"))
            .advice("then reboot; if it comes back, reinstall the driver");
        return vec![finding];
    }
    if found.gpus.is_empty() || found.refusal.is_some() {
        let finding = wsl_rules::no_gpu_access(facts).unwrap_or_else(|| match &found.load_error {
            Some(error) => does_not_load(facts, error),
            None => does_not_start(facts)
                .or_else(|| hardware_rules::missing_gpus(facts, catalog))
                .unwrap_or_else(|| no_device(facts)),
        });
        return vec![finding.evidence(text::join(&found.refusal, ""))];
    }
    let fit = Fit { catalog, machine: &facts.machine(), platform: facts.platform() };
    facts.runtime().and_then(|runtime| fit.driver_finding(runtime)).into_iter().collect()
}

/// `lead` goes before the message.
pub fn crash_or_hang(check: CheckId, lead: &str, failure: &Failure) -> Finding {
    let (code, verb) =
        if failure.ending == Ending::Hung { (Code::DriverHung, "hung") } else { (Code::DriverCrashed, "crashed") };
    Finding::error(check, code, format!("{lead}the driver {verb} in {}", failure.step)).evidence(&failure.error)
}

fn error(code: Code, message: impl Into<String>) -> Finding {
    Finding::error(Driver, code, message)
}

fn run_with_gpus() -> Fix {
    Action::run("docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility …")
        .why("needs the NVIDIA Container Toolkit on the host")
}

fn card_names(host: &Host) -> String {
    text::join(
        text::unique(host.cards.iter().map(|card| card.as_ref().map_or("an NVIDIA GPU", |gpu| &gpu.name))),
        " and ",
    )
}

fn module_missing(host: &Host) -> Finding {
    let finding = error(
        Code::KernelModuleMissing,
        format!("{} is present, but the nvidia kernel module is not loaded", card_names(host)),
    );
    if !host.has_module("nouveau") {
        return finding.fix(
            Action::run_as_root("sudo dkms autoinstall && sudo modprobe nvidia")
                .why("under Secure Boot the module must be signed"),
        );
    }
    finding
        .evidence("nouveau is loaded in its place")
        .fix(Action::run_as_root("echo 'blacklist nouveau' | sudo tee /etc/modprobe.d/no-nouveau.conf"))
        .advice("then rebuild the initramfs, and reboot")
}

fn does_not_load(facts: &Facts, reason: &str) -> Finding {
    let host = &facts.host;
    if let Some((path, _)) = facts.driver_copies.first() {
        let finding = error(Code::DriverFailed, format!("{} does not load", path.display())).evidence(reason);
        return finding.suspect_or(remedies::off_the_path(facts, path), Action::advice("reinstall the NVIDIA driver"));
    }
    if let Some(folder) = host.driver_folders.first() {
        let finding = error(
            Code::DriverNotOnPath,
            format!("the driver is in {}, where the loader does not look", folder.display()),
        );
        return finding.suspect(remedies::first_on_library_path(facts, folder));
    }
    if host.cards.is_empty() && host.control_node == DeviceNode::Absent {
        return no_device(facts);
    }
    if host.is_container {
        return error(Code::ContainerWithoutGpu, "the machine has a GPU, but this container was not given the driver")
            .fix(run_with_gpus());
    }
    if host.has_module("nouveau") {
        return module_missing(host);
    }
    let card = if host.cards.is_empty() { "a GPU".into() } else { card_names(host) };
    let finding = error(Code::NoDriver, format!("{card} is present, but no NVIDIA driver is installed"));
    if host.is_windows() {
        return finding.advice("install NVIDIA's driver for it. No CUDA toolkit is needed");
    }
    let remark = "on Ubuntu; elsewhere, the distribution's NVIDIA driver package. No CUDA toolkit is needed";
    finding.fix(Action::run_as_root("sudo ubuntu-drivers install").why(remark))
}

/// `None` where the driver is well, and there simply is no GPU.
fn does_not_start(facts: &Facts) -> Option<Finding> {
    if facts.hidden_gpus > 0 {
        return Some(hidden(facts));
    }
    let status = facts.driver.facts.refusal.as_ref().map_or(status::NO_DEVICE, |refusal| refusal.status);
    wrong_library(facts, status)
        .or_else(|| no_access(&facts.host))
        .or_else(|| hardware_rules::lost(facts))
        .or_else(|| by_status(facts, status))
}

fn wrong_library(facts: &Facts, status: i32) -> Option<Finding> {
    let found = &facts.driver.facts;
    let (path, real_path) = origins::driver(facts).map(|library| (library.found_at, library.path)).unwrap_or_default();
    let is_in = |folder: &str| path.iter().chain(&real_path).any(|part| part == folder);
    if status == status::STUB_LIBRARY || is_in("stubs") {
        let delete =
            Action::Run(format!("rm {}", text::shell_word(&path))).why("only libcuda.so, without .1, belongs there");
        let finding = error(Code::StubLibcuda, "the toolkit's link-time stub is loaded in place of the driver");
        return Some(finding.evidence(path.display()).suspect_or(remedies::off_the_path(facts, &path), delete));
    }
    if let Some(finding) = wsl_rules::shadowed_driver(facts, &real_path) {
        return Some(finding);
    }

    let releases =
        facts.host.module_version.clone().zip(found.library_release()).filter(|(module, library)| module != library);
    let says_so = matches!(status, status::SYSTEM_DRIVER_MISMATCH | status::COMPAT_NOT_SUPPORTED_ON_DEVICE)
        || found.nvml_status() == Some(NvmlFacts::VERSION_MISMATCH);
    if releases.is_none() && !says_so {
        return None;
    }
    let finding = if is_in("compat") {
        let advice = format!("remove {} from the loader's configuration, then run ldconfig", path.display());
        error(
            Code::DriverLibraryMismatch,
            "a forward-compatibility libcuda is loaded, and does not suit this driver or GPU",
        )
        .suspect_or(remedies::off_the_path(facts, &path), Action::Advice(advice))
    } else {
        error(
            Code::DriverLibraryMismatch,
            "the driver's libraries and its running kernel module are different releases",
        )
        .fix(Action::run_as_root("sudo reboot"))
    };
    Some(finding.evidence(
        releases.map(|(module, library)| format!("kernel module {module}, library {library}")).unwrap_or_default(),
    ))
}

fn no_access(host: &Host) -> Option<Finding> {
    if let (DeviceNode::Refused(reason), _) | (_, DeviceNode::Refused(reason)) = (&host.control_node, &host.uvm_node) {
        let finding = if host.is_container {
            let advice = "restart the container; \
                naming each /dev/nvidia* with --device keeps a systemd reload from doing it again";
            error(Code::ContainerLostGpu, "the container's GPU devices exist but can no longer be opened")
                .advice(advice)
        } else {
            let join_group = Action::run_as_root(r#"sudo usermod -aG "$(stat -c %G /dev/nvidiactl)" "$USER""#);
            error(Code::DevicePermissions, "this user may not open the GPU's device files")
                .fix(join_group.why("then log in again"))
        };
        return Some(finding.evidence(reason));
    }
    if host.cards.is_empty() {
        return None;
    }
    if host.is_container {
        let finding = error(Code::ContainerWithoutGpu, "the machine has a GPU, but this container was not given it");
        return (host.control_node == DeviceNode::Absent).then(|| finding.fix(run_with_gpus()));
    }
    // Under Windows's driver there is no kernel module to look for.
    (!host.has_windows_driver() && !host.has_module("nvidia")).then(|| module_missing(host))
}

fn by_status(facts: &Facts, status: i32) -> Option<Finding> {
    let host = &facts.host;
    let has_linux_driver = !host.has_windows_driver();
    let nvml_works = facts.driver.facts.nvml_status() == Some(0);
    let lacks_uvm_node = host.uvm_node == DeviceNode::Absent && (nvml_works || host.control_node == DeviceNode::Usable);
    Some(match status {
        status::NO_DEVICE if !host.is_windows() || host.cards.is_empty() => return None,
        status::INSUFFICIENT_DRIVER if host.wsl.is_some() => {
            error(Code::DriverTooOld, "the NVIDIA driver in Windows is too old for WSL")
                .advice("upgrade the NVIDIA driver in Windows, never inside WSL; then:")
                .fix(Action::run("wsl.exe --shutdown"))
        }
        status::SYSTEM_NOT_READY => {
            let restart = Action::run_as_root("sudo systemctl restart nvidia-fabricmanager");
            error(
                Code::FabricManagerDown,
                "the GPUs wait for the fabric manager, which is not running or is another release",
            )
            .fix(restart.why("on a rented machine, tell the provider"))
        }
        status::UNKNOWN if has_linux_driver && lacks_uvm_node => {
            let why = host.is_container.then(|| "on the host; then restart the container".into());
            error(Code::UvmNodeMissing, "/dev/nvidia-uvm does not exist")
                .fix(Fix { action: Action::run_as_root("sudo nvidia-modprobe -u -c=0"), why })
        }
        status::UNKNOWN if has_linux_driver && nvml_works => {
            let message = "nvidia-smi works but CUDA does not start: nvidia_uvm is stuck, as it often is after suspend";
            let reload = Action::run_as_root("sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm");
            error(Code::UvmAfterSuspend, message).fix(reload.why("stop GPU programs first; or reboot"))
        }
        _ => error(Code::DriverFailed, "the driver does not start")
            .fix(Action::run("nvidia-smi").why("if this fails too, reboot or reinstall the driver")),
    })
}

fn slurm_without_gpu(facts: &Facts) -> Option<Finding> {
    facts.variable("SLURM_JOB_ID")?;
    if ["SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE"].iter().any(|name| facts.variable(name).is_some()) {
        return None;
    }
    Some(
        Finding::warning(Driver, Code::SlurmNoGpu, "this Slurm job was given no GPU")
            .fix(Action::run("srun --gres=gpu:1 cuenv check --require-gpu")),
    )
}

fn hidden(facts: &Facts) -> Finding {
    const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
    // Under a scheduler the variable is how GPUs are shared out, and must not be unset.
    slurm_without_gpu(facts).unwrap_or_else(|| {
        let value = text::shell_word(facts.subject.variables.get(VARIABLE).unwrap_or_default());
        let message = format!("{VARIABLE}={value} hides the machine's {}", text::count(facts.hidden_gpus, "GPU"));
        error(Code::VisibleDevicesHidesGpu, message).suspect(VariableChange::unset(VARIABLE))
    })
}

fn no_device(facts: &Facts) -> Finding {
    let note = |code, message| Finding::note(Driver, code, message);
    let check_elsewhere = Action::CheckOnGpu.why("on a machine with a GPU");
    if let Some(finding) = slurm_without_gpu(facts) {
        finding
    } else if facts.driver.facts.library.is_some() {
        note(Code::NoGpu, "the driver reports no GPU, as on a login node").fix(check_elsewhere)
    } else if facts.host.is_container {
        note(Code::ContainerWithoutGpu, "this container has no GPU and no NVIDIA driver").fix(run_with_gpus())
    } else if facts.host.wsl.is_some() {
        note(Code::NoGpu, "Windows supplies no NVIDIA driver to this WSL")
            .advice("install the NVIDIA driver in Windows, never inside WSL")
    } else {
        note(Code::NoGpu, "this machine has no NVIDIA GPU and no driver").fix(check_elsewhere)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::{
            facts::from_driver::{DriverFacts, Refusal},
            rules::sample,
        },
        model::{cuda::CudaVersion, finding::Severity, version::Version},
    };

    fn without_driver(change: impl FnOnce(&mut Host)) -> Finding {
        sample::only(rule, |facts| {
            facts.driver = DriverFacts { load_error: Some("not found".into()), ..DriverFacts::default() }.into();
            change(&mut facts.host);
        })
    }

    fn refusing(status: i32, change: impl FnOnce(&mut Facts)) -> Code {
        let finding = sample::only(rule, |facts| {
            facts.driver.facts.gpus.clear();
            facts.driver.facts.refusal = Some(Refusal { call: "cuInit".into(), status, name: String::new() });
            change(facts);
        });
        finding.code
    }

    #[test]
    fn a_missing_driver_is_an_error_only_beside_a_card() {
        assert_eq!((without_driver(|_| {}).code, without_driver(|_| {}).severity), (Code::NoGpu, Severity::Note));
        let with_card = |change: fn(&mut Host)| {
            without_driver(|host| {
                host.cards.push(None);
                change(host);
            })
            .code
        };
        assert_eq!(with_card(|_| {}), Code::NoDriver);
        assert_eq!(with_card(|host| host.is_container = true), Code::ContainerWithoutGpu);
        assert_eq!(with_card(|host| host.modules.push("nouveau".into())), Code::KernelModuleMissing);
        assert_eq!(with_card(|host| host.driver_folders.push("/usr/lib64/nvidia".into())), Code::DriverNotOnPath);
    }

    #[test]
    fn a_refusal_is_explained_by_its_status_and_the_machine() {
        let refused = || DeviceNode::Refused("Permission denied".into());
        assert_eq!(refusing(status::NO_DEVICE, |_| {}), Code::NoGpu);
        assert_eq!(refusing(status::NO_DEVICE, |facts| facts.hidden_gpus = 2), Code::VisibleDevicesHidesGpu);
        assert_eq!(
            refusing(status::NO_DEVICE, |facts| facts.subject.variables.set("SLURM_JOB_ID", "7")),
            Code::SlurmNoGpu
        );
        assert_eq!(refusing(status::NO_DEVICE, |facts| facts.host.cards.push(None)), Code::KernelModuleMissing);
        assert_eq!(refusing(status::NO_DEVICE, |facts| facts.host.uvm_node = refused()), Code::DevicePermissions);
        assert_eq!(
            refusing(status::NO_DEVICE, |facts| {
                facts.host.control_node = refused();
                facts.host.is_container = true;
            }),
            Code::ContainerLostGpu
        );
        assert_eq!(refusing(status::STUB_LIBRARY, |_| {}), Code::StubLibcuda);
        assert_eq!(refusing(status::SYSTEM_DRIVER_MISMATCH, |_| {}), Code::DriverLibraryMismatch);
        assert_eq!(
            refusing(status::UNKNOWN, |facts| facts.host.module_version = Version::parse("535.104")),
            Code::DriverLibraryMismatch
        );
        assert_eq!(refusing(status::SYSTEM_NOT_READY, |_| {}), Code::FabricManagerDown);
        assert_eq!(refusing(status::UNKNOWN, |_| {}), Code::DriverFailed);
        assert_eq!(
            refusing(status::UNKNOWN, |facts| facts.host.control_node = DeviceNode::Usable),
            Code::UvmNodeMissing
        );
        assert_eq!(
            refusing(status::UNKNOWN, |facts| {
                facts.host.uvm_node = DeviceNode::Usable;
                facts.driver.facts.nvml = Some(NvmlFacts::default());
            }),
            Code::UvmAfterSuspend
        );
    }

    #[test]
    fn a_driver_that_dies_before_showing_a_gpu_is_named_by_how() {
        for (ending, code) in [(Ending::Hung, Code::DriverHung), (Ending::Crashed, Code::DriverCrashed)] {
            assert_eq!(refusing(0, |facts| facts.driver.failures.push(Failure::new("cuInit", ending, ""))), code);
        }
    }

    #[test]
    fn a_working_driver_must_be_new_enough() {
        let up_to =
            |major, minor| sample::codes(rule, |facts| facts.driver.facts.cuda = Some(CudaVersion::new(major, minor)));
        assert_eq!(up_to(11, 3), []);
        assert_eq!(up_to(11, 1), [Code::MinorVersionCompatibility]);
        assert_eq!(up_to(10, 2), [Code::DriverTooOld]);
    }
}
