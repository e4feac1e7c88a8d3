"""Locks generated requests with cuenv, and with micromamba and uv, from conda-forge and PyPI alone.

usage: python benches/differential.py CUENV WORK [--count 120] [--seed 1] [--install 10]

What the peer solves, cuenv must solve too, or refuse for a CUDA reason. A sample of its answers is installed and given
to `pip check`. Results go to WORK/results.json. A seed gives the same requests for as long as WORK/versions is kept.
"""

import argparse
import json
import operator
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

PARSER = argparse.ArgumentParser(description=__doc__)
PARSER.add_argument("cuenv", type=Path)
PARSER.add_argument("work", type=Path)
PARSER.add_argument("--count", type=int, default=120)
PARSER.add_argument("--seed", type=int, default=1)
PARSER.add_argument("--install", type=int, default=10)
OPTIONS = PARSER.parse_args()
CUENV: Path = OPTIONS.cuenv.resolve()
WORK: Path = OPTIONS.work.resolve()

LIMITS = {"CONDA_ALLOWLIST_CHANNELS": "conda-forge", "CUENV_TORCH_INDEX": "off", "UV_SYSTEM_CERTS": "1"}
ENVIRONMENT = {"CUENV_HOME": str(WORK / "home")} | os.environ | LIMITS
PEER_SETTINGS = {"CONDA_OVERRIDE_CUDA": "12.9", "CONDA_OVERRIDE_GLIBC": "2.28", "UV_PYTHON_DOWNLOADS": "never"}
CONDA_FORGE = ["--override-channels", "-c", "conda-forge", "--repodata-ttl", "3600"]
LARGEST_INSTALL = 400_000_000
HAVE_CUDA_BUILDS = ("pytorch", "torchvision", "jaxlib")

# Each with a day by which most packages had been built for it.
PYTHONS = {"3.8": "2020-10-01", "3.9": "2021-10-01", "3.10": "2022-10-01", "3.11": "2023-10-01", "3.12": "2024-10-01"}
LAST_AS_OF = date(2025, 10, 1)
POPULAR = """
    numpy scipy pandas scikit-learn scikit-image matplotlib seaborn pillow h5py numba pyarrow polars dask xarray
    networkx sympy statsmodels lightgbm optuna transformers tokenizers datasets huggingface-hub safetensors
    sentencepiece einops tensorboard wandb protobuf onnx onnxruntime jax librosa nltk imageio opencv-python plotly
    tqdm pyyaml requests httpx fsspec pydantic fastapi uvicorn ipython pytest msgpack tables graphviz xxhash
""".split()
WITH_TORCH = "torch torch torchvision timm accelerate pytorch-lightning torchmetrics sentence-transformers".split()
CONDA_NAMES = {
    "torch": "pytorch",
    "matplotlib": "matplotlib-base",
    "opencv-python": "py-opencv",
    "huggingface-hub": "huggingface_hub",
    "msgpack": "msgpack-python",
    "tables": "pytables",
    "graphviz": "python-graphviz",
    "xxhash": "python-xxhash",
    "dask": "dask-core",
}
PYPI_NAMES = {conda: pypi for pypi, conda in CONDA_NAMES.items()}
# An extra, and one package that it brings.
EXTRAS = {
    "pandas": ("excel", "openpyxl"),
    "dask": ("distributed", "distributed"),
    "transformers": ("sentencepiece", "sentencepiece"),
    "imageio": ("ffmpeg", "imageio-ffmpeg"),
    "requests": ("socks", "pysocks"),
    "httpx": ("http2", "h2"),
    "fsspec": ("http", "aiohttp"),
    "pydantic": ("email", "email-validator"),
    "uvicorn": ("standard", "httptools"),
}
Release = tuple[int, ...]
MARKERS: dict[str, Callable[[Release], bool]] = {
    "python_version >= '3.10'": lambda python: python >= (3, 10),
    "python_version < '3.11'": lambda python: python < (3, 11),
    "sys_platform == 'linux'": lambda _: True,
    "sys_platform == 'win32'": lambda _: False,
    "platform_machine == 'x86_64' and platform_system != 'Darwin'": lambda _: True,
}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<": operator.lt}
FAILURES = ("disagrees", "wrong answer")
Bound = tuple[str, str]
Versions = dict[str, str]
Result = dict[str, Any]


@dataclass(frozen=True)
class Requirement:
    """The name is PyPI's."""

    name: str
    bounds: tuple[Bound, ...] = ()
    extra: str = ""
    marker: str = ""

    def specifier(self) -> str:
        return ",".join(sign + version for sign, version in self.bounds)

    def for_conda(self) -> str:
        return conda_name(self.name) + re.sub(r"^==(.*)\.\*$", r"=\1", self.specifier())

    def for_pip(self) -> str:
        extra = f"[{self.extra}]" if self.extra else ""
        marker = f"; {self.marker}" if self.marker else ""
        return self.name + extra + self.specifier() + marker

    def applies(self, python: str) -> bool:
        return not self.marker or MARKERS[self.marker](release(python))

    def allows(self, version: str) -> bool:
        return all(satisfies(version, bound) for bound in self.bounds)


@dataclass
class Request:
    python: str
    as_of: str | None
    conda: list[Requirement]
    pip: list[Requirement]

    def conda_specs(self) -> list[str]:
        return [f"python={self.python}", *(requirement.for_conda() for requirement in self.conda)]

    def manifest(self) -> str:
        lines = [f"as-of: {self.as_of}"] if self.as_of else []
        lines += ["dependencies:", *(f"  - {spec}" for spec in self.conda_specs())]
        if self.pip:
            lines += ["  - pip:", *(f"      - {requirement.for_pip()}" for requirement in self.pip)]
        return "\n".join(lines) + "\n"


@dataclass
class PeerAnswer:
    versions: Versions
    needs_cpu_build: bool = False
    overwrites_conda: bool = False


def conda_name(name: str) -> str:
    return CONDA_NAMES.get(name, name)


def pypi_name(name: str) -> str:
    return PYPI_NAMES.get(name, name).replace("_", "-")


def release(version: str) -> Release:
    numbers = [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
    return tuple(numbers + [0] * (4 - len(numbers)))


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def satisfies(version: str, bound: Bound) -> bool:
    sign, wanted = bound
    if wanted.endswith(".*"):
        length = wanted.count(".")
        return release(version)[:length] == release(wanted)[:length]
    return bool(COMPARISONS[sign](release(version), release(wanted)))


def run(folder: Path, *command: object, limit: int = 120) -> tuple[bool, str]:
    words = [str(word) for word in command]
    environment = ENVIRONMENT if command[0] == CUENV else ENVIRONMENT | PEER_SETTINGS
    pipe = subprocess.PIPE
    child = subprocess.Popen(words, cwd=folder, env=environment, stdout=pipe, stderr=pipe, text=True, process_group=0)
    try:
        printed, logged = child.communicate(timeout=limit)
    except subprocess.TimeoutExpired:
        return False, json.dumps({"error": {"code": "timeout", "message": f"no answer in {limit} s"}})
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
    return child.returncode == 0, printed or logged


def required(*command: object) -> str:
    succeeded, printed = run(WORK, *command, limit=600)
    if not succeeded:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{printed}")
    return printed


def cuenv(folder: Path, *arguments: str, limit: int = 120) -> Any:
    printed = run(folder, CUENV, "--json", *arguments, limit=limit)[1]
    try:
        return json.loads(printed)
    except json.JSONDecodeError:
        return {"error": {"code": "not-json", "message": printed}}


def tool(folder: str, program: str, *specs: str) -> Path:
    path = WORK / folder / "bin" / program
    if not path.exists():
        required("micromamba", "create", "-yp", WORK / folder, *CONDA_FORGE, *specs)
    return path


def interpreter(python: str) -> Path:
    return tool(f"pythons/{python}", "python", f"python={python}", "pip")


def uv(lines: list[str], python: str, as_of: str | None, held: Versions, *flags: str) -> Versions | None:
    (WORK / "peer.in").write_text("\n".join(lines))
    (WORK / "held.txt").write_text("\n".join(f"{name}=={version}" for name, version in held.items()))
    command = [tool("uv", "uv", "uv"), "pip", "compile", "peer.in", "-c", "held.txt", "--no-config", *flags]
    target = ["-p", interpreter(python), "--python-platform", "x86_64-manylinux_2_28", "--only-binary", ":all:"]
    solved, printed = run(WORK, *command, *target, *(["--exclude-newer", as_of] if as_of else []))
    return dict(re.findall(r"^([\w.-]+)==(\S+)", printed, re.M)) if solved else None


def micromamba(specs: list[str]) -> PeerAnswer | None:
    """A CPU build of a framework is the answer only when no CUDA build solves."""
    solved, printed = run(WORK, "micromamba", "create", "-n", "peer", "--dry-run", "--json", *CONDA_FORGE, *specs)
    if not solved:
        return None
    records = json.loads(printed)["actions"]["LINK"]
    versions = {pypi_name(record["name"]): record["version"] for record in records if needs_python(record)}
    builds = {record["name"]: record["build"] for record in records if record["name"] in HAVE_CUDA_BUILDS}
    for_cuda = [f"{name}=*=cuda*" for name, build in builds.items() if not build.startswith("cuda")]
    if not for_cuda:
        return PeerAnswer(versions)
    return micromamba(specs + for_cuda) or PeerAnswer(versions, needs_cpu_build=True)


def needs_python(record: Result) -> bool:
    return any(dependency.split()[0] == "python" for dependency in record["depends"])


def remembered(name: str, ask: Callable[[], str]) -> str:
    file = WORK / "versions" / name
    if not file.exists():
        file.write_text(ask())
    return file.read_text()


def conda_versions(name: str, python: str, as_of: str | None) -> list[str]:
    search = ["micromamba", "search", "--json", *CONDA_FORGE, conda_name(name)]
    records = json.loads(remembered(f"{name}.conda", lambda: required(*search)))["result"]["pkgs"]
    before = datetime.fromisoformat(as_of).timestamp() if as_of else time.time()
    tag = "py" + python.replace(".", "")
    usable = (record for record in records if record["subdir"] == "noarch" or tag in record["build"])
    return [record["version"] for record in usable if record["timestamp"] < before]


def wheel_versions(name: str, python: str, as_of: str | None) -> list[str]:
    index = [interpreter(python), "-m", "pip", "index", "versions", name, "--only-binary", ":all:"]
    printed = remembered(f"{name}.{python}", lambda: run(WORK, *index, "--disable-pip-version-check")[1])
    listed = re.search(r"Available versions: (.*)", printed)
    versions = listed[1].split(", ") if listed else []
    if not as_of:
        return versions
    newest = uv([name], python, as_of, {}, "--no-deps")
    return [version for version in versions if newest and release(version) <= release(newest[name])]


def draw_bounds(random: Random, versions: list[str]) -> tuple[Bound, ...]:
    """Half of the draws are from the newer releases, as in real files."""
    plain = sorted({version for version in versions if re.fullmatch(r"\d+(\.\d+)+", version)}, key=release)
    if len(plain) < 2:
        return ()
    low, high = sorted(random.sample(plain[-random.choice([10, 40]) :], 2), key=release)
    pins: list[tuple[Bound, ...]] = [(("==", low),), (("==", high),), (("==", f"{series(high)}.*"),)]
    ranges = [((">=", low),), (("<", high),), ((">=", low), ("<", high)), ((">=", low), ("!=", high))]
    return random.choice(random.choice([pins, ranges]))


def draw_requirement(random: Random, name: str, request: Request, from_conda: bool) -> Requirement:
    versions = conda_versions if from_conda else wheel_versions
    bounds = draw_bounds(random, versions(name, request.python, request.as_of)) if random.random() < 0.55 else ()
    if from_conda:
        return Requirement(name, bounds)
    extra = EXTRAS[name][0] if name in EXTRAS and random.random() < 0.7 else ""
    marker = random.choice(list(MARKERS)) if random.random() < 0.15 else ""
    return Requirement(name, bounds, extra, marker)


def draw_day(random: Random, python: str) -> str:
    first = date.fromisoformat(PYTHONS[python])
    return str(first + timedelta(days=random.randrange((LAST_AS_OF - first).days)))


def draw_request(random: Random) -> Request:
    python = random.choice(list(PYTHONS))
    request = Request(python, draw_day(random, python) if random.random() < 0.25 else None, [], [])
    kind = random.choice(["conda", "pypi", "mixed"])
    names = random.sample(POPULAR, random.randint(2 if kind == "mixed" else 1, 5))
    if random.random() < 0.25:
        names[random.randrange(len(names))] = random.choice(WITH_TORCH)
    if kind == "mixed":
        conda_count = random.randrange(1, len(names))
    else:
        conda_count = len(names) if kind == "conda" else 0
    request.conda = [draw_requirement(random, name, request, from_conda=True) for name in names[:conda_count]]
    request.pip = [draw_requirement(random, name, request, from_conda=False) for name in names[conda_count:]]
    unused = [name for name in EXTRAS if name not in names]
    if kind == "mixed" and len(names) < 5 and random.random() < 0.5:
        provided = draw_requirement(random, random.choice(unused), request, from_conda=True)
        request.conda.append(provided)
        request.pip.append(replace(provided, bounds=(), extra=EXTRAS[provided.name][0]))
    return request


def with_peers(request: Request) -> PeerAnswer | None:
    """uv keeps conda's versions if it can. Otherwise it chooses freely, and micromamba is asked to follow."""
    conda = micromamba(request.conda_specs()) if request.conda else PeerAnswer({})
    if not conda or not request.pip:
        return conda
    lines = [requirement.for_pip() for requirement in request.pip]
    wheels = uv(lines, request.python, request.as_of, conda.versions)
    if wheels is not None:
        return replace(conda, versions=conda.versions | wheels)
    wheels = uv(lines, request.python, request.as_of, {}) if request.conda else None
    if wheels is None:
        return None
    shared = [f"{conda_name(name)}=={version}" for name, version in wheels.items() if name in conda.versions]
    followed = micromamba(request.conda_specs() + shared)
    conda = followed or replace(conda, overwrites_conda=True)
    return replace(conda, versions=conda.versions | wheels)


def unmet(request: Request, packages: list[Result], peer: PeerAnswer | None) -> list[str]:
    wanted = [Requirement("python", (("==", f"{request.python}.*"),)), *request.conda]
    wanted += [requirement for requirement in request.pip if requirement.applies(request.python)]
    # An old release may lack the extra, so the peer must have its package too.
    brought = [EXTRAS[requirement.name][1] for requirement in wanted if requirement.extra]
    wanted += [Requirement(name) for name in brought if peer and name in peer.versions]
    problems = []
    for requirement in wanted:
        found = [package["version"] for package in packages if is_named(package, requirement.name)]
        if not found or not all(requirement.allows(version) for version in found):
            problems.append(f"`{requirement.for_pip()}` is locked as {', '.join(found) or 'nothing'}")
    return problems


def is_named(package: Result, name: str) -> bool:
    """conda's own `graphviz` and `xxhash` are not the Python packages."""
    return bool(package["name"] == (name if package["source"] == "pypi" else conda_name(name)))


def is_cuda_refusal(error: Result, peer: PeerAnswer) -> bool:
    wants_cuda = error["code"] == "unsolvable" and re.search(r"builds? without CUDA", error["message"])
    return error["code"] == "cuda-pin-unmatched" or bool(wants_cuda and peer.needs_cpu_build)


def judge_refusal(error: Result, peer: PeerAnswer | None) -> str:
    if not peer:
        return "both refuse"
    if is_cuda_refusal(error, peer):
        return "refused for CUDA"
    if peer.overwrites_conda and error["code"] == "unsolvable":
        return "peer overwrites conda's"
    return "disagrees"


def compare(name: str, request: Request) -> Result:
    folder = WORK / "requests" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "cuenv.yaml").write_text(request.manifest())
    peer = with_peers(request)
    started = time.monotonic()
    lock = cuenv(folder, "lock")
    result: Result = {"manifest": request.manifest(), "seconds": round(time.monotonic() - started, 1)}
    result["peer"] = vars(peer) if peer else None
    if error := lock.get("error"):
        return result | {"outcome": judge_refusal(error, peer), "reason": f"{error['code']}: {error['message']}"}
    packages = lock["platforms"]["linux-64"]["packages"]
    result["bytes"] = sum(package["size"] or 0 for package in packages)
    result["has_torch"] = any(is_named(package, "torch") for package in packages)
    if problems := unmet(request, packages, peer):
        return result | {"outcome": "wrong answer", "reason": "; ".join(problems)}
    return result | {"outcome": "both solve" if peer else "only cuenv solves"}


def install(name: str) -> Result:
    folder = WORK / "requests" / name
    try:
        if error := cuenv(folder, "sync", "--no-check", limit=600).get("error"):
            return {"pip_check": "failed", "reason": f"{error['code']}: {error['message']}"}
        passed, printed = run(folder, CUENV, "run", "--", "python", "-m", "pip", "check")
        return {"pip_check": "passed"} if passed else {"pip_check": "failed", "reason": printed}
    finally:
        cuenv(folder, "remove", ".")


def is_small(result: Result) -> bool:
    return "reason" not in result and not result["has_torch"] and result["bytes"] < LARGEST_INSTALL


def has_failed(result: Result) -> bool:
    return result["outcome"] in FAILURES or result.get("pip_check") == "failed"


def show(title: str, results: dict[str, Result]) -> None:
    if results:
        print(f"{title}:")
    for name, result in results.items():
        print(f"  {name}: {' '.join(result['manifest'].split())} => {' '.join(result['reason'].split())[:300]}")


def report(results: dict[str, Result]) -> None:
    for outcome in ("refused for CUDA", "peer overwrites conda's", *FAILURES):
        show(outcome, {name: result for name, result in results.items() if result["outcome"] == outcome})
    show("pip check", {name: result for name, result in results.items() if result.get("pip_check") == "failed"})
    for key in ("outcome", "pip_check"):
        print(key, dict(Counter(result[key] for result in results.values() if key in result)))


def main() -> None:
    (WORK / "versions").mkdir(parents=True, exist_ok=True)
    stored = WORK / "results.json"
    results: dict[str, Result] = {}
    for number in range(OPTIONS.count):
        name = f"{OPTIONS.seed}-{number:03}"
        results[name] = compare(name, draw_request(Random(name)))
        print(name, results[name]["outcome"], file=sys.stderr)
        stored.write_text(json.dumps(results, indent=1))
    small = [name for name, result in results.items() if is_small(result)]
    for name in Random(OPTIONS.seed).sample(small, min(OPTIONS.install, len(small))):
        results[name] |= install(name)
        print(name, "pip check", results[name]["pip_check"], file=sys.stderr)
        stored.write_text(json.dumps(results, indent=1))
    report(results)
    if not any(result["peer"] for result in results.values()):
        sys.exit("the peer solved nothing, so nothing was compared")
    sys.exit(any(has_failed(result) for result in results.values()))


main()
