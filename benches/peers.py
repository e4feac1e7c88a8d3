"""cuenv beside pixi, micromamba, conda and uv, on the same packages from a loopback mirror.

usage: python3 benches/peers.py [--unthrottled N] [--capped N] [--warm N] [--only TEMPLATE]... [--tool NAME]...
It builds cuenv, installs the peers from conda-forge, and needs about 45 GB of disk. docs/speed.md has the method.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import contenders
import daily
from contenders import Contender
from measuring import Results, clear, disk_megabytes, measure, print_table
from stock import Packages, stock, stock_tools

REPOSITORY = Path(__file__).resolve().parent.parent
WORK = REPOSITORY / "target/peers"
MIRROR = WORK / "mirror"
# Of the cuenv that installs the peers and fills the mirror.
HOME = WORK / "home"
# The packages that are added to each. torch 2 looks for tabulate as it starts, so cuenv then checks the import again.
# termcolor has no wheel for torch 1.4's Python.
ADDED_PACKAGES = {
    "torch-1.4-cu101": ["tabulate"],
    "torch-1.11-cu113": ["tabulate", "termcolor"],
    "torch-2.5-cu124": ["tabulate", "termcolor"],
}
TEMPLATES = list(ADDED_PACKAGES)
# What the other branch has, where it has another torch.
OTHER_TEMPLATE = "torch-1.5-cu102"
TOOLS = ["cuenv", "pixi", "micromamba", "conda"]
# Bytes a second on each connection, and seconds before each answer.
LINKS = {"unthrottled": (0.0, 0.0), "capped": (12.5e6, 0.04)}
QUICK_RUNS = 9


@contextmanager
def serving(link: str, folder: Path = MIRROR) -> Iterator[str]:
    script = Path(__file__).with_name("mirror.py")
    with subprocess.Popen([sys.executable, script, folder, *map(str, LINKS[link])], stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


def entered(arguments: argparse.Namespace, bin: Path, url: str, packages: Packages) -> list[Contender]:
    every = [
        contenders.cuenv(arguments.cuenv, WORK / "run/cuenv", url, packages),
        contenders.pixi(bin, WORK / "run/pixi", url, packages),
        *(contenders.conda_then_uv(name, bin, WORK / "run" / name, url, packages) for name in TOOLS[2:]),
    ]
    return [tool for tool in every if tool.root.name in (arguments.tool or TOOLS)]


def cold_round(tools: list[Contender], link: str, keep: bool, results: Results) -> None:
    for tool in tools:
        clear(tool, "")
        seconds, memory = measure(tool, tool.solving)
        results[f"cold, {link} (s)"][tool.name].append(seconds)
        results["peak memory, cold (MB)"][tool.name].append(memory)
        results["disk, one environment and its cache (MB)"][tool.name].append(disk_megabytes(tool.root))
        print(f"  {tool.name}, {link}: {seconds:.1f} s", file=sys.stderr)
        if not keep:
            clear(tool, "")


def warm_rounds(tools: list[Contender], rounds: int, results: Results) -> None:
    def record(case: str, tool: Contender, command: str) -> None:
        results[case][tool.name].append(measure(tool, command)[0])

    for tool in tools:
        # Once untimed, so that each has indexes that are fresh by its own rules.
        clear(tool, "envs", "a")
        measure(tool, tool.solving)
    for _ in range(rounds):
        for tool in tools:
            clear(tool, "envs", "a")
            record("warm, solving (s)", tool, tool.solving)
            measure(tool, tool.write_lock)
            clear(tool, "envs", "a/e", "a/.pixi")
            record("warm, from a lock (s)", tool, tool.locked)
    for _ in range(QUICK_RUNS):
        for tool in tools:
            shell = measure(tool, "/bin/true")[0]
            for case, command in [
                ("nothing to do", tool.idle),
                ("run", f"{tool.run} /bin/true"),
                ("activation", tool.activate),
            ]:
                results[f"{case} (ms)"][tool.name].append((measure(tool, command)[0] - shell) * 1000)
    for _ in range(rounds):
        for tool in tools:
            if tool.name == "cuenv":
                record("all the checks, apart (s)", tool, tool.run.replace(" run --", " check"))
            second_environment(tool, results)


def second_environment(tool: Contender, results: Results) -> None:
    before = disk_megabytes(tool.root)
    shutil.copytree(tool.root / "a", tool.root / "b", ignore=shutil.ignore_patterns("e", ".pixi"))
    measure(tool, tool.locked, "b")
    results["disk, a second environment (MB)"][tool.name].append(disk_megabytes(tool.root) - before)
    if tool.name == "cuenv":
        results["of that, files that hold its path (MB)"][tool.name].append(holding_path(tool.root / "envs"))
    for folder in [tool.root / "b", *tool.root.glob("envs/projects/b-*")]:
        shutil.rmtree(folder)


def holding_path(home: Path) -> float:
    prefix = next(home.glob("projects/b-*/1"))
    records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
    paths = [entry for record in records for entry in record["paths_data"]["paths"] if "prefix_placeholder" in entry]
    return sum(os.lstat(prefix / entry["_path"]).st_blocks for entry in paths) * 512 / 1e6


def floor(program: str, packages: Packages) -> float:
    os.sync()
    archives = [str(MIRROR / path) for path in packages.conda + packages.wheels]
    return float(subprocess.check_output([program, WORK / "floor", *archives]))


def report(template: str, packages: Packages, results: Results) -> None:
    size = sum((MIRROR / path).stat().st_size for path in packages.conda + packages.wheels) / 1e9
    print(f"\n### {template}: {len(packages.conda)} conda packages and {len(packages.wheels)} wheels, {size:.1f} GB\n")
    print_table(results)


def build(*arguments: str) -> str:
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *arguments]
    lines = subprocess.check_output(command, cwd=REPOSITORY).splitlines()
    wanted = [message for message in map(json.loads, lines) if message.get("target", {}).get("name") == arguments[-1]]
    return str(next(message["executable"] for message in wanted if message["executable"]))


def compare(arguments: argparse.Namespace, bin: Path, packages: Packages, branches: dict[str, Packages]) -> Results:
    """`branches` are the other branches to switch to, by the name of their case."""
    results: Results = defaultdict(lambda: defaultdict(list))
    with serving("unthrottled") as fast, serving("capped") as slow:
        tools = {link: entered(arguments, bin, url, packages) for link, url in zip(LINKS, [fast, slow], strict=True)}
        # The unthrottled runs come last, and the last of them leaves the caches for the warm ones.
        turns = [(link, turn) for link in sorted(LINKS) for turn in range(getattr(arguments, link))]
        for link, turn in turns:
            first = turn % len(tools[link])
            cold_round(tools[link][first:] + tools[link][:first], link, (link, turn) == turns[-1], results)
        if arguments.warm:
            warm_rounds(tools["unthrottled"], arguments.warm, results)
            for package in ADDED_PACKAGES[packages.template()]:
                daily.add_rounds(package, tools["unthrottled"], arguments.warm, results)
            for case, branch in branches.items():
                others = entered(arguments, bin, fast, branch)
                daily.switch_rounds(case, tools["unthrottled"], others, arguments.warm, results)
    shutil.rmtree(WORK / "run", ignore_errors=True)
    results["the floor (s)"]["cuenv"] = [floor(arguments.floor, packages) for _ in range(arguments.unthrottled)]
    return results


def online(program: str) -> list[str]:
    """The words that start cuenv on the real conda-forge and PyPI."""
    return ["env", f"CUENV_HOME={HOME}", "CONDA_ALLOWLIST_CHANNELS=conda-forge", "CUENV_TORCH_INDEX=off", program]


def install_peers(cuenv: list[str]) -> Path:
    """Gives the folder of their programs."""
    (WORK / "tools").mkdir(parents=True, exist_ok=True)
    (WORK / "tools/cuenv.yaml").write_text("dependencies: [pixi, micromamba, conda, uv]\nglibc: '2.28'\n")
    subprocess.run([*cuenv, "-q", "sync", "--no-check"], cwd=WORK / "tools", check=True)
    installed = json.loads(subprocess.check_output([*cuenv, "--json", "info"], cwd=WORK / "tools"))
    peers = [one for one in installed["packages"] if one["name"] in [*TOOLS, "uv"]]
    print(", ".join(f"{one['name']} {one['version']}" for one in peers))
    return Path(installed["prefix"], "bin")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for link in LINKS:
        parser.add_argument(f"--{link}", type=int, default=3, help="cold runs of each tool on this link")
    parser.add_argument("--warm", type=int, default=3, help="runs of each case with a warm cache")
    parser.add_argument("--only", action="append", choices=TEMPLATES)
    parser.add_argument("--tool", action="append", choices=TOOLS)
    parser.add_argument("--cuenv", help="a binary to measure, in place of a new build")
    parser.add_argument("--floor", help="the same for benches/floor.rs")
    arguments = parser.parse_args()
    arguments.cuenv = arguments.cuenv or build("--bin", "cuenv")
    arguments.floor = arguments.floor or build("--bench", "floor")
    cuenv = online(arguments.cuenv)
    bin = install_peers(cuenv)

    def stocked(template: str, added: str = "") -> Packages:
        manifest = f"template: {template}\n" + (f"dependencies: [{{pip: [{added}]}}]\n" if added else "")
        return stock(cuenv, manifest, WORK / "locks" / f"{template}{added}", MIRROR)

    for template in arguments.only or TEMPLATES:
        packages = stocked(template)
        with_one_more = [stocked(template, package) for package in ADDED_PACKAGES[template]]
        branches = {
            "to a branch with one more package and back (s)": with_one_more[0],
            "to a branch with another torch and back (s)": stocked(OTHER_TEMPLATE),
        }
        stock_tools(HOME, MIRROR)
        report(template, packages, compare(arguments, bin, packages, branches))


if __name__ == "__main__":
    main()
