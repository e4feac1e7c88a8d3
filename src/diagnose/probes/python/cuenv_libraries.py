"""Loads CUDA libraries with every symbol bound, and asks each for its version."""

import ctypes
import os
import platform
import re
from functools import partial
from typing import Dict, List, Optional

import cuenv_windows
from cuenv_report import Request, attempt, emit, readable

NVRTC_INVALID_OPTION = 5


def number(library: ctypes.CDLL, function: str, *arguments: int) -> Optional[int]:
    value = ctypes.c_int()
    return value.value if getattr(library, function)(*arguments, ctypes.byref(value)) == 0 else None


def version_of(name: str, library: ctypes.CDLL) -> Optional[str]:
    try:
        if name in ("cublas", "cublasLt", "cudnn", "cufft", "curand", "cusolver", "cusparse"):
            parts = [number(library, name + "GetProperty", part) for part in range(3)]
            return None if None in parts else ".".join(map(str, parts))
        if name in ("nvrtc", "nvJitLink"):
            major, minor = ctypes.c_int(), ctypes.c_int()
            failed = getattr(library, name + "Version")(ctypes.byref(major), ctypes.byref(minor))
            return None if failed else "{}.{}".format(major.value, minor.value)
        if name == "nccl":
            return packed_version(number(library, "ncclGetVersion"))
        if name == "cudart":
            # Before CUDA 12 this fails without a driver.
            found = number(library, "cudaRuntimeGetVersion")
            return "{}.{}".format(found // 1000, found % 1000 // 10) if found else None
    except AttributeError:
        pass
    return None


def packed_version(packed: Optional[int]) -> Optional[str]:
    """cuDNN and NCCL count the major version in thousands, and in ten thousands since 9.0 and 2.9."""
    if not packed:
        return None
    unit = 10000 if packed >= 10000 else 1000
    return "{}.{}.{}".format(packed // unit, packed % unit // 100, packed % 100)


def mapped_paths() -> List[str]:
    if os.name == "nt":
        return cuenv_windows.loaded_paths()
    # Only CUDA's libraries are of interest, and a Mac has neither those nor /proc.
    if platform.system() == "Darwin":
        return []
    with open("/proc/self/maps", errors="replace") as maps:
        return [line[line.index("/") :].rstrip("\n") for line in maps if "/" in line and ".so" in line]


def report_mapped(names: List[str]) -> None:
    """The libraries that are in this process now."""
    for path in sorted(set(mapped_paths())):
        name = re.sub(r"^lib|(64)?_[0-9].*|[-.].*", "", os.path.basename(path))
        version = None
        if name in names and "builtins" not in os.path.basename(path) and os.path.exists(path):
            version = version_of(name, ctypes.CDLL(path))
        emit(loaded=[{"path": readable(path), "version": version}])


def load_bound(path: str, added_folders: Optional[List[str]]) -> ctypes.CDLL:
    return cuenv_windows.load(path, added_folders) if os.name == "nt" else ctypes.CDLL(path, mode=os.RTLD_NOW)


def knows_architecture(nvrtc: ctypes.CDLL, sm: int) -> bool:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void nothing() {}", b"probe.cu", 0, None, None)
    options = (ctypes.c_char_p * 1)("--gpu-architecture=compute_{}".format(sm).encode())
    return bool(nvrtc.nvrtcCompileProgram(program, 1, options) != NVRTC_INVALID_OPTION)


def run(request: Request) -> None:
    def report(name: str, path: str, library: ctypes.CDLL) -> None:
        emit(loaded=[{"path": path, "version": version_of(name, library)}])

    # All before the first call into any: cuDNN looks for its parts by name, and aborts without them.
    opened = [
        (name, path, attempt(path, partial(load_bound, path, request["folders"])))
        for name, path in request["libraries"]
    ]
    loaded: Dict[str, ctypes.CDLL] = {}
    for name, path, library in opened:
        if library is not None:
            loaded[name] = library
            attempt(path, partial(report, name, path, library))
    if "nvrtc" in loaded:
        emit(step="compiling with NVRTC")
        emit(nvrtc_refuses=[sm for sm in request["architectures"] if not knows_architecture(loaded["nvrtc"], sm)])
