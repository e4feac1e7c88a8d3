# PyTorch 0.4.1 on CUDA 9, for notebooks. Run `cuenv kernel add`, then pick the kernel in any Jupyter.
template: torch-0.4-cu90
dependencies:
  - pip:
      - ipykernel
      - matplotlib
