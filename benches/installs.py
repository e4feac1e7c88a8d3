"""Installs templates for real, compares their GPU code with the catalogue, and rewrites data/verified.tsv.

usage: python benches/installs.py CUENV TEMPLATE...
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
GPUS = [37, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 120]


def cuenv(*arguments: str) -> Any:
    return json.loads(subprocess.run([sys.argv[1], "--json", "-q", *arguments], stdout=subprocess.PIPE).stdout)


def served(architectures: list[int]) -> list[int]:
    return [gpu for gpu in GPUS if any(code // 10 == gpu // 10 and code <= gpu for code in architectures)]


def compute_runs(framework: str) -> bool:
    """The `compute` probe's operations, with the CPU in the GPU's place."""
    script = ROOT / "src/diagnose/probes/python/cuenv_probe.py"
    probe = ["python", "-B", str(script), framework, '{"devices": ["cpu:0"]}']
    printed = subprocess.run([sys.argv[1], "run", "-n", "trial", "--", *probe], capture_output=True, text=True).stdout
    return printed.count('"computed"') >= 3 and '"failures"' not in printed


def main() -> None:
    table = ROOT / "data/verified.tsv"
    lines = table.read_text().splitlines()
    header = lines[:2]
    verified = set(lines[2:])
    for template in sys.argv[2:]:
        report = cuenv("create", "trial", "--template", template, "--allow-misfit")
        if "error" in report:
            print(template, report["error"]["message"], flush=True)
            continue
        status = {check["id"]: check["status"] for check in report["checks"]}
        framework = report["framework"] and report["framework"]["name"]
        passed = status["libraries"] == "pass" and (not framework or status["import"] == "pass")
        recipes = cuenv("templates", template)["recipes"]
        listed = next(recipe["code"]["native"] for recipe in recipes if recipe["route"] == report["route"])
        agrees = served(listed) == served(report["architectures"])
        problems = [finding for finding in report["findings"] if finding["severity"] != "note"]
        print(report["template"], report["route"], "passed" if passed else f"FAILED {problems}", end="; ")
        print("GPU code agrees" if agrees else f"listed {listed}, found {report['architectures']}", end="; ")
        print("operations run" if not framework or compute_runs(framework) else "OPERATIONS FAIL", flush=True)
        row = f"{report['template']}\t{report['route']}"
        if passed:
            verified.add(row)
        else:
            verified.discard(row)
        table.write_text("\n".join(header + sorted(verified)) + "\n")
        cuenv("remove", "trial")


main()
