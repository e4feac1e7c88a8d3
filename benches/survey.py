"""Locks every file of a corpus with cuenv, and with micromamba and uv, from conda-forge and PyPI alone.

usage: python benches/survey.py CUENV CORPUS WORK [--install] [NAME_PART...]

A requirement that needs another channel, index or git host is left out, for every tool, and counted.
micromamba and uv must be on PATH.
With --install, each file that locks is also installed and checked. Results go to WORK/results.json.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

CUENV, CORPUS, WORK = (Path(argument).resolve() for argument in sys.argv[1:4])
WANTED = [argument for argument in sys.argv[4:] if not argument.startswith("--")]
LIMITS = {"CONDA_ALLOWLIST_CHANNELS": "conda-forge", "CUENV_TORCH_INDEX": "off", "UV_SYSTEM_CERTS": "1"}
# cuenv reads the PyTorch index's address only to learn the CUDA; with the index off, it is never contacted.
# cuml on PyPI is a placeholder for the package on NVIDIA's index.
ELSEWHERE = re.compile(r"^[^#]*(cuml-|git\+|@ https?://|(-f|--find-links|index-url|-i)[ =]+https?://(?![^/]*pytorch))")
Result = dict[str, Any]


def run(folder: Path, *command: object) -> tuple[bool, str]:
    limit = 900 if command[0] == CUENV else 60
    try:
        words = [str(word) for word in command]
        ran = subprocess.run(words, cwd=folder, env=os.environ | LIMITS, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return False, json.dumps({"error": {"code": "timeout", "message": f"no answer in {limit} s"}})
    return ran.returncode == 0, ran.stdout or ran.stderr


def cuenv(folder: Path, *arguments: str) -> Any:
    return json.loads(run(folder, CUENV, "--json", *arguments)[1])


def leave_out(file: Path, pattern: re.Pattern[str]) -> list[str]:
    lines = file.read_text().splitlines()
    file.write_text("".join(line + "\n" for line in lines if not pattern.search(line)))
    return [line.strip(" -") for line in lines if pattern.search(line)]


def with_cuenv(file: Path, day: str, result: Result) -> None:
    folder = file.parent
    while True:
        (folder / "cuenv.yaml").unlink(missing_ok=True)
        answer = cuenv(folder, "init", "--from", file.name, "--as-of", day)
        problem = answer.get("error") or answer["problem"]
        absent = re.match(r"`(?:\S+::)?([\w.-]+).*no package of that name", problem["message"] if problem else "")
        gone = absent and leave_out(file, re.compile(rf"^\s*- (\S+::)?{re.escape(absent[1])}([ =<>]|$)", re.I))
        barred = re.match(r"the (\S+) channel is not in", problem["message"] if problem else "")
        gone = gone or (barred and leave_out(file, re.compile(rf"^\s*- {re.escape(barred[1])}::")))
        if not gone:
            break
        result["left_out"] += gone
    result["template"] = answer.get("template")
    result["repairs"] = len(answer.get("repairs", []))
    lock = {"error": problem} if problem else cuenv(folder, "lock")
    if "error" in lock:
        unavailable = lock["error"]["code"] == "no-route"
        result["cuenv"] = "unavailable" if unavailable else "failed"
        result["reason"] = lock["error"]["message"]
        return
    packages = [package for locked in lock["platforms"].values() for package in locked["packages"]]
    is_cpu = any(package["name"] == "pytorch" and "cpu" in package["build"] for package in packages)
    result["cuenv"] = "locked"
    result["silent_cpu"] = is_cpu and "for the CPU only" not in json.dumps(answer["repairs"])
    if "--install" in sys.argv:
        report = cuenv(folder, "sync", "--allow-misfit")
        checks = {check["id"]: check["status"] for check in report.get("checks", [])}
        result["installed"] = checks.get("import") == checks.get("libraries") == "pass"
        result["reason"] = report.get("error") or [one for one in report["findings"] if one["severity"] != "note"]
        cuenv(folder, "remove", ".")


def with_peers(file: Path, row: dict[str, str], result: Result) -> None:
    """micromamba takes the conda part and uv the pip part, each as written; pixi's files have no peer here."""
    lines = [line.split(" #")[0].rstrip() for line in file.read_text().splitlines()]
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    conda = []
    pip = []
    section = ""
    pip_indent = None
    for line in lines if row["kind"].startswith("env") else []:
        item = line.strip().removeprefix("-").strip().strip("'\"")
        indent = len(line) - len(line.lstrip())
        if not line.lstrip().startswith("-"):
            section = line.split(":")[0]
        elif item == "pip:":
            pip_indent = indent
        elif section == "dependencies" and pip_indent is not None and indent > pip_indent:
            pip.append(item)
        elif section == "dependencies":
            conda.append(item.split("::")[-1])
    if row["kind"].startswith("conda"):
        named = (re.sub(r".*/(.+)-([^-]+)-([^-]+?)\.(conda|tar\.bz2).*", r"\1=\2=\3", line) for line in lines)
        conda = [spec for spec in named if spec != "@EXPLICIT"]
    elif row["kind"].startswith("requirements"):
        pip = lines
    elif row["kind"] == "pixi":
        return
    solved = True
    result["peer_cpu"] = False
    if conda:
        create = ["create", "-n", "peer", "--dry-run", "--json", "--override-channels", "-c", "conda-forge"]
        solved, printed = run(file.parent, "micromamba", *create, *conda)
        result["peer_cpu"] = solved and bool(re.search(r'"fn": "pytorch-[^"]*cpu', printed))
    (file.parent / "peer.txt").write_text("\n".join(line for line in pip if not re.search(r"https?://|^-e", line)))
    if solved and (pip or row["kind"] == "pyproject-uv"):
        minor = re.search(r"3\.\d+", row["python"] or result["python"] or "3.11")
        python = WORK / "pythons" / (minor[0] if minor else "3.11")
        if not python.exists():
            run(
                WORK,
                "micromamba",
                "create",
                "-yp",
                python,
                "--override-channels",
                "-c",
                "conda-forge",
                f"python={python.name}",
            )
        source = "peer.txt" if pip else file.name
        solved, _ = run(file.parent, "uv", "pip", "compile", source, "--no-sources", "--no-config", "-p", python)
    result["peer"] = "locked" if solved else "failed"


def survey(row: dict[str, str]) -> Result:
    folder = WORK / row["file"].replace("/", "-")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    result: Result = {"kind": row["kind"], "left_out": []}
    for source in (CORPUS / row["file"]).parent.iterdir():
        shutil.copyfile(source, folder / source.name)
        left_out = leave_out(folder / source.name, ELSEWHERE)
        if source.name == Path(row["file"]).name:
            result["left_out"] += left_out
    file = folder / Path(row["file"]).name
    started = time.monotonic()
    result["python"] = cuenv(folder, "plan", "--file", file.name).get("python")
    with_cuenv(file, row["last_commit_date"], result)
    result["seconds"] = round(time.monotonic() - started)
    with_peers(file, row, result)
    return result


def main() -> None:
    stored = WORK / "results.json"
    results: dict[str, Result] = json.loads(stored.read_text()) if stored.exists() else {}
    for row in csv.DictReader((CORPUS / "INDEX.tsv").open(), delimiter="\t"):
        if not WANTED or any(part in row["file"] for part in WANTED):
            results[row["file"]] = survey(row)
            print(row["file"], json.dumps(results[row["file"]]), flush=True)
            stored.write_text(json.dumps(results, indent=1))
    for key in ("cuenv", "peer", "silent_cpu", "peer_cpu", "installed"):
        values = [str(result[key]) for result in results.values() if key in result]
        print(key, {value: values.count(value) for value in sorted(set(values))})
    print("lines left out", sum(len(result["left_out"]) for result in results.values()))


main()
