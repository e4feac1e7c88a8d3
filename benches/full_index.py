"""Times a solve on an index as large as conda-forge's, for which the mirror's own is padded.

usage: python3 benches/full_index.py [--runs N] [--cuenv FILE]
Each package gets further builds of its releases, which the solvers have to read and rank. Copies of all that
under other names, which nothing needs, make up the rest.
"""

import argparse
import json
import os
import shutil
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import contenders
from measuring import Results, clear, measure, print_table
from peers import HOME, MIRROR, TEMPLATES, WORK, build, install_peers, online, serving
from stock import stock, stock_tools

PADDED = WORK / "padded-mirror"
# Of conda-forge's repodata.json in September 2026.
REAL_BYTES = {"linux-64": 440e6, "noarch": 188e6}
BUILDS_OF_EACH = 3

Records = dict[str, dict[str, Any]]


def copy_of(file: str, record: dict[str, Any], name: str, build: str) -> Records:
    ending = ".conda" if file.endswith(".conda") else ".tar.bz2"
    # Older than the original, so that the solution stays the same.
    return {f"{name}-{record['version']}-{build}{ending}": record | {"name": name, "build": build, "timestamp": 1}}


def padded(records: Records, factor: int) -> Records:
    result = dict(records)
    for file, record in records.items():
        for number in range(1, factor):
            family, build_number = divmod(number, BUILDS_OF_EACH)
            name = f"other{family}-{record['name']}" if family else record["name"]
            result |= copy_of(file, record, name, f"{record['build']}x{build_number}")
    return result


def pad_mirror() -> None:
    shutil.rmtree(PADDED, ignore_errors=True)
    shutil.copytree(MIRROR, PADDED, ignore=shutil.ignore_patterns("repodata.json*"), copy_function=os.link)
    for subdir, size in REAL_BYTES.items():
        original = MIRROR / "conda-forge" / subdir / "repodata.json"
        index = json.loads(original.read_text())
        for kind in ["packages", "packages.conda"]:
            index[kind] = padded(index[kind], round(size / original.stat().st_size))
        path = PADDED / "conda-forge" / subdir / "repodata.json"
        path.write_text(json.dumps(index, separators=(",", ":")))
        count = len(index["packages"]) + len(index["packages.conda"])
        print(f"{subdir}: {count} records, {path.stat().st_size / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cuenv", help="a binary to measure, in place of a new build")
    arguments = parser.parse_args()
    program = arguments.cuenv or build("--bin", "cuenv")
    cuenv = online(program)
    bin = install_peers(cuenv)
    stocked = [stock(cuenv, f"template: {name}\n", WORK / "locks" / name, MIRROR) for name in TEMPLATES[1:]]
    stock_tools(HOME, MIRROR)
    # In another process, since a child's peak memory starts at that of its parent.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(pad_mirror).result()

    results: Results = defaultdict(lambda: defaultdict(list))
    with serving("unthrottled", PADDED) as url:
        for packages in stocked:
            ours = contenders.cuenv(program, WORK / "run/cuenv", url, packages)
            pixi = contenders.pixi(bin, WORK / "run/pixi", url, packages)
            # The first round fills the caches, and is not counted.
            for turn in range(1 + arguments.runs):
                for tool in [ours, pixi]:
                    clear(tool, "a")
                    seconds, memory = measure(tool, tool.write_lock)
                    print(f"  {tool.name}: {seconds:.1f} s", file=sys.stderr)
                    if turn > 0:
                        results[f"lock {packages.template()} (s)"][tool.name].append(seconds)
                        results[f"peak memory, {packages.template()} (MB)"][tool.name].append(memory)
    for folder in [WORK / "run", PADDED]:
        shutil.rmtree(folder)
    print_table(results)


if __name__ == "__main__":
    main()
