"""PyTorch: that it imports and computes, and that its GPU results match the CPU's."""

import importlib
import importlib.util
import os
from functools import partial
from typing import Any, Callable, Dict, List

from cuenv_libraries import packed_version, report_mapped
from cuenv_report import Request, attempt, compare, devices_to_try, emit, expect_close, spectrum


def flat(tensor: Any) -> List[float]:
    return [float(value) for value in tensor.detach().cpu().contiguous().view(-1).tolist()]


def fused(values: Any) -> Any:
    return (values * 2 + 1).sigmoid() * values


def operations(torch: Any, gpu_major: int) -> Dict[str, Callable[[str], List[float]]]:
    torch.manual_seed(0)
    left, right = torch.randn(64, 64), torch.randn(64, 64)
    images, filters = torch.randn(2, 3, 16, 16), torch.randn(8, 3, 3, 3)

    def backward(device: str) -> List[float]:
        weights = filters.clone().to(device).requires_grad_()
        torch.nn.functional.conv2d(images.to(device), weights).pow(2).sum().backward()
        return flat(weights.grad)

    def compiled(device: str) -> List[float]:
        values = left.to(device)
        if device == "cpu" or not hasattr(torch.jit, "ScriptModule") or torch.__version__.startswith("0."):
            return flat(fused(values)) + [1.0]
        # Tracing fuses after a few calls; from 1.11 on, integer prod is compiled at run time too.
        traced = torch.jit.trace(fused, (values,))
        results = [traced(values) for _ in range(3)]
        return flat(results[-1]) + [float(torch.tensor([2, 3, 4]).to(device).prod().item()) / 24]

    def fft(device: str) -> List[float]:
        if device == "cpu":
            return spectrum(flat(left)[:16])
        signal = torch.tensor(flat(left)[:16]).to(device)
        # It became a module in 1.8, and the old functions went.
        if hasattr(torch.fft, "rfft"):
            return flat(torch.fft.rfft(signal).abs())
        return flat(torch.rfft(signal, 1).pow(2).sum(1).sqrt())

    def half(device: str) -> List[float]:
        major = 0 if device == "cpu" else gpu_major
        # Kepler has no half precision, and bfloat16 came with Ampere. The CPU gives the exact result.
        kinds = ["half" if major >= 5 else "float", "bfloat16" if major >= 8 and hasattr(torch, "amp") else "float"]
        pairs = [[getattr(matrix.to(device), kind)() for matrix in (left, right)] for kind in kinds]
        return [value for first, second in pairs for value in flat(first.mm(second).float())]

    return {
        "matmul": lambda device: flat(left.to(device).mm(right.to(device))),
        "convolution": lambda device: flat(torch.nn.functional.conv2d(images.to(device), filters.to(device))),
        "backward pass": backward,
        "FFT": fft,
        "half precision": half,
        "JIT-compiled operation": compiled,
    }


def count_gpus(torch: Any) -> int:
    torch.cuda.init()
    # The public count may be NVML's, which knows cards and not their MIG instances.
    return int(getattr(torch._C, "_cuda_getDeviceCount", torch.cuda.device_count)())


def compute(torch: Any, request: Request) -> None:
    seen = 0 if request["devices"] else attempt("starting CUDA", partial(count_gpus, torch))
    for (device, label), sm in zip(devices_to_try(request, "cuda", seen or 0), request.get("architectures", [0])):
        for name, operation in operations(torch, sm // 10).items():
            compare(label, name, partial(operation, device), partial(operation, "cpu"))


def mentions(torch: Any, file: str, text: str) -> bool:
    path = os.path.join(os.path.dirname(torch.__file__), file)
    if not os.path.isfile(path):
        return False
    with open(path, errors="replace") as source:
        return text in source.read()


def describe(torch: Any) -> None:
    flags = getattr(torch._C, "_cuda_getArchFlags", str)() or ""
    emit(architectures=[int(flag[3:].rstrip("af")) for flag in flags.split() if flag.startswith("sm_")])
    nccl = getattr(torch._C, "_nccl_version", int)()
    packed = nccl if nccl < 1 << 32 else (nccl >> 32) * 10000 + (nccl >> 16 & 0xFFFF) * 100 + (nccl & 0xFFFF)
    emit(nccl=packed_version(packed))
    # This also makes torch load cuDNN, and compare it with the one it was built for.
    emit(cudnn=packed_version(torch.backends.cudnn.version()))


def use_companion(torch: Any, name: str) -> None:
    module = importlib.import_module(name)
    if hasattr(getattr(module, "ops", None), "nms"):
        boxes = torch.tensor([[0.0, 0.0, 2.0, 2.0], [0.0, 0.0, 2.0, 2.1]])
        expect_close(flat(module.ops.nms(boxes, torch.tensor([0.5, 0.9]), 0.5)), [1.0])
    emit(companions=[{"name": name, "version": str(getattr(module, "__version__", ""))}])


def compute_on_mps(torch: Any) -> None:
    chosen = operations(torch, 0)
    for name in ["matmul", "convolution", "backward pass"]:
        expect_close(chosen[name]("mps"), chosen[name]("cpu"))
    emit(computes_on_mps=True)


def examine(torch: Any, request: Request) -> None:
    square = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    attempt("computing on the CPU", lambda: expect_close(flat(square.mm(square)), [7.0, 10.0, 15.0, 22.0]))
    if getattr(torch.version, "cuda", None):
        attempt("asking for cuDNN", lambda: describe(torch))
    mps = getattr(getattr(torch, "backends", None), "mps", None)
    if mps and mps.is_available():
        attempt("computing on MPS", lambda: compute_on_mps(torch))
    report_mapped(request["libraries"])
    if importlib.util.find_spec("numpy"):
        emit(numpy=attempt("import numpy", lambda: str(importlib.import_module("numpy").__version__)))
        attempt("converting to NumPy", lambda: expect_close(flat(torch.from_numpy(square.numpy())), flat(square)))
    for name in request["companions"]:
        attempt("import " + name, partial(use_companion, torch, name))
    # These two are slow to import, so only the releases that can fail are tried.
    if importlib.util.find_spec("setuptools") and mentions(torch, "utils/cpp_extension.py", "pkg_resources"):
        attempt("import torch.utils.cpp_extension", lambda: importlib.import_module("torch.utils.cpp_extension"))
    if importlib.util.find_spec("tensorboard") and mentions(
        torch, "utils/tensorboard/__init__.py", "distutils.version"
    ):
        attempt("import torch.utils.tensorboard", lambda: importlib.import_module("torch.utils.tensorboard"))


def load() -> Any:
    torch = importlib.import_module("torch")
    # A stray folder of that name imports well, and fails here.
    emit(version=str(torch.__version__), cuda=getattr(torch.version, "cuda", None))
    return torch


def run(request: Request) -> None:
    torch = attempt("import torch", load)
    if torch is None:
        return
    if "devices" in request:
        compute(torch, request)
    else:
        examine(torch, request)
