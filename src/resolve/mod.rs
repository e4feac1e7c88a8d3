//! From a manifest to a lock, or to a conflict. Start at `resolver`.

pub mod attempt;
pub mod conda_half;
pub mod conda_index;
pub mod conda_solve;
pub mod implied;
pub mod local_index;
pub mod no_route;
pub mod one_route;
pub mod prebuilt;
pub mod pylock;
pub mod pypi_entry;
pub mod pypi_half;
pub mod pypi_problem;
pub mod pypi_solve;
pub mod recent;
pub mod resolution;
pub mod resolver;
#[cfg(test)]
pub mod sample;
pub mod solver_output;
pub mod toolbox;
pub mod toolchain_packages;
pub mod uv;
pub mod uv_output;
pub mod wheel_choice;
