"""Sends facts as they are learnt, so that a crash loses only the step it happened in."""

import json
import os
import sys
import traceback
from typing import Any, Callable, Dict, List, Optional, TypeVar

Request = Dict[str, Any]
T = TypeVar("T")


def emit(**facts: object) -> None:
    """A list adds to the list of that name; any other value replaces."""
    os.write(1, ("\n@cuenv " + json.dumps(facts) + "\n").encode("ascii"))


def readable(text: object) -> str:
    return str(text).encode("utf-8", "replace").decode("utf-8")


def attempt(step: str, action: Callable[[], T]) -> Optional[T]:
    emit(step=step)
    try:
        return action()
    except BaseException as error:
        frames = [frame for frame in traceback.extract_tb(sys.exc_info()[2]) if os.path.isabs(frame.filename)]
        where = "{}:{}".format(frames[-1].filename, frames[-1].lineno) if frames else ""
        text = "{}: {}".format(type(error).__name__, error)
        cause = error.__cause__ or error.__context__
        if cause is not None and str(cause) not in text:
            text += "\nafter {}: {}".format(type(cause).__name__, cause)
        emit(
            failures=[
                {
                    "step": step,
                    "error": readable(text)[: 20000 if step.startswith("building") else 3000],
                    "place": readable(where),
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


def compare(device: str, name: str, on_device: Callable[[], List[float]], on_cpu: Callable[[], List[float]]) -> None:
    def check() -> None:
        expect_close(on_device(), on_cpu())
        emit(computed=[{"device": device, "operation": name}])

    attempt("{} on {}".format(name, device), check)
