//! The child's side of the driver probe: the driver and each GPU, through the driver API alone.

use std::{
    ffi::{CStr, CString, c_char, c_void},
    mem::ManuallyDrop,
    path::Path,
    ptr,
};

use libloading::Library;
use serde_json::json;

use super::nvml::call_c;
use crate::{
    diagnose::{
        facts::from_driver::{Device, KernelRun, NvmlFacts, Refusal, status},
        probes::{
            child,
            nvml::{self, Nvml},
        },
    },
    model::{
        error::Result,
        gpu::{Arch, Gpu},
    },
    util::os,
};

const THREADS: u32 = 256;
// `CUdevice_attribute`, in cuda.h.
const CAPABILITY_MAJOR: i32 = 75;
const CAPABILITY_MINOR: i32 = 76;

type Handle = *mut c_void;

/// Names the step, then makes the call.
macro_rules! cuda {
    ($calls:expr, $name:literal $(, $argument:expr => $kind:ty)*) => {{
        $calls.output.emit(json!({"step": $name}));
        match call_c!($calls.library, status::NOT_FOUND, $name $(, $argument => $kind)*) {
            0 => Ok(()),
            status => Err($calls.refusal($name, status)),
        }
    }};
}

/// Sends text to the parent at once, so that a crash loses only the step that it happened in.
#[derive(Clone, Copy)]
struct Output<'a>(&'a dyn Fn(&str));

impl Output<'_> {
    fn emit(self, facts: serde_json::Value) {
        self.0(&format!("\n{}{facts}\n", child::MARK));
    }
}

/// With `launches_from`, also runs a kernel on that GPU and each later one.
pub fn serve(library: &Path, launches_from: Option<usize>, print: &dyn Fn(&str)) {
    let output = Output(print);
    output.emit(json!({"step": "loading the driver"}));
    // SAFETY: this runs in a child process, whose crash is reported.
    match unsafe { Library::new(library) } {
        Ok(loaded) => {
            // Unloading a driver can crash or hang, and the process is about to end.
            let loaded = ManuallyDrop::new(loaded);
            output.emit(json!({"library": os::loaded_file(library)}));
            let refusal = Calls { library: &loaded, output }.examine(launches_from).err();
            output.emit(json!({"refusal": refusal}));
        }
        Err(error) => output.emit(json!({"load_error": crate::util::error::describe(&error)})),
    }
    output.emit(json!({"finished": true}));
}

/// The oldest PTX that suits the GPU: CUDA 13 dropped the targets before sm_75.
pub fn ptx(gpu: Arch) -> String {
    let (version, target) = if gpu >= Arch(75) { ("6.3", Arch(75)) } else { ("5.0", Arch(30)) };
    format!(".version {version}\n.target {target}\n{}", include_str!("kernel.ptx"))
}

struct Calls<'a> {
    library: &'a Library,
    output: Output<'a>,
}

impl Calls<'_> {
    fn refusal(&self, call: &str, status: i32) -> Refusal {
        let mut name: *const c_char = ptr::null();
        let found =
            call_c!(self.library, status::NOT_FOUND, "cuGetErrorName", status => i32, &mut name => *mut *const c_char);
        let name = if found == 0 && !name.is_null() {
            // SAFETY: on success the driver gives a static string.
            format!("({})", unsafe { CStr::from_ptr(name) }.to_string_lossy())
        } else {
            String::new()
        };
        Refusal { call: call.into(), status, name }
    }

    fn examine(&self, launches_from: Option<usize>) -> Result<(), Refusal> {
        let mut version = 0;
        if cuda!(self, "cuDriverGetVersion", &mut version => *mut i32).is_ok() && version > 0 {
            self.output.emit(json!({"cuda": format!("{}.{}", version / 1000, version % 1000 / 10)}));
        }
        self.output.emit(json!({"step": "nvmlInit"}));
        let nvml = Nvml::start().map(|started| match started {
            Ok(nvml) => ManuallyDrop::new(nvml).facts(),
            Err(status) => NvmlFacts { status, ..NvmlFacts::default() },
        });
        self.output.emit(json!({"nvml": nvml}));

        let mut count = 0;
        cuda!(self, "cuInit", 0 => u32)?;
        cuda!(self, "cuDeviceGetCount", &mut count => *mut i32)?;
        let devices = (0..count).map(|ordinal| self.describe(ordinal)).collect::<Result<Vec<_>, _>>()?;
        let Some(first) = launches_from else { return Ok(()) };
        self.report_peers(&devices);
        for (index, (device, arch)) in devices.into_iter().enumerate().skip(first) {
            let run = match self.run_kernel(device, arch) {
                Ok(wrong_values) => KernelRun { index, wrong_values, ..KernelRun::default() },
                Err(refusal) => KernelRun { index, refusal: Some(refusal), ..KernelRun::default() },
            };
            self.output.emit(json!({"kernels": [run]}));
            // Drivers before CUDA 11 have only the older name. Either way the result is in.
            if cuda!(self, "cuDevicePrimaryCtxRelease_v2", device => i32).is_err() {
                let _ = cuda!(self, "cuDevicePrimaryCtxRelease", device => i32);
            }
        }
        Ok(())
    }

    fn report_peers(&self, devices: &[(i32, Arch)]) {
        for (first, (device, _)) in devices.iter().enumerate() {
            for (second, (peer, _)) in devices.iter().enumerate().skip(first + 1) {
                let mut can = 1;
                let asked = cuda!(self, "cuDeviceCanAccessPeer", &mut can => *mut i32, *device => i32, *peer => i32);
                if asked.is_ok() && can == 0 {
                    self.output.emit(json!({"without_peer_access": [[first, second]]}));
                }
            }
        }
    }

    /// Reports one GPU, and returns its handle and its architecture.
    fn describe(&self, ordinal: i32) -> Result<(i32, Arch), Refusal> {
        let mut device = 0;
        cuda!(self, "cuDeviceGet", &mut device => *mut i32, ordinal => i32)?;
        let mut name = [0; 256];
        cuda!(self, "cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => i32, device => i32)?;
        let arch = Arch(self.attribute(device, CAPABILITY_MAJOR)? * 10 + self.attribute(device, CAPABILITY_MINOR)?);
        // A GPU is of use without its size being known.
        let mut memory = 0usize;
        let _ = cuda!(self, "cuDeviceTotalMem_v2", &mut memory => *mut usize, device => i32);
        let described = Device { gpu: Gpu { name: nvml::text_in(&name), arch }, memory_bytes: memory as u64 };
        self.output.emit(json!({"gpus": [described]}));
        Ok((device, arch))
    }

    fn attribute(&self, device: i32, attribute: i32) -> Result<u32, Refusal> {
        let mut value = 0;
        cuda!(self, "cuDeviceGetAttribute", &mut value => *mut u32, attribute => i32, device => i32)?;
        Ok(value)
    }

    /// Returns how many values came back wrong.
    fn run_kernel(&self, device: i32, arch: Arch) -> Result<usize, Refusal> {
        let mut context = ptr::null_mut();
        cuda!(self, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, device => i32)?;
        cuda!(self, "cuCtxSetCurrent", context => Handle)?;
        let source = CString::new(ptx(arch)).unwrap_or_default();
        let mut module = ptr::null_mut();
        cuda!(self, "cuModuleLoadData", &mut module => *mut Handle, source.as_ptr() => *const c_char)?;
        let mut function = ptr::null_mut();
        cuda!(self, "cuModuleGetFunction",
            &mut function => *mut Handle, module => Handle, c"cuenv_probe".as_ptr() => *const c_char)?;

        // Different in every run, so that memory left by an earlier one cannot pass.
        let sent: Vec<u32> = (0..THREADS).map(|index| index * 7 + std::process::id()).collect();
        let bytes = size_of_val(&sent[..]);
        let mut memory = 0u64;
        cuda!(self, "cuMemAlloc_v2", &mut memory => *mut u64, bytes => usize)?;
        cuda!(self, "cuMemcpyHtoD_v2", memory => u64, sent.as_ptr() => *const u32, bytes => usize)?;
        let mut parameters: [Handle; 1] = [(&raw mut memory).cast()];
        // One block of `THREADS` threads, with no shared memory, on the default stream.
        cuda!(self, "cuLaunchKernel", function => Handle,
            1 => u32, 1 => u32, 1 => u32, THREADS => u32, 1 => u32, 1 => u32, 0 => u32, ptr::null_mut() => Handle,
            parameters.as_mut_ptr() => *mut Handle, ptr::null_mut() => *mut Handle)?;
        cuda!(self, "cuCtxSynchronize")?;
        let mut received = vec![0u32; sent.len()];
        cuda!(self, "cuMemcpyDtoH_v2", received.as_mut_ptr() => *mut u32, memory => u64, bytes => usize)?;
        cuda!(self, "cuMemFree_v2", memory => u64)?;
        cuda!(self, "cuModuleUnload", module => Handle)?;

        let expected = (0..THREADS).zip(sent).map(|(index, sent)| sent * 3 + index);
        Ok(expected.zip(received).filter(|(expected, received)| expected != received).count())
    }
}
