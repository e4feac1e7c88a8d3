//! What `--deep` adds: torch's compilers, an all-reduce, and the limits that several GPUs run into.

use serde::{Deserialize, Serialize};

use crate::diagnose::facts::{from_python::Computed, probe_run::ProbeRun};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Deep {
    pub compiler: Option<ProbeRun<Compiler>>,
    /// One rank on each usable GPU of this machine.
    pub within_node: Vec<ProbeRun<Rank>>,
    /// This node's rank among those of a Slurm step.
    pub across_nodes: Option<ProbeRun<Rank>>,
    pub shared_memory_bytes: Option<u64>,
    /// `None` where there is no limit.
    pub lockable_bytes: Option<u64>,
    pub has_infiniband: bool,
    /// The driver's lines in the kernel's log, if this user may read it.
    pub xid_lines: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compiler {
    /// Whether this torch has `torch.compile`.
    pub has_compile: bool,
    pub c_compiler: Option<String>,
    pub has_python_header: bool,
    pub computed: Vec<Computed>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rank {
    pub reduced: Option<Reduced>,
}

/// An all-reduce whose sum was right.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reduced {
    pub backend: String,
    pub ranks: usize,
    pub bytes_per_second: f64,
}

impl Reduced {
    pub fn is_on_gpus(&self) -> bool {
        self.backend == "nccl"
    }
}
