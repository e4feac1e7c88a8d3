"""Loads the installed extensions that link to torch, or builds a small one."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

from cuenv_libraries import load_bound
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


def load(path: str) -> None:
    if attempt(path, partial(load_bound, path, [])):
        emit(loaded=[{"path": path}])


def load_apart(path: str) -> None:
    """In a process of its own: a package's CPU and CUDA variants abort when both are loaded."""
    if os.name == "nt":
        has_crashed = subprocess.call([sys.executable, sys.argv[0], "extensions", json.dumps({"path": path})], stdout=1)
    else:
        child = os.fork()
        if child == 0:
            load(path)
            os._exit(0)
        has_crashed = os.waitpid(child, 0)[1]
    if has_crashed:
        emit(failures=[{"step": path, "error": "it crashed while loading"}])


def build(torch: Any) -> None:
    # Old releases assume a GPU unless they are told what to compile for.
    if not torch.cuda.is_available():
        os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "7.5")
    # cuenv deletes this folder afterwards; Windows would not while the extension is loaded.
    folder = tempfile.mkdtemp(dir=os.path.dirname(__file__))
    sources = [os.path.join(folder, name) for name in ("binding.cpp", "kernel.cu")]
    for path, text in zip(sources, (BINDING, KERNEL)):
        with open(path, "w") as source:
            source.write(text)
    module = importlib.import_module("torch.utils.cpp_extension").load("cuenv_trial", sources, build_directory=folder)
    for device in ["cpu"] + ["cuda:0"] * torch.cuda.is_available():
        expect_close(module.twice(torch.tensor([1.0, 2.0]).to(device)).tolist(), [2.0, 4.0])
        emit(computed=[{"device": device, "operation": "a compiled extension"}])


def run(request: Request) -> None:
    torch = attempt("import torch", lambda: importlib.import_module("torch"))
    if torch is not None and "paths" in request:
        for path in request["paths"]:
            load_apart(path)
    elif torch is not None and "path" in request:
        load(request["path"])
    elif torch is not None:
        attempt("building an extension", partial(build, torch))
