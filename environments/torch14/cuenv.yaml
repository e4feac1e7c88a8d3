# PyTorch 1.4 on CUDA 10.1, with Python 3.6. It runs on GPUs up to the RTX 20 series.
# With the shell hook, `cd ../torch112` switches to the other torch and CUDA.
template: torch-1.4-cu101
dependencies:
  - pip:
      - tqdm
