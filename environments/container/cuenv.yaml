# pytorch-cuda=11.8, for an image. The solve needs no GPU, so `cuenv lock && cuenv image -o lab.tar` works anywhere.
# Start the container with `--gpus all`, and run `cuenv check --require-gpu` in it.
template: torch-2.0-cu118
route: channels
platforms: [linux-64]
gpus: [t4, a100, h100]  # locking fails if the build cannot run on one of these
variables:
  PYTHONUNBUFFERED: "1"
