"""torch.compile and Triton, which compile C code as they run."""

import importlib
import importlib.util
import os
import shutil
import sys
import sysconfig
import tempfile
from typing import Any, List

from cuenv_report import Request, attempt, compare, emit, readable
from cuenv_torch import flat, fused

# Triton reads a kernel's source from its file.
TRITON_KERNEL = """import triton
import triton.language as tl

@triton.jit
def twice(values, COUNT: tl.constexpr):
    places = values + tl.arange(0, COUNT)
    tl.store(places, tl.load(places) * 2)
"""


def report_tools() -> None:
    """As Triton looks for them."""
    named = os.environ.get("CC")
    compiler = shutil.which(named) if named else shutil.which("gcc") or shutil.which("clang")
    folders = [sysconfig.get_paths()["include"], sysconfig.get_config_var("INCLUDEPY") or ""]
    emit(
        c_compiler=compiler and readable(compiler),
        has_python_header=any(os.path.isfile(os.path.join(folder, "Python.h")) for folder in folders),
    )


def through_triton(values: Any, folder: str) -> List[float]:
    with open(os.path.join(folder, "cuenv_kernel.py"), "w") as source:
        source.write(TRITON_KERNEL)
    sys.path.insert(0, folder)
    on_gpu = values.to("cuda:0")
    importlib.import_module("cuenv_kernel").twice[(1,)](on_gpu, COUNT=len(values))
    return flat(on_gpu)


def run(request: Request) -> None:
    # What an earlier run left in these caches would hide a compiler that is gone.
    folder = tempfile.mkdtemp(dir=os.path.dirname(__file__))
    os.environ.update(TRITON_CACHE_DIR=folder, TORCHINDUCTOR_CACHE_DIR=folder, TORCHINDUCTOR_COMPILE_THREADS="1")
    os.environ.pop("TORCHDYNAMO_DISABLE", None)
    os.environ.pop("TORCH_COMPILE_DISABLE", None)
    torch = attempt("import torch", lambda: importlib.import_module("torch"))
    if torch is None or not hasattr(torch, "compile"):
        return
    emit(has_compile=True)
    report_tools()
    if request["gpu"] is None:
        return
    label, values = "cuda:{}".format(request["gpu"]), torch.randn(64)
    if importlib.util.find_spec("triton"):
        compare(label, "a Triton kernel", lambda: through_triton(values, folder), lambda: flat(values * 2))
    compare(
        label, "torch.compile", lambda: flat(torch.compile(fused)(values.to("cuda:0"))), lambda: flat(fused(values))
    )
