//! Pure functions from facts to findings. Nothing here reads a file or starts a process. `verdicts` lists them.

pub mod build_rules;
pub mod compiler_rules;
pub mod compute_rules;
pub mod cpu_builds;
pub mod cuda_package_rules;
pub mod deep_rules;
pub mod dll_rules;
pub mod driver_rules;
pub mod extension_rules;
pub mod gpu_rules;
pub mod hardware_rules;
pub mod import_rules;
pub mod known_breakages;
pub mod library_rules;
pub mod package_rules;
pub mod probe_rules;
pub mod project_rules;
pub mod remedies;
#[cfg(test)]
pub mod sample;
pub mod verdicts;
pub mod windows_rules;
pub mod wsl_rules;
