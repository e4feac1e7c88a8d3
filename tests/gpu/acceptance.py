"""Tries cuenv on a real GPU, with a torch that is already installed and no network.

usage: python tests/gpu/acceptance.py CUENV [PYTHON_WITH_TORCH]

It leaves gpu-facts.json in the current folder, for tests/fixtures/facts.
"""

import json
import os
import subprocess
import sys
import tempfile

CUENV = os.path.abspath(sys.argv[1])
PYTHON = sys.argv[2] if len(sys.argv) > 2 else sys.executable
FACTS = os.path.abspath("gpu-facts.json")
BUSY = """import time, torch
square, end = torch.randn(4096, 4096).to("cuda:0"), time.time() + 3
while time.time() < end:
    square.mm(square)
    torch.cuda.synchronize()
"""
failures = []


def cuenv(*arguments, **variables):
    command = [CUENV, "--json", "--offline", *arguments]
    ran = subprocess.run(command, env={**os.environ, **variables}, stdout=subprocess.PIPE)
    return ran.returncode, json.loads(ran.stdout)


def expect(what, holds, evidence):
    print("ok  " if holds else "FAIL", what, flush=True)
    if not holds:
        failures.append(what)
        print(json.dumps(evidence, indent=1))


def main():
    for command in ("doctor", "which", "bench"):
        subprocess.run([CUENV, command, "--python", PYTHON])
    status, report = cuenv("doctor", "--python", PYTHON, "--require-gpu", "--facts", FACTS)
    expect("every rung passes", status == 0 and report["verdict"] == "pass", report)
    _, replayed = cuenv("doctor", "--replay", FACTS)
    expect("its saved facts give the same report", replayed == report, replayed)
    expect("the driver's file is named", any(one["origin"] == "driver" for one in report.get("libraries", [])), report)

    status, hidden = cuenv("doctor", "--python", PYTHON, CUDA_VISIBLE_DEVICES="", SLURM_JOB_ID="")
    cause = (hidden.get("findings") or [{}])[0]
    is_proven = cause.get("code") == "visible-devices-hides-gpu" and "gone" in cause.get("proof", "")
    expect("a hidden GPU is named and proven", status == 3 and is_proven, hidden)

    if report.get("nvcc"):
        status, built = cuenv("doctor", "--python", PYTHON, "--extension")
        expect("a compiled kernel runs", status == 0 and "cuda:0" in built["checks"][-1]["detail"], built)
    else:
        print("not checked: a compiled kernel, since this machine has no nvcc")

    status, plan = cuenv("plan", "torch14")
    is_old_enough = all(float(gpu["compute_capability"]) < 8 for gpu in report.get("gpus", []))
    expect("plan judges this GPU", plan.get("fits") is is_old_enough, plan)

    status, bench = cuenv("bench", "--python", PYTHON)
    expect("the GPU wins at some size", status == 0 and bench["gpu_wins_from"]["matmul"] is not None, bench)

    with open("cuenv.yaml", "w") as spec:
        spec.write("dependencies: []\n")
    for code, is_busy in ((BUSY, True), ("import time; time.sleep(1)", False)):
        status, ran = cuenv("run", "--gpu-stats", "--", PYTHON, "-c", code)
        gpus = ran["runs"][0]["gpus"] if status == 0 else []
        seen = any(gpu["used"] is not False for gpu in gpus)
        expect("--gpu-stats sees a {} command".format("busy" if is_busy else "idle"), gpus and seen is is_busy, ran)


with tempfile.TemporaryDirectory() as folder:
    PYTHON = os.path.abspath(PYTHON) if os.sep in PYTHON else PYTHON
    os.chdir(folder)
    os.environ["CUENV_HOME"] = os.path.join(folder, "home")
    main()
sys.exit("{} failed".format(len(failures)) if failures else 0)
