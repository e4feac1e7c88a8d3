"""One rank of an all-reduce: through NCCL where every rank has a GPU, else through gloo."""

import contextlib
import datetime
import importlib
import time
from functools import partial
from typing import Any

from cuenv_report import Request, attempt, emit, expect_close

VALUES = {"nccl": 64 << 20, "gloo": 4 << 20}
ROUNDS = 5


def meet(torch: Any, request: Request) -> Any:
    place = request["host"], request["port"], request["size"], request["rank"] == 0
    try:
        return torch.distributed.TCPStore(*place, datetime.timedelta(seconds=request["seconds"]))
    except TypeError:
        # Before 1.5 it takes no time limit.
        return torch.distributed.TCPStore(*place)


def join(torch: Any, request: Request, store: Any) -> str:
    rank, size = request["rank"], request["size"]
    patience = datetime.timedelta(seconds=request["seconds"])
    has_nccl = request["gpu"] is not None and torch.cuda.is_available() and torch.distributed.is_nccl_available()
    # Ranks that chose differently would wait for each other for ever.
    store.set("backend{}".format(rank), "nccl" if has_nccl else "gloo")
    is_unanimous = all([store.get("backend{}".format(other)) == b"nccl" for other in range(size)])
    backend = "nccl" if is_unanimous else "gloo"
    if is_unanimous:
        torch.cuda.set_device(request["gpu"])
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=patience)
    return backend


def reduce(torch: Any, request: Request, backend: str) -> None:
    size = request["size"]
    values = torch.full((VALUES[backend],), request["rank"] + 1.0, device="cuda" if backend == "nccl" else "cpu")
    torch.distributed.all_reduce(values)
    expect_close([values.min().item(), values.max().item()], [size * (size + 1) / 2] * 2)
    start = time.perf_counter()
    for _ in range(ROUNDS):
        torch.distributed.all_reduce(values)
    # Reading a value waits for the GPU.
    values[0].item()
    seconds = (time.perf_counter() - start) / ROUNDS
    # The bus bandwidth of NCCL's own tests: each rank sends and receives this share of the buffer.
    speed = 4 * VALUES[backend] * 2 * (size - 1) / size / seconds
    emit(reduced={"backend": backend, "ranks": size, "bytes_per_second": speed})


def part(request: Request, store: Any) -> None:
    """A rank that left at once could cut off what another is still receiving."""
    store.set("done{}".format(request["rank"]), "yes")
    # Rank 0 holds the store, so its leaving also says that all are done.
    with contextlib.suppress(RuntimeError):
        store.wait(["done{}".format(rank) for rank in range(request["size"])])


def run(request: Request) -> None:
    torch = attempt("import torch", lambda: importlib.import_module("torch"))
    if torch is None or not hasattr(torch, "distributed") or not torch.distributed.is_available():
        return
    store = attempt("meeting the other ranks", partial(meet, torch, request))
    backend = store and attempt("joining the other ranks", partial(join, torch, request, store))
    if backend:
        attempt("an all-reduce through " + backend, partial(reduce, torch, request, backend))
        part(request, store)
