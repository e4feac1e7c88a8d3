"""What people do all day in a project that exists: add a package, or switch branches, and then start torch."""

import os
import shutil
import sys

from contenders import Contender
from measuring import CommandFailed, Results, clear, measure


def start(tool: Contender, run: str) -> str:
    """It fails unless the torch that starts is the one that this project has locked."""
    return f"{run} python -c 'import torch; assert torch.__version__.startswith(\"{tool.release}.\")'"


def add_rounds(package: str, tools: list[Contender], rounds: int, results: Results) -> None:
    def add_and_drop(tool: Contender) -> tuple[float, float]:
        os.sync()
        adding = measure(tool, f"{tool.add} {package}")[0]
        starting = measure(tool, start(tool, tool.run))[0]
        measure(tool, f"{tool.run} python -c 'import {package}'")
        measure(tool, f"{tool.drop} {package}")
        return adding, starting

    for tool in tools:
        # Untimed, so that the project is one that has been worked in: torch has been started, and has its bytecode.
        add_and_drop(tool)
    for _ in range(rounds):
        for tool in tools:
            adding, starting = add_and_drop(tool)
            results[f"add {package}, then start torch (s)"][tool.name].append(adding + starting)
            results[f"of that, adding {package} (s)"][tool.name].append(adding)


def lock_branch(tool: Contender, branch: str) -> None:
    clear(tool, branch, project=branch)
    measure(tool, tool.write_lock, branch)


def check_out_and_start(tool: Contender, branch: str) -> float:
    for file in (tool.root / branch).iterdir():
        if file.is_file():
            shutil.copy(file, tool.root / "a")
    return measure(tool, start(tool, tool.run_synced))[0]


def switch_rounds(case: str, tools: list[Contender], others: list[Contender], rounds: int, results: Results) -> None:
    """`others` are the same tools, as the other branch sets them up. conda has no project to switch."""
    pairs = [(tool, other) for tool, other in zip(tools, others, strict=True) if tool.run_synced]

    def there_and_back(tool: Contender, other: Contender) -> float:
        os.sync()
        return check_out_and_start(other, "other-branch") + check_out_and_start(tool, "main-branch")

    working = []
    for tool, other in pairs:
        lock_branch(tool, "main-branch")
        lock_branch(other, "other-branch")
        try:
            # Untimed, since it downloads.
            there_and_back(tool, other)
            working.append((tool, other))
        except CommandFailed as failure:
            if tool.name == "cuenv":
                raise
            # pixi 0.69 leaves a broken torch when one branch has it from conda and the other from a wheel.
            print(f"  {case}: no time, since {failure}", file=sys.stderr)
    for _ in range(rounds):
        for tool, other in working:
            results[case][tool.name].append(there_and_back(tool, other))
