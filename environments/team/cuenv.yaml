# One project for a cluster, an old workstation, a GH200, a Mac and CPU-only CI.
# Each machine takes the first variant that fits it. CI runs `cuenv run --variant cpu train`.
name: team
variants:
  cluster: {template: torch-2.8-cu128, gpus: [a100, rtx5090], platforms: [linux-64, win-64]}
  pascal: {template: torch-2.8-cu126, gpus: [gtx1080], platforms: [linux-64]}
  grace: {template: torch-2.8-cu129, gpus: [gh200], platforms: [linux-aarch64]}
  cpu: {template: torch-2.8-cpu, platforms: [linux-64, osx-arm64]}
dependencies:
  - python=3.12
  - pip:
      - tqdm
groups:
  dev:
    - pip: [pytest, ruff]
tasks:
  lint: ruff check .
  train: {run: python train.py, after: [lint]}
