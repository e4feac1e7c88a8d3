# PyTorch 0.4.1 on CUDA 9, for notebooks. Run `cuenv kernel add`, then pick the kernel in any Jupyter.
template: torch-0.4-cu90
as-of: 2019-01-01  # unpinned packages as they were then
dependencies:
  - pip:
      - ipykernel
      - matplotlib
