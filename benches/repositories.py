"""Runs a bare `cuenv up` on whole repositories, and counts those whose code then starts.

usage: python benches/repositories.py CUENV TABLE CHECKOUTS FOLDER [NAME...]

TABLE has the columns `repo` (owner/name) and `start_check` (a shell command), with tabs between. CHECKOUTS holds each
repository as owner+name. Each is copied into FOLDER and set up twice, the second time with a warm cache; that run is
the one judged. Its log stays, and its environment is removed. The cache grows by about 3 GB for each.
"""

import csv
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

CHECK_SECONDS = 600
# A set-up that takes this long was compiling, and is not repeated.
COMPILING_SECONDS = 400


@dataclass
class Result:
    name: str
    status: int
    first_seconds: float
    warm_seconds: float
    starts: bool


def set_up(cuenv: str, checkout: Path, copy: Path, log: TextIO) -> tuple[int, float]:
    """From a fresh copy. Returns the status and the time."""
    if copy.exists():
        subprocess.run([cuenv, "remove", "--yes", copy], capture_output=True)
        shutil.rmtree(copy)
    shutil.copytree(checkout, copy, symlinks=True)
    started = time.monotonic()
    status = subprocess.run([cuenv, "up"], cwd=copy, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode
    return status, time.monotonic() - started


def try_one(cuenv: str, checkout: Path, folder: Path, start_check: str) -> Result:
    copy = folder / checkout.name
    with open(folder / f"{checkout.name}.log", "w") as log:
        status, first_seconds = set_up(cuenv, checkout, copy, log)
        warm_seconds = first_seconds
        if first_seconds < COMPILING_SECONDS:
            status, warm_seconds = set_up(cuenv, checkout, copy, log)
        check = ["timeout", str(CHECK_SECONDS), cuenv, "--offline", "run", "--no-sync", "--", "sh", "-c", start_check]
        checked = subprocess.run(check, cwd=copy, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log)
    subprocess.run([cuenv, "remove", "--yes", copy], capture_output=True)
    return Result(checkout.name, status, first_seconds, warm_seconds, checked.returncode == 0)


def main() -> int:
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    cuenv, table, checkouts, folder = (Path(argument).resolve() for argument in sys.argv[1:5])
    names = sys.argv[5:]
    folder.mkdir(parents=True, exist_ok=True)
    with open(table, newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    results = []
    for row in rows:
        if names and row["repo"].split("/")[1] not in names:
            continue
        result = try_one(str(cuenv), checkouts / row["repo"].replace("/", "+"), folder, row["start_check"])
        outcome = "starts" if result.starts else "DOES NOT START"
        times = f"first {result.first_seconds:4.0f} s, warm {result.warm_seconds:4.0f} s"
        print(f"{result.name:45} exit {result.status}  {times}  {outcome}", flush=True)
        results.append(result)
    false_passes = [result.name for result in results if result.status == 0 and not result.starts]
    print(f"{sum(result.starts for result in results)} of {len(results)} start")
    print(f"{sum(result.status == 0 for result in results)} exit 0; of those, {len(false_passes)} do not start")
    print(f"median with a warm cache: {statistics.median(result.warm_seconds for result in results):.0f} s")
    return 1 if false_passes else 0


if __name__ == "__main__":
    sys.exit(main())
