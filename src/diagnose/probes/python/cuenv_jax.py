"""JAX: that it imports and computes, and that its GPU results match the CPU's."""

import importlib
import os
from functools import partial
from typing import Any, Callable, List

from cuenv_libraries import report_mapped
from cuenv_report import Request, attempt, compare, devices_to_try, emit, expect_close


def flat(array: Any) -> List[float]:
    return [float(value) for value in importlib.import_module("numpy").asarray(array).ravel()]


def compute(jax: Any, request: Request) -> None:
    random = importlib.import_module("numpy").random.RandomState(0)
    inputs = [random.randn(*shape).astype("float32") for shape in [(64, 64), (2, 3, 16, 16), (8, 3, 3, 3)]]

    def convolve(images: Any, filters: Any) -> Any:
        return jax.lax.conv(images, filters, (1, 1), "VALID")

    def on(device: Any, operation: Callable[..., Any]) -> List[float]:
        return flat(operation(*jax.device_put(inputs, device)))

    operations = {
        "matmul": lambda square, *_: square @ square,
        "convolution": lambda _, images, filters: convolve(images, filters),
        "backward pass": jax.grad(lambda _, images, filters: (convolve(images, filters) ** 2).sum(), argnums=2),
        "FFT": lambda square, *_: abs(jax.numpy.fft.rfft(square[0])),
        "half precision": lambda square, *_: square.astype("float16") @ square.astype("float16"),
        "JIT-compiled operation": jax.jit(lambda square, *_: jax.nn.sigmoid(square * 2 + 1) * square),
    }
    found = attempt("starting CUDA", lambda: jax.devices("cpu" if request["devices"] else "gpu")) or []
    for device, (_, label) in zip(found, devices_to_try(request, "cuda", len(found))):
        for name, operation in operations.items():
            compare(label, name, partial(on, device, operation), partial(on, jax.devices("cpu")[0], operation))


def run(request: Request) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if request.get("devices") != []:
        os.environ["JAX_PLATFORMS"] = os.environ["JAX_PLATFORM_NAME"] = "cpu"
    elif "cpu" not in (os.environ.get("JAX_PLATFORMS") or "cpu"):
        # The results are compared with the CPU's.
        os.environ["JAX_PLATFORMS"] += ",cpu"
    jax = attempt("import jax", lambda: importlib.import_module("jax.numpy") and importlib.import_module("jax"))
    if jax is None:
        return
    emit(version=str(jax.__version__))
    if "devices" in request:
        compute(jax, request)
        return
    square = [[1.0, 2.0], [3.0, 4.0]]
    product = [7.0, 10.0, 15.0, 22.0]
    attempt(
        "computing on the CPU", lambda: expect_close(flat(jax.numpy.array(square) @ jax.numpy.array(square)), product)
    )
    emit(numpy=str(importlib.import_module("numpy").__version__))
    report_mapped(request["libraries"])
