//! What cuenv knows without asking anyone: builds, GPUs, drivers and finding codes; and whether a build fits a GPU.

pub mod breakages;
pub mod cpu_recipes;
pub mod cuda_releases;
pub mod cuda_suppliers;
pub mod embedded;
pub mod explanations;
pub mod fit;
pub mod gpu_faults;
pub mod gpu_models;
pub mod known_packages;
pub mod libraries;
pub mod lookup;
pub mod makers;
pub mod modules;
pub mod other_templates;
pub mod record_patches;
pub mod template_file;
pub mod torch_templates;
