"""TensorFlow 1.15 and 2: that it imports and computes, and that its GPU results match the CPU's."""

import importlib
import os
from functools import partial
from typing import Any, Callable, Dict, List

from cuenv_libraries import report_mapped
from cuenv_report import Request, attempt, compare, devices_to_try, emit, expect_close


def flat(tensor: Any) -> List[float]:
    return [float(value) for value in tensor.numpy().ravel()]


def operations(tf: Any) -> Dict[str, Callable[[], Any]]:
    random = importlib.import_module("numpy").random.RandomState(0)
    square, images, filters = (
        random.randn(*shape).astype("float32") for shape in [(64, 64), (2, 16, 16, 3), (3, 3, 3, 8)]
    )

    def backward() -> Any:
        weights = tf.constant(filters)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            loss = tf.reduce_sum(tf.square(tf.nn.conv2d(images, weights, 1, "VALID")))
        return tape.gradient(loss, weights)

    def compiled() -> Any:
        return tf.function(lambda values: tf.exp(values * 0.5) + values, jit_compile=True)(tf.constant(square))

    has_xla = [int(part) for part in tf.__version__.split(".")[:2]] >= [2, 5]
    return {
        **({"JIT-compiled operation": compiled} if has_xla else {}),
        "matmul": lambda: tf.matmul(square, square),
        "convolution": lambda: tf.nn.conv2d(images, filters, 1, "VALID"),
        "backward pass": backward,
        "FFT": lambda: tf.abs(tf.signal.fft(tf.complex(square[0], square[1]))),
        "half precision": lambda: tf.matmul(square.astype("float16"), square.astype("float16")),
    }


def compute(tf: Any, request: Request) -> None:
    def on(device: str, operation: Callable[[], Any]) -> List[float]:
        with tf.device(device):
            result = operation()
        if not result.device.endswith(device.upper()):
            raise RuntimeError("the operation ran on " + result.device)
        return flat(result)

    # Otherwise an operation that cannot run on the GPU moves to the CPU in silence.
    tf.config.set_soft_device_placement(False)
    count = len(tf.config.experimental.list_physical_devices("GPU"))
    for device, label in devices_to_try(request, "gpu", count):
        for name, operation in operations(tf).items():
            compare(label, name, partial(on, device, operation), partial(on, "cpu:0", operation))


def load() -> Any:
    tf = importlib.import_module("tensorflow")
    tf.compat.v1.enable_eager_execution()
    return tf


def run(request: Request) -> None:
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    if "devices" not in request:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    tf = attempt("import tensorflow", load)
    if tf is None:
        return
    emit(version=str(tf.__version__), without_cuda=not tf.test.is_built_with_cuda())
    if "devices" in request:
        compute(tf, request)
        return
    square = [[1.0, 2.0], [3.0, 4.0]]
    attempt("computing on the CPU", lambda: expect_close(flat(tf.matmul(square, square)), [7.0, 10.0, 15.0, 22.0]))
    emit(numpy=str(importlib.import_module("numpy").__version__))
    report_mapped(request["libraries"])
