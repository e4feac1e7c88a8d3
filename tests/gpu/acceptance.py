"""Tries cuenv on a real GPU, with a torch that is already installed and no network.

usage: python tests/gpu/acceptance.py CUENV [PYTHON_WITH_TORCH]

It changes no setting of the GPU, but fills its memory for a minute. It leaves gpu-facts.zip in the current folder:
the facts of the healthy machine and of each staged fault, for tests/fixtures/facts.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

CUENV = os.path.abspath(sys.argv[1])
PYTHON = sys.argv[2] if len(sys.argv) > 2 else sys.executable
ARCHIVE = os.path.abspath("gpu-facts")
BUSY = """import time, torch
square, end = torch.randn(4096, 4096).to("cuda:0"), time.time() + 3
while time.time() < end:
    square.mm(square)
    torch.cuda.synchronize()
"""
FILL = """import sys, torch
held = torch.empty(torch.cuda.mem_get_info(0)[0] - (64 << 20), dtype=torch.uint8, device="cuda:0")
print("full", flush=True)
sys.stdin.read()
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
        print(json.dumps(evidence.get("findings") or evidence, indent=1), flush=True)


def doctor(name, *flags, **variables):
    facts = os.path.join("facts", name + ".json")
    _, report = cuenv("doctor", "--python", PYTHON, "--facts", facts, *flags, **variables)
    _, replayed = cuenv("doctor", "--replay", facts)
    expect("the facts of `{}` replay to the same report".format(name), replayed == report, replayed)
    return report


def status_of(report, rung):
    return next(check["status"] for check in report["checks"] if check["id"] == rung)


def error_in(report, code):
    return next((found for found in report["findings"] if (found["code"], found["severity"]) == (code, "error")), {})


def healthy(has_nvcc):
    flags = ["--deep", "--extension"] if has_nvcc else ["--deep"]
    report = doctor("healthy", *flags)
    subprocess.run([CUENV, "doctor", "--replay", os.path.join("facts", "healthy.json")])
    # An old torch has nothing for these two to run.
    optional = ("compile", "collectives")
    acceptable = [
        one["status"] == "pass" or (one["id"] in optional and one["status"] != "fail") for one in report["checks"]
    ]
    expect("every rung passes", all(acceptable), report)
    expect("the driver's file is named", any(one["origin"] == "driver" for one in report["libraries"]), report)
    for package in report["packages"]:
        if package["runs_on_gpu"] is not None:
            expect("{name} {version} runs on the GPU".format(**package), package["runs_on_gpu"], report)
    if not has_nvcc:
        print("not checked: a compiled kernel, since this machine has no nvcc")
    return report


def hidden_gpu():
    report = doctor("hidden", CUDA_VISIBLE_DEVICES="", SLURM_JOB_ID="")
    proof = error_in(report, "visible-devices-hides-gpu").get("proof", "")
    expect("a hidden GPU is named and proven", "gone" in proof, report)


def no_compiler():
    report = doctor("no-compiler", "--deep", CC="/nonexistent")
    expect(
        "a missing C compiler is named",
        "C compiler" in error_in(report, "torch-compile-failed").get("message", ""),
        report,
    )


def full_gpu():
    with subprocess.Popen([PYTHON, "-c", FILL], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            print("not checked: a full GPU, since this torch cannot tell its free memory")
            return
        report = doctor("full")
    expect("a full GPU is named", error_in(report, "gpu-busy") and report["gpus"][0]["status"] == "fail", report)


def other_commands(gpus):
    _, plan = cuenv("plan", "torch14")
    is_old_enough = all(float(gpu["compute_capability"]) < 8 for gpu in gpus)
    expect("plan judges this GPU", plan.get("fits") is is_old_enough, plan)

    status, bench = cuenv("bench", "--python", PYTHON)
    expect("the GPU wins at some size", status == 0 and bench["gpu_wins_from"]["matmul"] is not None, bench)

    with open("cuenv.yaml", "w") as spec:
        spec.write("dependencies: []\n")
    for code, is_busy in ((BUSY, True), ("import time; time.sleep(1)", False)):
        status, ran = cuenv("run", "--gpu-stats", "--", PYTHON, "-c", code)
        gpus = ran["runs"][0]["gpus"] if status == 0 else []
        seen = any(gpu["used"] is not False for gpu in gpus)
        expect("--gpu-stats sees {} command".format("a busy" if is_busy else "an idle"), gpus and seen is is_busy, ran)


def main():
    subprocess.run([CUENV, "which", "--python", PYTHON])
    report = healthy(has_nvcc=bool(shutil.which("nvcc")))
    faults = [hidden_gpu]
    if status_of(report, "compile") == "pass":
        faults.append(no_compiler)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda stage: stage(), faults))
    full_gpu()
    other_commands(report["gpus"])


with tempfile.TemporaryDirectory() as folder:
    PYTHON = os.path.abspath(PYTHON) if os.sep in PYTHON else PYTHON
    os.chdir(folder)
    os.mkdir("facts")
    os.environ["CUENV_HOME"] = os.path.join(folder, "home")
    try:
        main()
    finally:
        shutil.make_archive(ARCHIVE, "zip", "facts")
sys.exit("{} failed".format(len(failures)) if failures else 0)
