//! NVML, the library behind nvidia-smi. Only a probe's child process may load it, since it can hang.

use std::{
    ffi::{CStr, c_void},
    ptr,
};

use libloading::Library;
use serde::{Deserialize, Serialize};

use crate::{
    diagnose::facts::from_driver::{Health, NvmlFacts},
    model::error::Result,
    util::os,
};

/// Calls a C function that returns a status. One that is absent gives `absent`.
macro_rules! call_c {
    ($library:expr, $absent:expr, $name:expr $(, $argument:expr => $kind:ty)*) => {{
        let library: &libloading::Library = $library;
        // SAFETY: each use spells out the signature from NVIDIA's header, and passes live buffers.
        match unsafe { library.get::<unsafe extern "C" fn($($kind),*) -> i32>($name) } {
            Ok(function) => unsafe { function($($argument),*) },
            Err(_) => $absent,
        }
    }};
}
pub(super) use call_c;

/// Whether an NVML call succeeds.
macro_rules! nvml {
    ($nvml:expr, $name:literal $(, $argument:expr => $kind:ty)*) => {
        call_c!(&$nvml.0, FUNCTION_NOT_FOUND, $name $(, $argument => $kind)*) == 0
    };
}

const FUNCTION_NOT_FOUND: i32 = 13;
const NO_PERMISSION: i32 = 4;
const GPU_IS_LOST: i32 = 15;
const UNKNOWN: i32 = 999;
const MOST_PROCESSES: usize = 256;

type Handle = *mut c_void;

pub struct Nvml(Library);

/// One GPU at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    pub index: u32,
    pub name: String,
    pub busy_percent: Option<u32>,
    pub used_bytes: Option<u64>,
    pub is_mig: bool,
    /// Process ids with their memory; WSL and Windows do not tell the memory.
    pub processes: Vec<(u32, Option<u64>)>,
}

pub fn text_in(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

impl Nvml {
    /// `None` when the library is absent; otherwise its status on failure.
    pub fn start() -> Option<Result<Self, i32>> {
        // SAFETY: this runs in a child process, whose crash is reported.
        let library = unsafe { Library::new(os::driver_library(os::NVML)) }.ok()?;
        Some(match call_c!(&library, FUNCTION_NOT_FOUND, "nvmlInit_v2") {
            0 => Ok(Self(library)),
            status => Err(status),
        })
    }

    fn count(&self) -> u32 {
        let mut count = 0;
        if nvml!(self, "nvmlDeviceGetCount_v2", &mut count => *mut u32) { count } else { 0 }
    }

    pub fn facts(&self) -> NvmlFacts {
        let mut release = [0; 96];
        let has_release = nvml!(self, "nvmlSystemGetDriverVersion", release.as_mut_ptr() => *mut u8, 95 => u32);
        let count = self.count();
        let health = (0..count).map(|index| self.health(index)).collect();
        NvmlFacts { status: 0, release: has_release.then(|| text_in(&release).into()), count, health }
    }

    fn handle(&self, index: u32) -> Result<Handle, i32> {
        let mut device = ptr::null_mut();
        match call_c!(&self.0, FUNCTION_NOT_FOUND, "nvmlDeviceGetHandleByIndex_v2", index => u32, &mut device => *mut Handle)
        {
            0 => Ok(device),
            status => Err(status),
        }
    }

    fn health(&self, index: u32) -> Health {
        let device = match self.handle(index) {
            Ok(device) => device,
            Err(NO_PERMISSION) => return Health { is_closed: true, ..Health::default() },
            Err(status) => return Health { is_lost: matches!(status, GPU_IS_LOST | UNKNOWN), ..Health::default() },
        };
        // `nvmlMemoryErrorType_t` and `nvmlEccCounterType_t`, in nvml.h.
        const UNCORRECTED: u32 = 1;
        const VOLATILE: u32 = 0;
        let mut errors = 0;
        let status = call_c!(&self.0, FUNCTION_NOT_FOUND, "nvmlDeviceGetTotalEccErrors",
            device => Handle, UNCORRECTED => u32, VOLATILE => u32, &mut errors => *mut u64);
        let uncorrected_errors = if status == 0 { errors } else { 0 };
        Health { is_lost: status == GPU_IS_LOST, is_closed: false, is_mig: self.is_mig(device), uncorrected_errors }
    }

    fn is_mig(&self, device: Handle) -> bool {
        let mut current = 0;
        let mut pending = 0;
        nvml!(self, "nvmlDeviceGetMigMode", device => Handle, &mut current => *mut u32, &mut pending => *mut u32)
            && current == 1
    }

    pub fn sample_all(&self) -> Vec<Sample> {
        (0..self.count()).filter_map(|index| self.sample(index)).collect()
    }

    fn sample(&self, index: u32) -> Option<Sample> {
        let device = self.handle(index).ok()?;
        let mut name = [0; 96];
        let has_name = nvml!(self, "nvmlDeviceGetName", device => Handle, name.as_mut_ptr() => *mut u8, 95 => u32);
        // Of the cores, then of the memory.
        let mut rates = [0u32; 2];
        let has_rates = nvml!(self, "nvmlDeviceGetUtilizationRates", device => Handle, rates.as_mut_ptr() => *mut u32);
        // Total, free and used.
        let mut memory = [0u64; 3];
        let has_memory = nvml!(self, "nvmlDeviceGetMemoryInfo", device => Handle, memory.as_mut_ptr() => *mut u64);
        Some(Sample {
            index,
            name: if has_name { text_in(&name) } else { String::new() },
            busy_percent: has_rates.then_some(rates[0]),
            used_bytes: has_memory.then_some(memory[2]),
            is_mig: self.is_mig(device),
            processes: self.processes(device),
        })
    }

    fn processes(&self, device: Handle) -> Vec<(u32, Option<u64>)> {
        // The unsuffixed call has the one layout that every driver shares: a pid, then bytes.
        let mut listed = [[0u64; 2]; MOST_PROCESSES];
        let mut count = MOST_PROCESSES as u32;
        if !nvml!(self, "nvmlDeviceGetComputeRunningProcesses",
            device => Handle, &mut count => *mut u32, listed.as_mut_ptr() => *mut [u64; 2])
        {
            return Vec::new();
        }
        listed
            .iter()
            .take(count as usize)
            .map(|[pid, bytes]| (*pid as u32, (*bytes != u64::MAX).then_some(*bytes)))
            .collect()
    }
}
