"""Loads the installed extensions that link to torch, or builds a small one."""

import ctypes
import importlib
import os
import tempfile
from functools import partial
from typing import Any

from cuenv_report import Request, attempt, emit, expect_close

BINDING = """#include <torch/extension.h>
void launch(float *values, int count);
torch::Tensor twice(torch::Tensor values) {
    if (!values.is_cuda()) return values * 2;
    torch::Tensor result = values.clone();
    launch(result.data_ptr<float>(), result.numel());
    return result;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("twice", &twice); }
"""
KERNEL = """__global__ void twice_kernel(float *values) { values[threadIdx.x] *= 2; }
void launch(float *values, int count) { twice_kernel<<<1, count>>>(values); }
"""


def load_apart(path: str) -> None:
    """In a copy of this process: a package's CPU and CUDA variants abort when both are loaded."""
    child = os.fork()
    if child == 0:
        if attempt(path, partial(ctypes.CDLL, path, mode=os.RTLD_NOW)):
            emit(loaded=[{"path": path}])
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        emit(failures=[{"step": path, "error": "it crashed while loading"}])


def build(torch: Any) -> None:
    # Old releases assume a GPU unless they are told what to compile for.
    if not torch.cuda.is_available():
        os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "7.5")
    with tempfile.TemporaryDirectory() as folder:
        sources = [os.path.join(folder, name) for name in ("binding.cpp", "kernel.cu")]
        for path, text in zip(sources, (BINDING, KERNEL)):
            with open(path, "w") as source:
                source.write(text)
        module = importlib.import_module("torch.utils.cpp_extension").load(
            "cuenv_trial", sources, build_directory=folder
        )
    for device in ["cpu"] + ["cuda:0"] * torch.cuda.is_available():
        expect_close(module.twice(torch.tensor([1.0, 2.0]).to(device)).tolist(), [2.0, 4.0])
        emit(computed=[{"device": device, "operation": "a compiled extension"}])


def run(request: Request) -> None:
    torch = attempt("import torch", lambda: importlib.import_module("torch"))
    if torch is not None and "paths" in request:
        for path in request["paths"]:
            load_apart(path)
    elif torch is not None:
        attempt("building an extension", partial(build, torch))
