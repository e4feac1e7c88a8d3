//! WSL: the driver is Windows's, and Windows's files and programs show through.

use std::path::{Path, PathBuf};

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{all::Facts, from_system::Wsl},
        rules::remedies,
    },
    model::{
        code::Code,
        finding::{CheckId, Finding, Severity},
        fix::Action,
    },
    util::{system_root, text},
};

pub fn rule(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    let Some(wsl) = &facts.host.wsl else { return Vec::new() };
    on_windows_drive(facts, wsl).into_iter().chain(windows_toolkit(facts, wsl)).collect()
}

/// Why this WSL cannot reach a GPU at all.
pub fn no_gpu_access(facts: &Facts) -> Option<Finding> {
    let wsl = facts.host.wsl.as_ref()?;
    if wsl.is_wsl1 {
        let distribution = text::shell_word(facts.variable("WSL_DISTRO_NAME").unwrap_or("Ubuntu"));
        let finding = Finding::error(CheckId::Driver, Code::Wsl1, "this is WSL1, which cannot use a GPU");
        return Some(finding.fix(Action::Run(format!("wsl.exe --set-version {distribution} 2"))));
    }
    if wsl.has_device || facts.host.is_container {
        return None;
    }
    // With no driver supplied either, the machine may simply have no GPU.
    let severity = if supplied_driver(facts).is_some() { Severity::Error } else { Severity::Note };
    let finding = Finding::new(
        severity,
        CheckId::Driver,
        Code::WslNoDxg,
        "/dev/dxg is missing, so Windows passes no GPU to this WSL",
    )
    .fix(Action::run("wsl.exe --update; wsl.exe --shutdown"))
    .advice("it takes Windows 10 21H2 or later, NVIDIA's driver in Windows, and no `gpuSupport=false` in .wslconfig");
    Some(finding)
}

/// The folder of the driver that Windows supplies.
fn supplied_driver(facts: &Facts) -> Option<&PathBuf> {
    facts.host.wsl.as_ref()?;
    facts.host.driver_folders.iter().find(|folder| folder.ends_with(system_root::WSL_DRIVER_FOLDER))
}

/// `loaded` is the driver library that does not start.
pub fn shadowed_driver(facts: &Facts, loaded: &Path) -> Option<Finding> {
    let folder = supplied_driver(facts)?;
    if loaded.iter().any(|part| part == "wsl") {
        return None;
    }
    let finding = Finding::error(
        CheckId::Driver,
        Code::WslLibcudaShadowed,
        "a Linux driver library hides the one that Windows supplies to WSL",
    )
    .evidence(loaded.display())
    .suspect(remedies::first_on_library_path(facts, folder))
    .advice("for good: remove the nvidia-driver and libnvidia-compute packages from this distribution");
    Some(finding)
}

fn drive_of<'a>(wsl: &'a Wsl, path: &Path) -> Option<&'a PathBuf> {
    wsl.drives.iter().find(|drive| path.starts_with(drive))
}

fn on_windows_drive(facts: &Facts, wsl: &Wsl) -> Option<Finding> {
    let drive = drive_of(wsl, &facts.real(&facts.subject.prefix))?.display();
    let message = format!(
        "the environment is on {drive}, a Windows drive, where imports are many times slower and links may fail"
    );
    let finding = Finding::warning(CheckId::Build, Code::WslWindowsDrive, message);
    Some(if facts.is_managed() {
        finding.fix(Action::run("export CUENV_HOME=~/.local/share/cuenv").why("then create the environment again"))
    } else {
        finding.advice("create the environment again under your Linux home folder")
    })
}

fn windows_toolkit(facts: &Facts, wsl: &Wsl) -> Option<Finding> {
    let is_toolkit = |path: &PathBuf| {
        let name = path.to_string_lossy().to_lowercase();
        drive_of(wsl, path).is_some() && (name.contains("/cuda/v") || name.contains("/cudnn"))
    };
    let folders = ["PATH", "CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(|name| facts.subject.variables.paths(name));
    let toolkits = text::join(folders.filter(is_toolkit).map(|path| path.display().to_string()), "\n");
    if toolkits.is_empty() {
        return None;
    }
    let message = "a CUDA toolkit for Windows shows through; Linux cannot use it, but it can mislead a build";
    let advice =
        "put `appendWindowsPath = false` under `[interop]` in /etc/wsl.conf; to compile, use a cuenv toolchain";
    Some(Finding::note(CheckId::Toolchain, Code::WslWindowsToolkit, message).evidence(toolkits).advice(advice))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::rules::sample;

    fn under_wsl(wsl: Wsl) -> Facts {
        sample::changed(|facts| {
            facts.host.wsl = Some(wsl);
            facts.host.driver_folders.push("/usr/lib/wsl/lib".into());
        })
    }

    #[test]
    fn a_gpu_takes_wsl2_and_its_device() {
        let code = |wsl| no_gpu_access(&under_wsl(wsl)).map(|finding| finding.code);
        assert_eq!(code(Wsl { is_wsl1: true, ..Wsl::default() }), Some(Code::Wsl1));
        assert_eq!(code(Wsl::default()), Some(Code::WslNoDxg));
        assert_eq!(code(Wsl { has_device: true, ..Wsl::default() }), None);
    }

    #[test]
    fn only_windowss_own_driver_may_load() {
        let facts = under_wsl(Wsl::default());
        assert_eq!(shadowed_driver(&facts, "/usr/lib/libcuda.so.1".as_ref()).unwrap().code, Code::WslLibcudaShadowed);
        assert!(shadowed_driver(&facts, "/usr/lib/wsl/lib/libcuda.so.1".as_ref()).is_none());
    }

    #[test]
    fn what_lies_on_a_windows_drive_is_remarked_on() {
        let codes = sample::codes(rule, |facts| {
            facts.host.wsl = Some(Wsl { drives: vec!["/mnt/c".into()], ..Wsl::default() });
            facts.subject.prefix = "/mnt/c/env".into();
            facts.subject.variables.set("CUDA_PATH", "/mnt/c/NVIDIA/CUDA/v11.3");
        });
        assert_eq!(codes, [Code::WslWindowsDrive, Code::WslWindowsToolkit]);
    }
}
