# PyTorch 1.8.1 on CUDA 11.1 from the official wheels, locked for Windows from any machine.
# PyPI's torch for Windows has no CUDA, so this route takes it from the PyTorch wheel index.
template: torch-1.8.1-cu111
route: wheels
platforms: [win-64]
