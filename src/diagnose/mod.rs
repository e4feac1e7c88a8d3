//! Probes gather facts, and pure rules turn facts into findings. Start at `diagnosis`.

pub mod checks;
pub mod diagnosis;
pub mod facts;
pub mod origins;
pub mod probes;
pub mod python_output;
pub mod rules;
