//! The one place that reads the text of Python's exceptions, and of the probes' steps.

use std::path::PathBuf;

use crate::{catalog::modules, diagnose::facts::probe_run::Failure, model::cuda::CudaVersion, regex};

/// A cause that the error of an import gives away.
#[derive(Debug, Clone, PartialEq)]
pub enum ImportSign {
    MklLacksSymbol,
    ExecutableStack,
    OldLibstdcxx { library: PathBuf, lacks: String },
    OldNvJitLink { needs: Option<CudaVersion> },
    PillowLacksName,
    NumpyAbi,
    PkgResources,
    DistutilsVersion,
}

/// The likeliest first.
pub fn import_signs(failure: &Failure) -> Vec<ImportSign> {
    let error = &failure.error;
    let mut signs = Vec::new();
    if error.contains("iJIT_") {
        signs.push(ImportSign::MklLacksSymbol);
    }
    if error.contains("cannot enable executable stack") {
        signs.push(ImportSign::ExecutableStack);
    }
    if let Some(found) =
        regex!(r"(\S*libstdc\+\+\S*): version [`']((?:GLIBCXX|CXXABI)_[0-9.]+)' not found").captures(error)
    {
        signs.push(ImportSign::OldLibstdcxx { library: found[1].into(), lacks: found[2].into() });
    }
    if error.contains("__nvJitLink") {
        let versioned = regex!(r"__nvJitLink[A-Za-z]+_([0-9]+)_([0-9]+)").captures(error);
        signs.push(ImportSign::OldNvJitLink {
            needs: versioned.and_then(|found| CudaVersion::parse(&format!("{}.{}", &found[1], &found[2]))),
        });
    }
    if error.contains("PILLOW_VERSION") {
        signs.push(ImportSign::PillowLacksName);
    }
    let blames_numpy = regex!(r"_ARRAY_API|numpy\.core\.(multiarray|_multiarray_umath) failed|compiled using NumPy 1");
    if step(failure) == Step::ConvertingToNumpy || blames_numpy.is_match(error) {
        signs.push(ImportSign::NumpyAbi);
    }
    if error.contains("pkg_resources") {
        signs.push(ImportSign::PkgResources);
    }
    if error.contains("'distutils' has no attribute 'version'") {
        signs.push(ImportSign::DistutilsVersion);
    }
    signs
}

/// A cause that the error of an operation on the GPU gives away.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ComputeSign {
    UnknownToNvrtc,
    NoKernelImage,
    PtxTooNew,
    DriverTooOld,
    GpuTooOld,
    GpuFull,
    GpuReserved,
    NoLibdevice,
    WrongResult,
}

/// `printed` is what the process wrote to stderr, where XLA alone says that it lacks libdevice.
pub fn compute_sign(failure: &Failure, printed: &str) -> Option<ComputeSign> {
    const PHRASES: [(&str, ComputeSign); 14] = [
        ("gpu-architecture", ComputeSign::UnknownToNvrtc),
        ("no kernel image", ComputeSign::NoKernelImage),
        ("unsupported toolchain", ComputeSign::PtxTooNew),
        ("driver on your system is too old", ComputeSign::DriverTooOld),
        ("driver version is insufficient", ComputeSign::DriverTooOld),
        ("is not compatible with devices with SM <", ComputeSign::GpuTooOld),
        ("too old to be supported by the triton", ComputeSign::GpuTooOld),
        ("out of memory", ComputeSign::GpuFull),
        ("Out of memory", ComputeSign::GpuFull),
        ("_OUT_OF_MEMORY", ComputeSign::GpuFull),
        ("_ALLOC_FAILED", ComputeSign::GpuFull),
        ("OOM when allocating", ComputeSign::GpuFull),
        ("busy or unavailable", ComputeSign::GpuReserved),
        ("wrong result", ComputeSign::WrongResult),
    ];
    let in_error = PHRASES.into_iter().find(|(phrase, _)| failure.error.contains(phrase)).map(|(_, sign)| sign);
    let lacks_libdevice = regex!(r"libdevice not found|find libdevice|Missing libdevice");
    let is_libdevice = lacks_libdevice.is_match(&failure.error) || lacks_libdevice.is_match(printed);
    in_error.or(is_libdevice.then_some(ComputeSign::NoLibdevice))
}

/// What a probe was doing when it failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step<'a> {
    Importing(&'a str),
    ConvertingToNumpy,
    StartingCuda,
    Other,
}

pub fn step(failure: &Failure) -> Step<'_> {
    match failure.step.as_str() {
        "converting to NumPy" => Step::ConvertingToNumpy,
        "starting CUDA" => Step::StartingCuda,
        other => other.strip_prefix("import ").map_or(Step::Other, Step::Importing),
    }
}

/// The last traceback that a program printed: its files and lines, the outermost first, and its error.
pub fn last_traceback(printed: &str) -> Option<(Vec<(String, usize)>, String)> {
    let (_, traceback) = printed.rsplit_once("Traceback (most recent call last):\n")?;
    let frames = regex!(r#"(?m)^  File "([^<"][^"]*)", line ([0-9]+)"#).captures_iter(traceback);
    let frames = frames.filter_map(|found| Some((found[1].to_string(), found[2].parse().ok()?))).collect();
    let error = traceback.lines().skip_while(|line| line.starts_with(' ')).take(20);
    Some((frames, error.collect::<Vec<_>>().join("\n")))
}

/// The module that was not found.
pub fn missing_module(failure: &Failure) -> Option<&str> {
    Some(regex!(r"No module named '([\w.]+)'").captures(&failure.error)?.get(1)?.as_str())
}

/// The PyPI name of that module, where it is known.
pub fn missing_package(failure: &Failure) -> Option<&str> {
    modules::provider_of(missing_module(failure)?)
}

/// The module that is missing, or that lacks a name which was asked of it.
pub fn lacking_module(failure: &Failure) -> Option<&str> {
    let lacks_name = regex!(r"cannot import name '\w+' from '([\w.]+)'|module '([\w.]+)' has no attribute");
    let named = lacks_name.captures(&failure.error).and_then(|found| found.get(1).or(found.get(2)));
    named.map(|module| module.as_str()).or_else(|| missing_module(failure))
}

/// The shared library that the loader did not find.
pub fn missing_library(failure: &Failure) -> Option<&str> {
    Some(regex!(r"(lib[\w.+-]+): cannot open shared object file").captures(&failure.error)?.get(1)?.as_str())
}

/// Whether it could be imported only with a GPU or a screen.
pub fn blames_the_machine(failure: &Failure, has_gpu: bool) -> bool {
    let wants_gpu = regex!(concat!(
        r"libcuda\.so|nvcuda\.dll|libnvidia-ml|Found no NVIDIA driver|No CUDA GPUs are available|0 active drivers",
        r"|no CUDA-capable device|driver version is insufficient|CUDA Setup failed despite"
    ));
    let wants_screen = regex!(r"\bDISPLAY\b|X connection|Bad display name").is_match(&failure.error);
    lacking_module(failure).is_none() && (wants_screen || (!has_gpu && wants_gpu.is_match(&failure.error)))
}

/// Whether torchvision or torchaudio says that it was built for another torch or CUDA.
pub fn blames_other_torch(failure: &Failure) -> bool {
    regex!(r"different CUDA|::nms|custom C\+\+ ops|undefined symbol|libc10_cuda|libtorch_cuda|libcudart")
        .is_match(&failure.error)
}

/// Whether torch.compile refuses this version of Python.
pub fn blames_the_python(failure: &Failure) -> bool {
    regex!(r"not supported on Python 3|Python 3\.[0-9]+\+ not yet supported").is_match(&failure.error)
}

pub fn blames_a_dll(failure: &Failure) -> bool {
    failure.error.contains("WinError") || failure.error.contains("DLL")
}

pub fn blames_the_driver(failure: &Failure) -> bool {
    failure.error.contains("libcuda.so.1") || failure.error.contains("nvcuda.dll")
}

/// The line in which Windows says that its paging file is too small.
pub fn paging_file_line(printed: &str) -> Option<&str> {
    printed.lines().find(|line| line.contains("WinError 1455"))
}

/// The line in which Intel's OpenMP says that it found another copy of itself.
pub fn duplicate_openmp_line(printed: &str) -> Option<&str> {
    printed.lines().find(|line| line.contains("OMP: Error #15"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::recorded;

    fn failure(name: &str) -> Failure {
        serde_json::from_str(&recorded::output(&format!("python/{name}.json"))).unwrap()
    }

    #[test]
    fn each_known_breakage_gives_its_own_sign_and_no_other() {
        assert_eq!(import_signs(&failure("pillow")), [ImportSign::PillowLacksName]);
        assert_eq!(import_signs(&failure("numpy-abi")), [ImportSign::NumpyAbi]);
        assert_eq!(import_signs(&failure("pkg-resources")), [ImportSign::PkgResources]);
        assert_eq!(import_signs(&failure("distutils")), [ImportSign::DistutilsVersion]);
        assert_eq!(import_signs(&failure("missing-module")), []);
        assert_eq!(import_signs(&failure("other-torch")), []);
    }

    #[test]
    fn a_missing_module_is_named_as_pypi_names_it() {
        assert_eq!(missing_package(&failure("missing-module")), Some("pillow"));
        assert_eq!(missing_package(&failure("pillow")), None);
    }

    #[test]
    fn torchvision_built_for_another_torch_is_recognised() {
        assert!(blames_other_torch(&failure("other-torch")));
        assert!(!blames_other_torch(&failure("pillow")));
    }

    #[test]
    fn a_step_names_the_module_that_it_imports() {
        assert_eq!(step(&failure("numpy-abi")), Step::Importing("cv2"));
    }
}
