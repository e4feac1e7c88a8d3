"""How cuenv's processor time and memory grow with ten times the packages, files, environments and bytes.

usage: python3 benches/growth.py [CUENV]. The packages are made up, and come from a channel on disk.
"""

import hashlib
import io
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
CUENV = Path(sys.argv[1] if sys.argv[1:] else REPOSITORY / "target/release/cuenv").resolve()
WORK = REPOSITORY / "target/growth"
RUNS = 3


def publish(packages: int, files: int, size: int) -> None:
    records = {}
    noise = random.Random(1)
    (WORK / "channel/linux-64").mkdir(parents=True)
    # An environment made from a file always gets python and pip.
    for name in [*(f"p{number}" for number in range(packages)), "python", "pip"]:
        version = "3.11" if name == "python" else "1"
        record = {
            "name": name,
            "version": version,
            "build": "0",
            "build_number": 0,
            "depends": [],
            "subdir": "linux-64",
        }
        count = 0 if name in ("python", "pip") else files
        contents = {f"share/{name}/{number // 100}/{number}": noise.randbytes(size) for number in range(count)}
        paths = [
            {"_path": path, "path_type": "hardlink", "sha256": hashlib.sha256(data).hexdigest(), "size_in_bytes": size}
            for path, data in contents.items()
        ]
        contents["info/index.json"] = json.dumps(record).encode()
        contents["info/paths.json"] = json.dumps({"paths_version": 1, "paths": paths}).encode()
        archive = WORK / f"channel/linux-64/{name}-{version}-0.tar.bz2"
        with tarfile.open(archive, "w:bz2") as tar:
            for path, data in contents.items():
                member = tarfile.TarInfo(path)
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
        records[archive.name] = record | {
            "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
            "size": archive.stat().st_size,
        }
    (WORK / "channel/linux-64/repodata.json").write_text(json.dumps({"packages": records}))
    for empty in ["channel/noarch", "conda-forge/noarch", "conda-forge/linux-64"]:
        (WORK / empty).mkdir(parents=True)
        (WORK / empty / "repodata.json").write_text('{"packages": {}}')
    names = ", ".join(f"p{number}" for number in range(packages))
    (WORK / "spec.yml").write_text(f"channels: [channel]\ndependencies: [{names}]\n")


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cuenv(line: str) -> tuple[float, float]:
    """Processor seconds and peak megabytes. GNU time keeps this script's own memory out of the figure."""
    variables = {"CUENV_HOME": str(WORK / "home"), "HOME": str(WORK), "CONDA_CHANNEL_ALIAS": WORK.as_uri()}
    started = processor_seconds()
    ran = subprocess.run(
        ["/usr/bin/time", "-f", "%M", CUENV, "-q", *line.split()], cwd=WORK, env=variables, capture_output=True
    )
    if ran.returncode:
        sys.exit(ran.stderr.decode())
    return processor_seconds() - started, int(ran.stderr.split()[-1]) / 1000


def measure(packages: int, files: int, size: int, environments: int) -> dict[str, float]:
    shutil.rmtree(WORK, ignore_errors=True)
    publish(packages, files, size)
    runs = []
    for _ in range(RUNS):
        shutil.rmtree(WORK / "home", ignore_errors=True)
        os.sync()
        cold, memory = cuenv("create e0 --file spec.yml --no-check")
        warm = [cuenv(f"create e{number + 1} --file spec.yml --no-check")[0] for number in range(environments)]
        runs.append(
            {"cold": cold, "warm": warm[-1], "list": cuenv("list")[0], "gc": cuenv("gc --yes")[0], "memory": memory}
        )
    shutil.rmtree(WORK)
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def main() -> None:
    print("| Ten times the | Cold | Warm | `list` | `gc` | Peak memory |\n|---|---|---|---|---|---|")
    for title, small, large in [
        ("packages, from 50", (50, 20, 100, 1), (500, 20, 100, 1)),
        ("files, from 5,000", (5, 1000, 100, 1), (5, 10_000, 100, 1)),
        ("environments, from 10", (20, 50, 100, 9), (20, 50, 100, 99)),
        ("bytes in one archive, from 25 MB", (1, 1, 25_000_000, 1), (1, 1, 250_000_000, 1)),
    ]:
        before = measure(*small)
        after = measure(*large)
        print("| " + " | ".join([title, *(f"{after[key] / before[key]:.1f}×" for key in before)]) + " |", flush=True)


if __name__ == "__main__":
    main()
