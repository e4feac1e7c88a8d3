"""`cuenv image` beside installing with micromamba (and uv, for wheels) and packing that prefix with umoci.

usage: python3 benches/images.py BASE [--runs N] [--only TEMPLATE]... [--cuenv PROGRAM]
BASE is an OCI layout with one image. It needs micromamba and umoci on PATH, and 40 GB of disk.
"""

import argparse
import json
import shutil
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import contenders
from contenders import Contender
from measuring import clear, disk_megabytes, measure
from peers import HOME, MIRROR, TEMPLATES, WORK, build, online, serving
from stock import stock, stock_tools

ADDED = "tabulate"

# By case.
Results = dict[str, list[float]]


def program(name: str) -> Path:
    return Path(shutil.which(name) or sys.exit(f"{name} is not on PATH"))


def image_by_cuenv(tool: Contender, command: str, name: str, case: str, results: Results) -> None:
    (tool.root / "a/image.tar").unlink(missing_ok=True)
    seconds, memory = measure(tool, f"{command} -o image.tar --json >image.json")
    layers = json.loads((tool.root / "a/image.json").read_text())["layers"]
    size = sum(layer["bytes"] for layer in layers)
    new = sum(layer["bytes"] for layer in layers if not layer["reused"])
    results[f"{name}, {case} (s)"].append(seconds)
    results[f"{name}, {case}: new (MB)"].append(new / 1e6)
    results[f"{name}: peak memory (MB)"].append(memory)
    results[f"{name}: the image (MB)"].append(size / 1e6)


def cuenv_round(tool: Contender, cuenv: str, base: Path, compression: str, results: Results) -> None:
    command = f"{cuenv} image --base {base} --compression {compression}"
    clear(tool, "envs", "a", "cache/cuenv-images")
    measure(tool, f"{tool.write_lock} && {tool.locked} && sync")
    image_by_cuenv(tool, command, f"cuenv, {compression}", "first image", results)
    measure(tool, f"{cuenv} add --pip {ADDED} --no-check && sync")
    image_by_cuenv(tool, command, f"cuenv, {compression}", "after an add", results)
    clear(tool, "a", "cache/cuenv-images")


def peer_round(tool: Contender, base: Path, results: Results) -> None:
    clear(tool, "a")
    layout = shutil.copytree(base, tool.root / "a/layout")
    tag = json.loads((layout / "index.json").read_text())["manifests"][0]["annotations"][
        "org.opencontainers.image.ref.name"
    ]
    seconds, memory = measure(
        tool,
        f"{tool.locked} && {program('umoci')} insert --image layout:{tag} e /opt/env",
    )
    results["peers (s)"].append(seconds)
    results["peers: peak memory (MB)"].append(memory)
    results["peers: the image (MB)"].append(disk_megabytes(layout))
    clear(tool, "a")


def report(template: str, results: Results) -> None:
    print(f"\n### {template}\n\n| Case | Median | Range | Ratio to the peers |\n|---|---|---|---|")
    for case, values in sorted(results.items()):
        median = statistics.median(values)
        ratio = f"{median / statistics.median(results['peers (s)']):.3f}" if case.endswith("(s)") else ""
        print(f"| {case} | {median:.1f} | {min(values):.1f}–{max(values):.1f} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", choices=TEMPLATES)
    parser.add_argument("--cuenv", help="a binary to measure, in place of a new build")
    arguments = parser.parse_args()
    cuenv = arguments.cuenv or build("--bin", "cuenv")
    base = arguments.base.resolve()
    stock(online(cuenv), f"dependencies: [python=3.6, {{pip: [{ADDED}]}}]\n", WORK / "locks" / ADDED, MIRROR)
    tools = WORK / "image-tools"
    shutil.rmtree(tools, ignore_errors=True)
    tools.mkdir()
    (tools / "micromamba").symlink_to(program("micromamba"))
    (tools / "uv").symlink_to(next(HOME.glob("cache/tools/uv-*/bin/uv")))

    for template in arguments.only or TEMPLATES:
        packages = stock(online(cuenv), f"template: {template}\n", WORK / "locks" / template, MIRROR)
        stock_tools(HOME, MIRROR)
        results: Results = defaultdict(list)
        with serving("unthrottled") as url:
            ours = contenders.cuenv(cuenv, WORK / "run/cuenv", url, packages)
            theirs = contenders.conda_then_uv("micromamba", tools, WORK / "run/micromamba", url, packages)
            # Both images are to have bytecode, but uv cannot compile it for Python 3.6.
            if not any(name == "python" and version.startswith("3.6.") for name, version, _ in packages.conda_pins()):
                theirs.variables["UV_COMPILE_BYTECODE"] = "1"
            clear(theirs, "")
            # Untimed, to fill the cache.
            measure(theirs, theirs.locked)
            for _ in range(arguments.runs):
                for compression in ["gzip", "zstd"]:
                    cuenv_round(ours, cuenv, base, compression, results)
                peer_round(theirs, base, results)
        shutil.rmtree(WORK / "run")
        report(template, results)


if __name__ == "__main__":
    main()
