//! Gathers facts, and judges none. Whatever loads a CUDA library runs in a child process. Start at `gather`.

pub mod answers;
pub mod blame;
pub mod child;
pub mod compile;
pub mod deep;
pub mod disk;
pub mod driver_calls;
pub mod extension_files;
pub mod framework_files;
pub mod gather;
pub mod gpu_usage;
pub mod lookups;
pub mod machine;
pub mod nvml;
pub mod on_gpus;
pub mod package_files;
pub mod packages;
pub mod project;
pub mod python_probes;
pub mod system;
pub mod unreadable;
