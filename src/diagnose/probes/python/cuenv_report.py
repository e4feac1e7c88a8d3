"""Sends facts as they are learnt, so that a crash loses only the step it happened in."""

import cmath
import json
import os
import traceback
from typing import Any, Callable, Dict, List, Optional, Tuple, TypeVar

Request = Dict[str, Any]
T = TypeVar("T")


def emit(**facts: object) -> None:
    """A list adds to the list of that name; any other value replaces."""
    os.write(1, ("\n@cuenv " + json.dumps(facts) + "\n").encode("ascii"))


def readable(text: object) -> str:
    return str(text).encode("utf-8", "replace").decode("utf-8")


def both_ends(text: str, limit: int) -> str:
    """NVRTC, for one, gives its cause after the whole source of the kernel."""
    return text if len(text) <= limit else text[: limit // 2] + "\n...\n" + text[-limit // 2 :]


def is_installed(file: str) -> bool:
    """Neither one of these probes nor a frozen module."""
    return os.path.isabs(file) and os.path.dirname(file) != os.path.dirname(__file__)


def files_in_traceback(error: BaseException) -> List[str]:
    """The outermost first, going on into the error that this one wraps."""
    frames = traceback.extract_tb(error.__traceback__)
    if error.__cause__ is not None:
        frames += traceback.extract_tb(error.__cause__.__traceback__)
    return [readable(frame.filename) for frame in frames if is_installed(frame.filename)][-100:]


def attempt(step: str, action: Callable[[], T]) -> Optional[T]:
    emit(step=step)
    try:
        return action()
    except BaseException as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_installed(frame.filename)]
        where = "{}:{}".format(frames[-1].filename, frames[-1].lineno) if frames else ""
        text = "{}: {}".format(type(error).__name__, error)
        cause = error.__cause__ or error.__context__
        if cause is not None and str(cause) not in text:
            text += "\nafter {}: {}".format(type(cause).__name__, cause)
        emit(
            failures=[
                {
                    "step": step,
                    "error": both_ends(readable(text), 20000 if step.startswith("building") else 6000),
                    "place": readable(where),
                    "files": files_in_traceback(error),
                }
            ]
        )
        return None


def expect_close(found: List[float], wanted: List[float]) -> None:
    """Loose enough for TF32 arithmetic, which newer GPUs use by default."""
    tolerance = 0.01 * max(abs(value) for value in wanted) + 1e-6
    wrong = [pair for pair in zip(found, wanted) if not abs(pair[0] - pair[1]) <= tolerance]
    if wrong or len(found) != len(wanted):
        raise ArithmeticError("wrong result: {} of {} values differ {}".format(len(wrong), len(wanted), wrong[:1]))


def spectrum(values: List[float]) -> List[float]:
    """What an FFT of real values has to give, in size. Some builds have no FFT for the CPU to compare with."""
    turn = -2j * cmath.pi / len(values)
    return [
        abs(sum(value * cmath.exp(turn * place * frequency) for place, value in enumerate(values)))
        for frequency in range(len(values) // 2 + 1)
    ]


def devices_to_try(request: Request, kind: str, seen: int) -> List[Tuple[str, str]]:
    """Each device's name in this process, and in the report: they differ where cuenv hides a GPU that is unusable."""
    if request["devices"]:
        return [(device, device) for device in request["devices"]]
    emit(gpus_seen=seen)
    numbers = request["gpus"][:seen]
    return [("{}:{}".format(kind, place), "{}:{}".format(kind, number)) for place, number in enumerate(numbers)]


def compare(device: str, name: str, on_device: Callable[[], List[float]], on_cpu: Callable[[], List[float]]) -> None:
    def check() -> None:
        expect_close(on_device(), on_cpu())
        emit(computed=[{"device": device, "operation": name}])

    attempt("{} on {}".format(name, device), check)
