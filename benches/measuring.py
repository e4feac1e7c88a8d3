"""Times a tool's commands, and prints what was measured as a table."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from contenders import Contender

# By case, then by tool.
Results = dict[str, dict[str, list[float]]]


class CommandFailed(Exception):
    pass


def measure(tool: Contender, command: str, project: str = "a") -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process at its peak."""
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(tool.root), "LANG": "C.UTF-8"} | tool.variables
    log_path = tool.root.with_name("last.log")
    with log_path.open("w") as log:
        started = time.perf_counter()
        child = subprocess.Popen(command, shell=True, cwd=tool.root / project, env=variables, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        raise CommandFailed(f"{tool.name} failed: {command[:200]}\n{log_path.read_text()[-3000:]}")
    return seconds, usage.ru_maxrss / 1000


def clear(tool: Contender, *folders: str, project: str = "a") -> None:
    """Deletes these folders of the tool's, and gives the project its files again."""
    for folder in folders:
        shutil.rmtree(tool.root / folder, ignore_errors=True)
    (tool.root / project).mkdir(parents=True, exist_ok=True)
    for name, text in tool.files.items():
        (tool.root / project / name).write_text(text)
    os.sync()


def disk_megabytes(folder: Path) -> float:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024 / 1e6


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


def cell(values: list[float]) -> str:
    if not values:
        return ""
    least, most = number(min(values)), number(max(values))
    return number(statistics.median(values)) + ("" if least == most else f" ({least}–{most})")


def print_table(results: Results) -> None:
    names = list(dict.fromkeys(name for tools in results.values() for name in tools))
    print("| " + " | ".join(["Case", *names, "Ratio"]) + " |\n" + "|---" * (len(names) + 2) + "|")
    for case, tools in results.items():
        best = min((statistics.median(values) for name, values in tools.items() if name != "cuenv"), default=0)
        ratio = f"{statistics.median(tools['cuenv']) / best:.2f}" if best and "cuenv" in tools else ""
        print("| " + " | ".join([case, *(cell(tools.get(name, [])) for name in names), ratio]) + " |", flush=True)
