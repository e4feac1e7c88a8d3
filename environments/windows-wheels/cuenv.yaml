# PyTorch 1.8.1 on CUDA 11.1 from the official wheels, locked for Windows from any machine.
# PyPI's torch for Windows has no CUDA, so this route takes it from the PyTorch wheel index.
template: torch-1.8.1-cu111
route: wheels
platforms: [win-64]
dependencies:
  - pip:
      - setuptools==59.5.0  # torch 1.8 needs one this old; from PyPI, it is there for every platform
