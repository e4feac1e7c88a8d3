# PyTorch 1.12 on CUDA 11.3, with Python 3.7, to live beside ../torch14.
template: torch-1.12-cu113
dependencies:
  - pip:
      - tqdm
