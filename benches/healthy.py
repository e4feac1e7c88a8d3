"""Makes healthy environments with other tools, and counts those in which `cuenv doctor` finds an error or a warning.

usage: python benches/healthy.py CUENV FOLDER [NAME...]

It needs micromamba and uv on PATH, and about 40 GB in FOLDER for their caches.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

TORCH = "torch==2.5.1 torchvision==0.20.1"
OLD_TORCH = "torch==1.13.1 torchvision==0.14.1 numpy<2"
# A name, the tool that installs, the Python, and what its user asks for.
ENVIRONMENTS = [
    ("language", "uv", "3.11", f"{TORCH} transformers==4.46.3 datasets>=3 accelerate peft==0.13.2 sentencepiece"),
    ("vision", "uv", "3.11", f"{TORCH} timm albumentations scikit-image matplotlib kornia einops"),
    ("speech", "uv", "3.11", f"{TORCH} torchaudio==2.5.1 librosa soundfile jiwer faster-whisper"),
    ("training", "uv", "3.11", f"{TORCH} lightning hydra-core tensorboard wandb rich optuna"),
    ("images", "uv", "3.11", f"{TORCH} diffusers==0.31.0 transformers==4.46.3 onnx onnxruntime-gpu==1.19.2 gradio"),
    ("graphs", "uv", "3.11", f"{TORCH} torch-geometric ogb rdkit biopython seaborn"),
    ("old-torch", "uv", "3.9", f"{OLD_TORCH} pytorch-lightning==1.9.5 pandas scipy h5py gymnasium setuptools<70"),
    ("jax", "uv", "3.12", "jax[cuda12] flax optax chex"),
    (
        "tables",
        "pip",
        "3.12",
        "pandas scikit-learn lightgbm statsmodels plotly pyarrow polars openpyxl sqlalchemy rich",
    ),
    ("notebooks", "pip", "3.12", "jupyterlab ipywidgets nbconvert black pytest mypy sphinx"),
    ("services", "pip", "3.10", "fastapi uvicorn boto3 google-cloud-storage grpcio redis protobuf python-dotenv"),
    ("old-python", "pip", "3.7", "numpy scipy pandas matplotlib scikit-learn nltk gensim tqdm pyyaml flask requests"),
    ("science", "micromamba", "3.11", "numpy scipy matplotlib-base xarray netcdf4 numba sympy h5py dask-core"),
    ("old-science", "micromamba", "3.8", "numpy pandas scikit-learn pillow cython ipython tqdm pyyaml networkx"),
    ("parallel", "micromamba", "3.12", "mpi4py pysoundfile scikit-image pytest click joblib cloudpickle psutil"),
]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def make(prefix: Path, tool: str, python: str, packages: list[str]) -> None:
    create = ["micromamba", "create", "-q", "-y", "--override-channels", "-c", "conda-forge", f"python={python}", "-p"]
    if tool == "micromamba":
        return run(*create, prefix, *packages)
    base = prefix.with_name(f"python-{python}")
    if not base.exists():
        run(*create, base, "pip")
    if tool == "uv":
        run("uv", "venv", "-q", "--python", base / "bin/python", prefix)
        run("uv", "pip", "install", "-q", "--python", prefix, *packages)
    else:
        run(base / "bin/python", "-m", "venv", prefix)
        run(prefix / "bin/pip", "install", "-q", "--no-compile", "--disable-pip-version-check", *packages)


def main() -> None:
    folder = Path(sys.argv[2]).resolve()
    os.environ.update(MAMBA_ROOT_PREFIX=str(folder / "mamba"), UV_CACHE_DIR=str(folder / "uv"))
    names = sys.argv[3:]
    chosen = [row for row in ENVIRONMENTS if not names or row[0] in names]
    alarms = 0
    for name, tool, python, packages in chosen:
        prefix = folder / name
        shutil.rmtree(prefix, ignore_errors=True)
        make(prefix, tool, python, packages.split())
        size = len(list(prefix.glob("conda-meta/*.json")) or list(prefix.glob("lib/*/site-packages/*-info")))
        started = time.monotonic()
        ran = subprocess.run([sys.argv[1], "--json", "doctor", "--prefix", prefix], stdout=subprocess.PIPE)
        report = json.loads(ran.stdout)
        problems = [finding for finding in report["findings"] if finding["severity"] != "note"]
        if problems:
            alarms += 1
        print(f"{name} ({tool}): {size} packages, {len(report['packages'])} imported", end=", ")
        print(f"{time.monotonic() - started:.0f} s", json.dumps(problems, indent=1) if problems else "", flush=True)
        shutil.rmtree(prefix)
    print(f"{alarms} of {len(chosen)} raise an error or a warning")
    sys.exit(alarms > 0)


main()
