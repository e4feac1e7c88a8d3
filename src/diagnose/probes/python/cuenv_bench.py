"""Times torch on the CPU and on a GPU, warmed up and synchronised."""

import importlib
import time
from typing import Any, Callable

from cuenv_report import Request, attempt, emit

SIZES = {"matmul": [16, 64, 256, 1024, 2048, 4096], "convolution": [8, 16, 32, 64, 128, 256]}
TRANSFER_BYTES = 64 << 20
# A size that takes longer than this ends its series on that device.
SLOW_SECONDS = 0.5


def median_seconds(action: Callable[[], object], wait: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        wait()
        return time.perf_counter() - start

    once()
    times = [once()]
    while len(times) < 3 or (sum(times) < 0.2 and len(times) < 500):
        times.append(once())
    return sorted(times)[len(times) // 2]


def workload(torch: Any, operation: str, size: int, device: str) -> Callable[[], object]:
    if operation == "matmul":
        square = torch.randn(size, size).to(device)
        return lambda: square.mm(square)
    images, filters = torch.randn(8, 32, size, size).to(device), torch.randn(32, 32, 3, 3).to(device)
    return lambda: torch.nn.functional.conv2d(images, filters)


def measure(torch: Any, device: str) -> None:
    wait = int if device == "cpu" else torch.cuda.synchronize
    for operation, sizes in SIZES.items():
        for size in sizes:
            seconds = median_seconds(workload(torch, operation, size, device), wait)
            emit(timings=[{"operation": operation, "size": size, "gpu": device != "cpu", "seconds": seconds}])
            if seconds > SLOW_SECONDS:
                break
    if device != "cpu":
        pageable = torch.randn(TRANSFER_BYTES // 4)
        pinned, resident = pageable.pin_memory(), pageable.to(device)
        copies = {
            "to the GPU": lambda: resident.copy_(pageable),
            "to the GPU, pinned": lambda: resident.copy_(pinned),
            "from the GPU": lambda: pageable.copy_(resident),
        }
        for name, copy in copies.items():
            emit(transfers=[{"direction": name, "bytes_per_second": TRANSFER_BYTES / median_seconds(copy, wait)}])


def run(request: Request) -> None:
    torch = attempt("import torch", lambda: importlib.import_module("torch"))
    if torch is None:
        return
    emit(threads=torch.get_num_threads())
    attempt("timing the CPU", lambda: measure(torch, "cpu"))
    if torch.cuda.is_available():
        emit(gpu=torch.cuda.get_device_name(0))
        attempt("timing the GPU", lambda: measure(torch, "cuda:0"))
